// The guest's I/O: disk, and helper_thread where the thread that serves it was kept off its CPU.

#include "host/analysis/disk_requests.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class SlowRequests : public Detector {
 public:
  explicit SlowRequests(Desk& desk) : Detector(desk, interests_in(desk.model)) {}

  void on_event(const Event& event, const Meaning& meaning) override {
    const Role role = meaning.role;
    if (!event.of_guest() && (role == Role::kBioQueue || role == Role::kBlockIssue ||
                              role == Role::kBlockComplete || role == Role::kMissed))
      host_disks_quiet_since_ = event.ts;
    requests_.take(event, meaning);
  }
  void on_end() override { requests_.finish(); }

  void on_wait(const WaitRef& wait) override {
    constexpr std::size_t kMostKept = 256;
    if (wait->kind != Wait::Kind::kRunnable || wait->file != &model_.host().file()) return;
    const Task& helper = model_.tasks()[wait->task];
    if (helper.owner.vm == nullptr || helper.owner.vcpu) return;
    if (helper.name().starts_with("vhost-")) return file_vhost(*helper.owner.vm, wait);
    auto& starved = starved_[helper.owner.vm];
    if (starved.size() == kMostKept) starved.pop_front();
    starved.push_back(wait);
  }

 private:
  static Interests interests_in(const Model& model) {
    const auto& files = model.recording().files();
    if (std::none_of(files.begin() + 1, files.end(),
                     [](auto& file) { return has_role(*file, Role::kBlockIssue); }))
      return {.waits = true};
    return {.host_events = {Role::kMissed, Role::kKvmEntry, Role::kIrqAccepted, Role::kPortAccess,
                            Role::kMemoryAccess, Role::kBioQueue, Role::kBlockIssue, Role::kBlockComplete},
            .guest_events = {Role::kMissed, Role::kBlockIssue, Role::kBlockComplete},
            .waits = true};
  }

  Blame starving(const Vcpu& vcpu, const WaitRef& wait) {
    // A quota would keep it off its CPU too, and whoever ran would be a bystander.
    if (wait->other <= TaskId::kIdle || desk_.unseen_quota(vcpu) != nullptr)
      return {.kind = "helper_waited", .through = wait->task};
    const TaskId holder = model_.as_shown(wait->other);
    return {.cause = Cause::kHelperThread,
            .culprit = holder,
            .group = desk_.group_of(holder),
            .cpu = wait->cpu,
            .through = wait->task};
  }

  // Only work that is queued makes a vhost worker runnable. What the vCPUs lost meanwhile is theirs to tell.
  void file_vhost(const HostedVm& vm, const WaitRef& wait) {
    const Vcpu* any = nullptr;
    HostDuration absent;
    for (const Vcpu* vcpu : model_.vcpus()) {
      if (vcpu->vm != &vm) continue;
      any = vcpu;
      absent = std::max(absent, desk_.absent(*vcpu, wait->span));
    }
    const bool behind_own = model_.tasks()[wait->other].owner.vm == &vm && wait->lost < desk_.length(10ms);
    if (any == nullptr || absent > wait->lost / 2 || behind_own) return;
    desk_.file({.vcpu = any->id,
                .time = wait->span,
                .lost = wait->lost - absent,
                .blame = starving(*any, wait),
                .only_victims = true});
  }

  void file(const DiskRequests::Done& done) {
    const Journey& journey = done.journey;
    const TimeSpan time{journey.start, journey.end()};
    if (time.length() < desk_.length(desk_.options.tasks.empty() ? 5ms : 1ms) ||
        !desk_.sync_resolves(done.completer, time.length()))
      return;
    Loss loss{
        .vcpu = done.issuer.id,
        .time = time,
        .lost = time.length() - std::max(desk_.absent(done.issuer, time), desk_.absent(done.completer, time)),
        .victim = done.task,
        .only_victims = true};
    if (loss.lost < time.length() / 4) return;
    WaitRef longest;
    HostDuration starved;
    for (const WaitRef& wait : starved_[done.issuer.vm]) {
      const HostDuration shared = (wait->span & time).length();
      starved += shared;
      if (shared.count > 0 && (!longest || shared > (longest->span & time).length())) longest = wait;
    }
    loss.blame = starved > time.length() / 2
                     ? starving(done.issuer, longest)
                     : Blame{.cause = Cause::kDisk, .kind = slow_leg(done), .group = done.request.device};
    loss.blame.place = {Place::Kind::kDisk, done.request.device};
    // The guest's own interrupt was what came late.
    if (journey.longest_leg().kind != &kIoLegs[kToGuest] || loss.lost == time.length())
      desk_.file(std::move(loss));
  }

  std::string_view slow_leg(const DiskRequests::Done& done) const {
    const Journey& journey = done.journey;
    const Journey::Leg& leg = journey.longest_leg();
    if (!journey.finished) return "never_completed";
    if (leg.time.length() <= journey.length() / 2 || !sees_host_disks_) return "";
    // No request of several can be followed, but none was at a host disk, nor did its interrupt wait for the
    // guest.
    if (leg.kind == &kIoLegs[kOverlapped] && host_disks_quiet_since_ < journey.start &&
        desk_.idle(done.completer, leg.time) > leg.time.length() / 2)
      return "vmm";
    return leg.kind == &kIoLegs[kInVmm] ? "vmm" : leg.kind == &kIoLegs[kOnHostDisk] ? "host_block" : "";
  }

  const bool sees_host_disks_ = shows_all(model_.host().file(), Role::kBlockIssue);
  HostTime host_disks_quiet_since_ = HostTime::min();
  DiskRequests requests_{model_, [this](DiskRequests::Done& done) { file(done); }};
  std::map<const HostedVm*, std::deque<WaitRef>> starved_;
};

}  // namespace

std::unique_ptr<Detector> slow_requests(Desk& desk) { return std::make_unique<SlowRequests>(desk); }

}  // namespace tsync::why
