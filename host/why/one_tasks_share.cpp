// For --task: cuts every loss down to the time in which that task wanted its vCPU.

#include <map>

#include "host/why/detector.h"

namespace tsync::why {
namespace {

class OneTasksShare : public Detector {
 public:
  explicit OneTasksShare(Desk& desk)
      : Detector(desk, desk.options.tasks.empty()
                           ? Interests{}
                           : Interests{.guest_events = {Role::kWaking, Role::kSwitch, Role::kMigrate}}) {}

  void on_event(const Event& event, const Meaning& meaning) override {
    const Vcpu* here = model_.vcpu_of(event);
    if (here == nullptr) return;
    const auto task_in = [&](std::size_t field) {
      return model_.tasks().known(event.file(), meaning.pid(event, field));
    };
    if (meaning.role == Role::kSwitch) {
      if ((meaning.number(event, 1) & 0xff) != 0) end(task_in(0), event.ts);
      return want(task_in(2), here, event.ts);
    }
    // Its timer was on this vCPU, wherever it will run.
    if (const auto due = meaning.role == Role::kWaking ? desk_.clues.timer_due(*here) : std::nullopt)
      want(task_in(0), here, *due);
    if (meaning.role == Role::kWaking || open_.contains(task_in(0)))
      want(task_in(0), model_.vcpu_of(event.file(), meaning.cpu(event, 1)), event.ts);
  }

  void review(Loss& loss, std::vector<Loss>&) override {
    if (desk_.options.tasks.empty() || desk_.asks_about(loss.victim)) return;
    Want most{};
    const auto consider = [&](const Want& want) {
      if (want.vcpu == loss.vcpu && (want.time & loss.time).length() > (most.time & loss.time).length())
        most = want;
    };
    for (auto each = over_.rbegin(); each != over_.rend() && each->time.last > loss.time.first; ++each)
      consider(*each);
    for (const auto& [task, want] : open_) consider(want);
    loss.lost = loss.only_victims ? HostDuration{} : loss.lost_in(most.time);
    loss.time = loss.time & most.time;
    loss.victim = most.task;
  }

 private:
  struct Want {
    TaskId task;
    VcpuId vcpu;
    TimeSpan time;
  };

  void want(TaskId task, const Vcpu* vcpu, HostTime since) {
    constexpr std::size_t kMostOpen = 1024;
    const auto open = open_.find(task);
    if (vcpu == nullptr || (open != open_.end() ? open->second.vcpu == vcpu->id : !desk_.asks_about(task)))
      return;
    end(task, since);
    if (open_.size() == kMostOpen) open_.erase(open_.begin());
    open_[task] = {task, vcpu->id, {since, HostTime::max()}};
  }

  void end(TaskId task, HostTime time) {
    constexpr std::size_t kMostKept = 4096;
    auto open = open_.extract(task);
    if (open.empty()) return;
    if (over_.size() == kMostKept) over_.pop_front();
    over_.emplace_back(open.mapped()).time.last = time;
  }

  std::map<TaskId, Want> open_;
  std::deque<Want> over_;
};

}  // namespace

std::unique_ptr<Detector> one_tasks_share(Desk& desk) { return std::make_unique<OneTasksShare>(desk); }

}  // namespace tsync::why
