#pragma once

#include <map>
#include <optional>

#include "host/vm/discovery.h"

namespace tsync {

// Notices VMs that start, stop or change, for far less than listing them costs.
class VmFollower {
 public:
  explicit VmFollower(VmDirectory host) : host_(std::move(host)) {}

  // All of them, if that may be news. Their names are fit for files, distinct, and stay as they are.
  std::optional<std::vector<Vm>> look(std::int64_t now);

 private:
  bool sees_change(std::int64_t now);

  VmDirectory host_;
  std::map<std::int32_t, std::int64_t> first_seen_;  // of every process
  std::map<std::int32_t, Vm> vms_;
  std::map<std::int32_t, std::vector<std::int32_t>> young_vcpus_;
  std::optional<std::int64_t> listed_at_;
};

}  // namespace tsync
