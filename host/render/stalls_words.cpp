#include "host/render/phrases.h"
#include "host/render/words.h"

namespace tsync {

Findings put_in_words(StallsResult& result, TimeUnit unit) {
  Findings findings;
  for (StallsResult::Entry& stall : result.stalls) {
    const TaskRef& task = stall.task.task;
    std::string doing;
    if (task.comm)
      doing = task.kind == TaskRef::Kind::kIdle
                  ? " in its idle task"
                  : (stall.was_waking ? " as it woke for " : " while running ") + name_of(task);
    if (task.kind == TaskRef::Kind::kBlurred) doing = " (the sync is too rough to name the guest's task)";
    stall.text =
        fmt::format("{} stood still {}{} at {}{}: {}", name_of(stall.vcpu), stall.whole ? "" : "at least ",
                    describe_length(stall.time.length(), unit), describe_instant(stall.time.first, unit), doing,
                    describe_causes(stall.parts, unit));
    findings.cases.push_back({stall.text, stall.vcpu.id, stall.time});
  }
  if (result.stalls.empty()) findings.headline = "No vCPU is known to have stalled";
  if (result.unknown_share > 0.1)
    findings.notes.push_back(fmt::format("{:.1f} % of the vCPUs' time is unknown, and may hold longer stalls",
                                         100 * result.unknown_share));
  return findings;
}

}  // namespace tsync
