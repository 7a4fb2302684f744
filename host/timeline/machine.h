#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "common/tracedat/trace_file.h"
#include "host/format/catalog.h"

namespace tsync {

// One trace.dat file, as a part of a recording.
class Machine {
 public:
  static constexpr std::string_view kNameless = "<...>";

  Machine(File file, FormatParsing parsing);

  const TraceFile& file() const { return file_; }
  const TraceHeader& header() const { return file_.header(); }
  Catalog& catalog() const { return catalog_; }
  const Symbols& symbols() const { return symbols_; }
  std::string_view task_name(std::int32_t pid) const;
  std::string host_name() const;  // what the machine called itself

  // False if times are bare cycles or counts.
  bool in_nanoseconds() const;

  // The time on the recording's timeline, and the bound of the guest-to-host map there.
  std::int64_t time_of(std::uint32_t cpu, std::int64_t stamp) const {
    const std::int64_t shifted = shifted_ ? header().time_shift.to_host(cpu, stamp) : stamp;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(scale.to_ns(shifted)) + offset_);
  }
  std::optional<std::int64_t> error_of(std::uint32_t cpu, std::int64_t stamp) const;

  bool has_sync() const { return shifted_; }
  bool has_bounds() const { return has_bounds_; }
  std::string sync_method() const;

  // True if a filter, by event or by pid, may have kept some of these events out of the trace.
  bool filters(std::string_view system, std::string_view event) const;
  bool traces_cpu(std::uint32_t cpu) const;
  bool masks_cpus() const;

  // Set by Recording.
  std::string name;
  std::size_t index = 0;
  bool is_host = false;
  TickScale scale;
  std::vector<std::int32_t> vcpu_threads;  // of a guest: the host's thread for each CPU, or 0
  std::string mismatch;                    // why this guest's times cannot be on this host's clock

 private:
  TraceFile file_;
  Symbols symbols_;
  mutable Catalog catalog_;
  std::unordered_map<std::int32_t, std::string_view> task_names_;
  std::uint64_t offset_;
  bool shifted_;
  bool has_bounds_ = false;
};

}  // namespace tsync
