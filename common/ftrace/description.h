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

void describe_cpu_stats(const Instance& instance, const MetadataSink& sink);

// The file mappings of these processes, or of all, as trace.dat's PROCMAPS option has them.
void describe_process_maps(const std::vector<std::int32_t>& pids, const MetadataSink& sink);

// A line "pid name" for each thread.
std::string running_task_names();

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

// In pieces that each fit a message.
void send_lines(Metadata::Type type, std::string_view text, const MetadataSink& sink);

}  // namespace tsync
