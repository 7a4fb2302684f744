#pragma once

#include <functional>
#include <map>
#include <set>

#include "common/ftrace/setup.h"

// The text that a reader needs beside the pages.
namespace tsync {

using MetadataSink = std::function<void(Metadata)>;

// Page headers, the formats of these events and of ftrace's own, and printk formats.
void describe_kernel(const Instance& instance, const EnabledEvents& events, const MetadataSink& sink);

void describe_symbols(const MetadataSink& sink);
void describe_cpu_stats(const Instance& instance, const MetadataSink& sink);

// The file mappings of these processes, or of all, as trace.dat's PROCMAPS option has them.
void describe_process_maps(const std::vector<std::int32_t>& pids, const MetadataSink& sink);

// "Linux vm1 6.12.0 x86_64"
std::string describe_machine();

// Notices CPUs that go offline, whose silence would else look like idleness.
class OfflineCpus {
 public:
  OfflineCpus();
  void look();
  // Those that have gone since the last report.
  void report(const MetadataSink& sink);

 private:
  std::vector<std::uint32_t> online_;
  std::set<std::uint32_t> gone_;
};

// The names that need not be sent again. When there are too many, all are forgotten, and sent once more.
class ReportedNames {
 public:
  static constexpr std::size_t kMost = 1 << 16;  // twice what saved_cmdlines can hold

  // Of lines of "pid name", those that are news.
  std::string take_fresh(std::string_view lines);
  std::size_t size() const { return names_.size(); }

 private:
  std::map<std::string, std::string, std::less<>> names_;
};

// The kernel remembers few task names, for all tracers together. This reports each once, so that
// asking often keeps them all.
class TaskNameTracker {
 public:
  void report_running(const MetadataSink& sink);
  void report_recent(const MetadataSink& sink);

 private:
  void report(const std::string& lines, const MetadataSink& sink);

  ReportedNames reported_;
};

}  // namespace tsync
