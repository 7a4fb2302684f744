#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/cpus.h"
#include "common/base/units.h"
#include "proto/wire/messages.h"

namespace tsync {

enum class SyncMode { kAuto, kKvm, kExit, kPtp, kPtpKvm };

SyncMode parse_sync_mode(std::string_view text);

struct GuestConfig {
  std::string address;  // as resolve_guest takes it
  TraceSpec spec;
  // Of a VM that the user did not name. It is recorded from the host's side alone if no agent answers.
  std::int32_t pid = 0;
};

struct FlightConfig {
  bool enabled = false;
  std::optional<std::int64_t> stall_ns;
  std::int64_t post_trigger_ns = 500 * kNsPerMs;
  std::size_t saves = 10;  // 0: no limit
};

struct SessionConfig {
  std::string output;
  bool force = false;
  TraceSpec host;
  std::vector<GuestConfig> guests;
  bool all = false;  // the VMs that are not named, too
  bool no_agent = false;
  bool default_events = true;
  bool profile_rt = false;
  bool profile_io = false;
  bool profile_lean = false;
  std::string clock;  // empty: the best that all machines have
  bool tsc2nsec = false;
  SyncMode sync = SyncMode::kAuto;
  std::int64_t sync_interval_ns = kNsPerSecond;  // 0: at the start and the end only
  CpuList probe_cpus;                            // empty: all
  std::int64_t timeout_ns = 10 * kNsPerSecond;
  std::optional<std::int64_t> duration_ns;
  std::optional<std::int64_t> max_bytes;
  std::uint32_t port = wire::kAgentPort;
  bool deferred_start = false;
  std::uint64_t max_guest_bytes = std::uint64_t{16} << 30;
  FlightConfig flight;

  bool takes_no_vm() const { return guests.empty() && !all && !no_agent; }
  // Throws UsageError on what no machine could do.
  void validate() const;
  // With the default events put before the user's.
  TraceSpec host_spec() const;
  TraceSpec guest_spec(std::size_t index) const;
};

// The scheduler's events, one for each halt, and those of `why` that are rare: cheap enough to leave on.
TraceSpec standing_spec();

// The filter that picks our own probes out of kvm_cpuid.
std::string probe_filter();

// The default events that only a vCPU's own thread logs.
std::vector<std::string> vcpu_events();
// Those, and the others that belong to one VM.
std::vector<std::string> vm_events();

}  // namespace tsync
