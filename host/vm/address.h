#pragma once

#include <set>
#include <string>
#include <vector>

#include "common/base/error.h"
#include "host/vm/discovery.h"

namespace tsync {

// A guest as the user named it, with what the host knows of it.
struct GuestAddress {
  std::string name;
  std::uint32_t cid = 0;
  std::string socket_path;  // of a VMM's own vsock, instead of a CID
  Vm vm;                    // with pid 0 if its process is not known
};

// The VM is there, but cannot be reached.
class NoAgent : public Error {
 public:
  using Error::Error;
};

// NAME, CID, NAME=CID or NAME=unix:PATH. A name that no VM has throws, listing those that exist.
GuestAddress resolve_guest(std::string_view typed, const std::vector<Vm>& vms);

// The same for the host's side alone, where a VM needs no CID, and one with no name is "pid-PID".
GuestAddress resolve_vm(std::string_view typed, const std::vector<Vm>& vms);
GuestAddress address_of(const Vm& vm);

// The name, made fit for files and different from "host" and from those taken, which it joins.
std::string distinct_name(std::string_view name, std::set<std::string>& taken);

// Makes the names fit for files and different from each other and from "host".
void make_names_distinct(std::vector<GuestAddress>& guests);

}  // namespace tsync
