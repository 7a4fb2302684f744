// Short absences that add up: exit_storm, host_memory by many faults, and host_irq on a running vCPU.

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class ExitStorms : public Detector {
 public:
  explicit ExitStorms(Desk& desk)
      : Detector(desk, {.host_events = {Role::kAsyncFault}, .spans = {VcpuState::kHostIrq}, .exits = true}) {}

  void on_event(const Event& event, const Meaning&) override {
    if (const Vcpu* vcpu = model_.vcpu_of(event)) grown_to(windows_, vcpu->id).last_async_fault = event.ts;
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    Window& window = window_at(vcpu, span.time.first);
    window.in_interrupts += span.time.length();
    add(window, {Cause::kHostIrq, span.holder}, span.time, span.time.length(), model_.guest_task_on(vcpu));
  }

  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    const ExitKind kind = model_.reasons().kind(exit.reason);
    Window& window = window_at(vcpu, exit.time.first);
    const HostDuration in_interrupts = std::exchange(window.in_interrupts, {});
    const HostDuration run = exit.time.first - std::exchange(window.last_entry, exit.time.last);
    window.shortest_run = std::min(window.shortest_run, run);
    if (exit.handling)
      window.told_apart += exit.time.length() - (*exit.handling < long_exit_ ? *exit.handling : HostDuration{});
    if (!exit.handling || kind == ExitKind::kInterrupt || kind == ExitKind::kSpin ||
        exit.reason == ExitId::kProbe)
      return;
    const HostDuration handling =
        (kind == ExitKind::kHalt && !exit.left_cpu ? exit.time.length() : *exit.handling) - in_interrupts;
    if (handling >= long_exit_ || (kind == ExitKind::kHalt && exit.left_cpu) ||
        (!sees_switches_ && kind == ExitKind::kHalt))
      return;
    Key key{.cause = Cause::kExitStorm, .reason = exit.reason};
    if (kind != ExitKind::kHalt && kind != ExitKind::kOther) {
      const Seen seen = desk_.clues.of(vcpu, exit.time);
      key.place = seen.place;
      if (seen.faulted)
        key = {.cause = Cause::kHostMemory,
               .reason = exit.reason,
               .kind = desk_.clues.memory_kind(vcpu, seen, exit.time)};
    }
    // A run includes entering and leaving the guest, and refilling the caches that the exit emptied. That is
    // about all of the shortest, or of one between two exits that come back to back.
    const HostDuration switching = std::min(window.shortest_run, handling * 2);
    const bool back_to_back = std::exchange(window.last_reason, exit.reason) == exit.reason &&
                              run < std::max(handling * 3 / 2, switching * 2);
    const HostDuration overhead = back_to_back ? run : switching;
    add(window, key, {exit.time.first - overhead, exit.time.last}, handling + overhead, exit.guest_task)
        .back_to_back += back_to_back ? 1 : 0;
  }

  void on_end() override {
    for (std::uint32_t id = 0; id < windows_.size(); ++id) close(VcpuId{id}, windows_[id]);
  }

 private:
  struct Key {
    Cause cause;
    TaskId interrupt = TaskId::kUnknown;
    ExitId reason = ExitId::kUnknown;
    Place place;
    std::string_view kind;
  };
  struct Sum {
    Key key;
    TimeSpan time;
    HostDuration lost;
    std::uint64_t count = 0;
    TaskId task = TaskId::kUnknown;
    HostDuration longest;
    std::uint64_t back_to_back = 0;
  };
  struct Window {
    HostTime start;
    HostDuration lost;
    std::vector<Sum> sums;
    HostDuration in_interrupts;  // during the exit under way
    HostDuration told_apart;     // idle, stolen or in long exits
    HostTime last_async_fault = HostTime::min();
    HostTime last_entry;
    HostDuration shortest_run{INT64_MAX};
    ExitId last_reason = ExitId::kUnknown;
  };

  static bool same_finding(const Key& a, const Key& b) {
    return a.reason == b.reason && a.interrupt == b.interrupt && a.cause == b.cause;
  }

  Window& window_at(const Vcpu& vcpu, HostTime time) {
    Window& window = grown_to(windows_, vcpu.id);
    if (time - window.start < window_) return window;
    close(vcpu.id, window);
    window.start = time;
    return window;
  }

  static Sum& add(Window& window, const Key& key, TimeSpan time, HostDuration lost, TaskId task) {
    constexpr std::size_t kMostPlaces = 16;
    auto sum = std::find_if(window.sums.begin(), window.sums.end(), [&](const Sum& each) {
      return same_finding(each.key, key) &&
             (window.sums.size() >= kMostPlaces ||
              (each.key.place == key.place && each.key.kind.data() == key.kind.data()));
    });
    if (sum == window.sums.end()) sum = window.sums.insert(sum, {key, time});
    *sum = {sum->key, {sum->time.first, time.last}, sum->lost + lost, sum->count + 1,
            task,     std::max(sum->longest, lost), sum->back_to_back};
    window.lost += lost;
    return *sum;
  }

  // A guest that does nothing but make these exits also sits through the ticks that fall between them, which
  // it would have been spared.
  static HostDuration ticks_among(const Sum& kin, const Window& window) {
    if (kin.back_to_back * 3 < kin.count * 2 || kin.lost < window.lost * 3 / 4 ||
        window.last_async_fault >= window.start)
      return {};
    return std::clamp(kin.time.length() - kin.lost - window.told_apart, HostDuration{}, kin.lost / 4);
  }

  // Busy, healthy I/O makes the same exits, so only those that take a good share of the time count.
  void close(VcpuId vcpu, Window& window) {
    constexpr std::uint64_t kFewestExits = 10;
    const HostDuration enough = window_ / 4;
    for (std::size_t i = 0; window.lost >= enough && i < window.sums.size(); ++i) {
      const Sum& sum = window.sums[i];
      Sum kin{.time = sum.time};
      for (const Sum& other : window.sums) {
        if (!same_finding(other.key, sum.key)) continue;
        kin.time = {std::min(kin.time.first, other.time.first), std::max(kin.time.last, other.time.last)};
        kin.lost += other.lost;
        kin.count += other.count;
        kin.back_to_back += other.back_to_back;
      }
      const Key& key = sum.key;
      if (kin.lost < enough || (key.cause == Cause::kExitStorm && kin.count < kFewestExits)) continue;
      Blame blame{key.cause, key.kind, key.interrupt, 0, key.place, key.reason};
      if (key.cause == Cause::kHostIrq) blame.group = desk_.group_of(key.interrupt);
      if (key.cause == Cause::kExitStorm) {
        blame.group = raw(key.reason);
        blame.kind = model_.reasons().kind(key.reason) == ExitKind::kHalt ? "halts" : "";
        if (model_.tasks().is_thread(sum.task)) blame.culprit = sum.task;
      }
      desk_.file({.vcpu = vcpu,
                  .time = sum.time,
                  .lost = sum.lost + ticks_among(kin, window) * sum.count / kin.count,
                  .victim = sum.task,
                  .blame = blame,
                  .count = sum.count,
                  .longest = sum.longest});
    }
    window.sums.clear();
    window.lost = window.told_apart = {};
  }

  const HostDuration window_ = desk_.length(10ms);
  const HostDuration long_exit_ = desk_.long_exit();
  const bool sees_switches_ = model_.coverage().switches;
  std::vector<Window> windows_;  // by vCPU
};

}  // namespace

std::unique_ptr<Detector> exit_storms(Desk& desk) { return std::make_unique<ExitStorms>(desk); }

}  // namespace tsync::why
