#include "host/why/why.h"

#include "common/base/error.h"
#include "common/base/grow.h"
#include "common/base/text.h"

namespace tsync {

using namespace std::chrono_literals;

std::string Why::lack_in(const Recording& recording) {
  if (!recording.unit().is_nanosecond())
    return "times are bare cycles, so nothing tells a stall from a moment; give their rate with --ts2secs HZ";
  for (const Guest& guest : recording.guests()) {
    for (const Guest::Part& part : guest.parts) {
      if (!part.mismatch.empty()) return part.mismatch;
    }
  }
  return lack_of_vcpus(recording);
}

Why::Why(const Model& model, const AnalysisOptions& options) : model_(model), desk_(model, options) {
  std::vector<std::string> names;
  for (const HostedVm& vm : model.host().vms) {
    if (vm.recorded && model.veil().shows(vm.name)) names.push_back(vm.name);
  }
  if (!options.guest.empty() && !contains(names, options.guest))
    fail<UsageError>("no VM called '{}' was recorded; there is {}", options.guest, join(names, ", "));
  for (const auto make : why::kDetectors) {
    why::Detector* detector = detectors_.emplace_back(make(desk_)).get();
    const why::Detector::Interests& wants = detector->interests;
    for (const Role role : wants.host_events) to_events_[0][raw(role)].push_back(detector);
    for (const Role role : wants.guest_events) to_events_[1][raw(role)].push_back(detector);
    for (const VcpuState state : wants.spans) to_spans_[raw(state)].push_back(detector);
    if (wants.stalls) to_stalls_.push_back(detector);
    if (wants.exits) to_exits_.push_back(detector);
    if (wants.waits) to_waits_.push_back(detector);
    if (wants.host_tasks) to_tasks_.push_back(detector);
  }
}

void Why::on_event(const Event& event, const Meaning& meaning) {
  constexpr std::size_t kMostLines = 4096;
  constexpr std::size_t kLongestLine = 200;
  event.of_guest() ? desk_.clues.take_guest(event, meaning) : desk_.clues.take_host(event, meaning);
  for (why::Detector* detector : to_events_[event.of_guest() ? 1 : 0][raw(meaning.role)])
    detector->on_event(event, meaning);
  if (meaning.role == Role::kConsole && log_.size() < kMostLines)
    log_.push_back(
        {event.ts, &event.machine(), std::string(trim(meaning.text(event, 0)).substr(0, kLongestLine))});
}

void Why::on_span(const Vcpu& vcpu, const StateSpan& span) {
  desk_.note(vcpu, span);
  if (span.state == VcpuState::kUnknown) grown_to(unseen_, vcpu.id) += span.time.length();
  for (why::Detector* detector : to_spans_[raw(span.state)]) detector->on_span(vcpu, span);
}

void Why::on_stall(const Vcpu& vcpu, const Stall& stall) {
  if (stall.time.length() > longest_stall_ && asks_about(vcpu) && !stall.harmless())
    longest_stall_ = stall.time.length();
  if (stall.time.length() < desk_.long_exit() && stall.in_state.runnable() < desk_.length(50us)) return;
  for (why::Detector* detector : to_stalls_) detector->on_stall(vcpu, stall);
}

void Why::on_exit(const Vcpu& vcpu, const VcpuExit& exit) {
  constexpr std::size_t kMostFiled = 1 << 14;  // in a trace with no switches to settle them
  if (desk_.filed.size() > kMostFiled) settle(desk_.filed[kMostFiled / 2].first + HostDuration{1});
  for (why::Detector* detector : to_exits_) detector->on_exit(vcpu, exit);
}

void Why::on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) {
  if (!desk_.filed.empty()) settle(time - desk_.length(100ms));  // by then it is known who waited for whom
  if (&machine != &model_.host()) return;
  demand_.on_task(cpu, time, task);
  for (why::Detector* detector : to_tasks_) detector->on_task(machine, cpu, time, task);
}

void Why::on_wait(const WaitRef& wait) {
  for (why::Detector* detector : to_waits_) detector->on_wait(wait);
}

void Why::settle(HostTime filed_before) {
  std::vector<why::Loss> losses;
  for (; !desk_.filed.empty() && desk_.filed.front().first < filed_before; desk_.filed.pop_front()) {
    losses.assign(1, desk_.filed.front().second);
    for (const auto& detector : detectors_) {
      std::vector<why::Loss> taken;
      for (why::Loss& loss : losses) detector->review(loss, taken);
      losses.insert(losses.end(), taken.begin(), taken.end());
    }
    for (const why::Loss& loss : losses) {
      if (loss.lost.count > 0 && asks_about(model_.vcpu(loss.vcpu))) ledger_.add(loss);
    }
  }
}

void Why::on_end() {
  for (const auto& detector : detectors_) detector->on_end();
  settle(HostTime::max());
  ledger_.finish();
  demand_.finish();
}

why::Result Why::result() const {
  const AnalysisOptions& options = desk_.options;
  why::Result result{.unexplained = ledger_.unexplained(),
                     .span = model_.span().length(),
                     .tasks = options.tasks,
                     .threshold = ledger_.threshold(why::Cause::kHostCpu),
                     .longest_stall = longest_stall_};
  if (options.tasks.empty() && !options.moment) result.worst = longest_stall_;
  for (const why::Ledger::Sums* sums : ledger_.findings()) {
    result.worst = std::max(result.worst, sums->worst.at_once());
    options.all || result.findings.size() < options.top ? result.findings.push_back(explain(*sums))
                                                        : void(++result.left_out);
  }
  std::vector<const HostedVm*> vms;
  for (const Vcpu* vcpu : model_.vcpus()) {
    if (!asks_about(*vcpu)) continue;
    ++result.vcpus;
    if (raw(vcpu->id) < unseen_.size()) result.unseen = std::max(result.unseen, unseen_[raw(vcpu->id)]);
    if (!contains(vms, vcpu->vm)) result.guests.push_back(vms.emplace_back(vcpu->vm)->name);
  }
  result.blind_spots = why::blind_spots_of(model_, vms);
  return result;
}

}  // namespace tsync
