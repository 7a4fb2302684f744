#include "host/analysis/kinds.h"
#include "host/analysis/tally.h"
#include "host/analysis/wording.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

// The key of the state that took the most, or "throttled".
std::string main_cause(const Stall& stall) {
  const auto* const largest = std::max_element(stall.ns.begin(), stall.ns.end());
  const auto state = static_cast<VcpuState>(largest - stall.ns.begin());
  if (is_runnable(state) && stall.throttled_ns > stall.ns.runnable() / 2) return "throttled";
  return kStateKeys[static_cast<std::size_t>(state)];
}

class Stalls : public Analysis {
 public:
  Stalls(const VcpuModel& model, std::size_t top) : model_(model), worst_(top) {}

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    const std::int64_t length = stall.to - stall.from;
    // A halted vCPU that is kept waiting, only to go back to sleep, had no work to be late for.
    const bool harmless = stall.followed_by == VcpuState::kIdle && stall.ns.runnable() > length / 2;
    if (!harmless && worst_.would_keep(length))
      worst_.add(length, {&vcpu, stall, model_.task_held_up(vcpu, stall)});
  }

  Findings findings() const override {
    Findings findings{.title = "Longest stalls"};
    for (const Kept& kept : worst_.sorted())
      findings.cases.push_back({tell(kept), kept.vcpu->index, {kept.stall.from, kept.stall.to}});
    if (findings.cases.empty()) findings.headline = "No vCPU is known to have stalled";
    return findings;
  }

  void fill(Json& json) const override {
    json["stalls"] = Json::array();
    for (const Kept& kept : worst_.sorted()) {
      const Stall& stall = kept.stall;
      Json entry = vcpu_json(*kept.vcpu);
      entry.update({{"ts", stall.from},
                    {"duration_ns", stall.to - stall.from},
                    {"whole", stall.followed_by != VcpuState::kUnknown},
                    {"cause", main_cause(stall)},
                    {"exit_reason", model_.reasons().name(stall.reason)},
                    {"task", guest_task_json(model_, *kept.vcpu, kept.task)},
                    {"ns", state_times_json(stall.ns)},
                    {"throttled_ns", stall.throttled_ns},
                    {"stolen_by", Json::array()},
                    {"text", tell(kept)}});
      for (const Theft& theft : stall.thefts) {
        entry["stolen_by"].push_back(host_task_json(model_, theft.task, theft.ns));
        entry["stolen_by"].back()["cpu"] = theft.host_cpu;
      }
      json["stalls"].push_back(std::move(entry));
    }
  }

 private:
  struct Kept {
    const Vcpu* vcpu;
    Stall stall;
    std::int32_t task;
  };

  std::string tell(const Kept& kept) const {
    const Stall& stall = kept.stall;
    std::string doing;
    if (kept.task > 0) doing = " while running " + guest_task_label(model_, *kept.vcpu, kept.task);
    if (kept.task == kIdleTask) doing = " in its idle task";
    if (kept.task == kBlurredTask) doing = " (the sync bound is too wide to name the guest's task)";
    return fmt::format("{} stood still {}{} at {}{}: {}", kept.vcpu->name(),
                       stall.followed_by == VcpuState::kUnknown ? "at least " : "",
                       describe_length(model_.recording(), stall.to - stall.from),
                       describe_instant(model_.recording(), stall.from), doing, describe_causes(model_, stall));
  }

  const VcpuModel& model_;
  Longest<Kept> worst_;
};

}  // namespace

std::unique_ptr<Analysis> make_stalls(const VcpuModel& model, const AnalysisOptions& options) {
  return std::make_unique<Stalls>(model, options.top);
}

}  // namespace tsync
