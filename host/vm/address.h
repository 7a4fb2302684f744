#pragma once

#include <string>
#include <vector>

#include "host/vm/discovery.h"

namespace tsync {

// A guest as the user named it, with what the host knows of it.
struct GuestAddress {
  std::string name;
  std::uint32_t cid = 0;
  std::string socket_path;  // of a VMM's own vsock, instead of a CID
  Vm vm;                    // with pid 0 if its process is not known
};

// NAME, CID, NAME=CID or NAME=unix:PATH. A name that no VM has throws, listing those that exist.
GuestAddress resolve_guest(std::string_view typed, const std::vector<Vm>& vms);

// Makes the names fit for files and different from each other and from "host".
void make_names_distinct(std::vector<GuestAddress>& guests);

}  // namespace tsync
