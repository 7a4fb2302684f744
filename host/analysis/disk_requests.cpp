#include "host/analysis/disk_requests.h"

#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::size_t kMostInFlight = 1 << 16;

}  // namespace

// A flush has no sector: the kernel logs 0 when it is issued and all ones when it completes.
DiskRequests::Key DiskRequests::key_of(const Event& event, const Meaning& meaning) {
  return {meaning.number(event, 0), std::max<std::int64_t>(meaning.number(event, 1), 0)};
}

DiskRequests::Open* DiskRequests::lone_request(const HostedVm* vm) {
  const auto found = guests_.find(vm);
  if (found == guests_.end() || found->second.size() != 1) return nullptr;
  Open& open = found->second.begin()->second;
  return open.overlapped ? nullptr : &open;
}

void DiskRequests::take(const Event& event, const Meaning& meaning) {
  if (!event.of_guest()) return take_host(event, meaning);
  const Vcpu* vcpu = model_.vcpu_of(event);
  if (vcpu == nullptr || event.ts.count < 0) return;
  if (meaning.role == Role::kBlockIssue) issue(event, meaning, *vcpu);
  if (meaning.role == Role::kBlockComplete) {
    const auto found = guests_[vcpu->vm].extract(key_of(event, meaning));
    if (!found.empty() && found.mapped().issued >= model_.span().first) {
      const Open& open = found.mapped();
      Done done{*open.vcpu, *vcpu, open.task, open.request, split(open, event.ts)};
      done_(done);
    }
  }
  if (event.gap_follows || event.is_missed()) guests_.erase(vcpu->vm);
}

void DiskRequests::issue(const Event& event, const Meaning& meaning, const Vcpu& vcpu) {
  auto& requests = guests_[vcpu.vm];
  if (requests.size() >= kMostInFlight) requests.clear();
  if (Open* alone = lone_request(vcpu.vm)) alone->overlapped = true;
  const Key key = key_of(event, meaning);
  Open open{&vcpu,
            model_.task_of(event),
            event.ts,
            {printable(meaning.text(event, 3).substr(0, 8)), meaning.number(event, 2), key.second,
             static_cast<std::uint32_t>(key.first)},
            !requests.empty(),
            host_gaps_};
  // The map's error can put the doorbell before the request.
  const HostTime rung = grown_to(latest_access_, vcpu.id);
  if (rung.count > 0 && event.ts - rung < model_.sync_bound(vcpu).value_or(HostDuration{}))
    open.notified = rung;
  requests[key] = std::move(open);
}

void DiskRequests::take_host(const Event& event, const Meaning& meaning) {
  if (event.gap_follows || event.is_missed()) ++host_gaps_;
  const bool accesses = meaning.role == Role::kPortAccess || meaning.role == Role::kMemoryAccess;
  if (const HostedVm* target = raised_.take_for_vm(event, meaning)) {
    // vhost workers serve the network and vsock, and so our own trace.
    Open* open = event.comm().starts_with("vhost-") ? nullptr : lone_request(target);
    if (open != nullptr && open->notified) open->injected = event.ts;
  } else if (const Vcpu* vcpu = accesses ? model_.vcpu_of(event) : nullptr) {
    grown_to(latest_access_, vcpu->id) = event.ts;
    Open* open = lone_request(vcpu->vm);
    if (open != nullptr && open->vcpu == vcpu && !open->notified) open->notified = event.ts;
  } else if (meaning.role == Role::kBioQueue) {
    Open* open = lone_request(model_.tasks()[model_.task_of(event)].owner.vm);
    if (open != nullptr && open->notified && !open->handed_over) open->handed_over = event.ts;
  } else if (meaning.role == Role::kBlockIssue) {
    const HostedVm* vm = model_.tasks()[model_.task_of(event)].owner.vm;
    for (auto each = guests_.begin(); vm == nullptr && each != guests_.end(); ++each) {
      if (Open* any = lone_request(each->first)) any->others_at_disk = true;
    }
    Open* open = lone_request(vm);
    if (open == nullptr || !open->notified) return;
    if (!open->on_host_disk) open->on_host_disk = {event.ts, event.ts};
    if (host_requests_.size() >= kMostInFlight) host_requests_.clear();
    host_requests_[key_of(event, meaning)] = vm;
  } else if (meaning.role == Role::kBlockComplete) {
    const auto done = host_requests_.extract(key_of(event, meaning));
    Open* open = done.empty() ? nullptr : lone_request(done.mapped());
    if (open != nullptr && open->on_host_disk) open->on_host_disk->last = event.ts;
  }
}

Journey DiskRequests::split(const Open& open, HostTime completed) const {
  Journey journey{open.issued};
  const bool may_be_at_disk = open.others_at_disk && !open.on_host_disk && !open.handed_over;
  if (open.overlapped || may_be_at_disk || !open.notified || !open.injected || open.host_gaps != host_gaps_) {
    journey.go(kIoLegs[open.overlapped ? kOverlapped : kUnmatched], completed);
    return journey;
  }
  journey.go(kIoLegs[kToHost], *open.notified);
  if (open.on_host_disk || open.handed_over) {
    const TimeSpan own = open.on_host_disk.value_or(TimeSpan{HostTime::max(), HostTime::max()});
    journey.go(kIoLegs[kInVmm], std::min({open.handed_over.value_or(own.first), own.first, *open.injected}));
    journey.go(kIoLegs[kOnHostDisk], std::min(own.last, *open.injected));
  }
  journey.go(kIoLegs[kInVmm], *open.injected);
  journey.go(kIoLegs[kToGuest], completed);
  return journey;
}

void DiskRequests::finish() {
  for (const auto& [vm, requests] : guests_) {
    if (requests.empty() || vm->guest == nullptr) continue;
    const HostTime end = std::min(whole_span_of(*vm->guest->files.back()).last, model_.span().last);
    for (const auto& [key, open] : requests) {
      if (open.issued >= end) continue;
      Done done{*open.vcpu, *open.vcpu, open.task, open.request, {.start = open.issued, .finished = false}};
      done.journey.go(kIoLegs[kUnfinished], end);
      done_(done);
    }
  }
}

}  // namespace tsync
