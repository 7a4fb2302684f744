#pragma once

#include <map>
#include <mutex>
#include <set>
#include <unordered_map>

#include "common/clock/timebase.h"
#include "common/tracedat/trace_file.h"
#include "host/format/catalog.h"

namespace tsync {

struct Machine;

// One trace.dat file of a recording. All that is const is safe from any thread, but for the catalog's look-ups.
class MachineFile {
 public:
  static constexpr std::string_view kNameless = "<...>";

  MachineFile(File file, FormatParsing parsing);

  const std::string& path() const { return trace_.file().name(); }
  const TraceFile& trace() const { return trace_; }
  const TraceHeader& header() const { return trace_.header(); }
  const Annex& annex() const;  // empty in another tool's file
  Catalog& catalog() const { return catalog_; }
  const Symbols& symbols() const { return symbols_; }
  // The last name that the pid had. The model knows the earlier ones.
  std::string_view task_name(Pid pid) const;
  const std::unordered_map<Pid, std::string_view>& task_names() const { return task_names_; }
  std::string host_name() const;  // what the machine called itself

  // That of the first buffer with events. A buffer on another clock has its own, and shares no timeline.
  const Timebase& timebase() const { return timebase_; }
  const Timebase& timebase_of(const TraceBuffer& buffer) const;
  bool has_sync() const { return timebase_.shift != nullptr; }
  bool has_bounds() const { return header().time_shift.has_bounds(); }
  std::string sync_method() const;

  // Our files hold the formats of the chosen events alone. Other tools' hold all, so there it looks for one.
  bool recorded(std::string_view event) const;
  // True if a filter, by event or by pid, may have kept some of these events out of the trace.
  bool filters(std::string_view system, std::string_view event) const;
  bool masks_cpus() const;

  // What reading has found wrong with the file so far, and what the file says was wrong with its source.
  std::vector<std::string> damage() const;
  void note_damage(const std::string& what) const;
  // Counts a CPU's events, unless a reader has passed them all and left its count.
  PageTally tally_of(const TraceBuffer& buffer, const CpuExtent& extent) const;
  void note_tally(const CpuExtent& extent, const PageTally& tally) const;

  // For the recording that opens it.
  void join(const Machine& owner, std::size_t place);
  void give_rate(const TickScale& scale);
  const Machine& machine() const { return *machine_; }
  std::size_t index() const { return index_; }  // among the recording's files

  // To find it walks the whole file's chunks, so `find` is called only the first time.
  template <class Find>
  HostTime last_time(Find find) const {
    std::call_once(last_time_found_, [&] { last_time_ = find(); });
    return last_time_;
  }

 private:
  mutable std::once_flag last_time_found_;
  mutable HostTime last_time_;
  TraceFile trace_;
  Symbols symbols_;
  mutable Catalog catalog_;
  std::unordered_map<Pid, std::string_view> task_names_;
  Timebase timebase_;
  std::map<const TraceBuffer*, Timebase> other_timebases_;
  const Machine* machine_ = nullptr;
  std::size_t index_ = 0;

  mutable std::mutex mutex_;
  mutable std::vector<std::string> damage_;
  mutable std::map<const CpuExtent*, PageTally> tallies_;
  mutable std::once_flag sampled_;
  mutable std::vector<bool> ids_seen_;
};

}  // namespace tsync
