#include "host/analysis/io.h"

namespace tsync {

void Io::add(DiskRequests::Done& done) {
  Journey& journey = done.journey;
  journey.bound = model_.sync_bound(done.completer);
  if (journeys_.is_among_worst(journey)) {
    journey.vcpu = VcpuRef::to(done.issuer);
    journey.task = {TaskRef::to(model_, done.task)};
    journey.request = done.request;
    const Journey::Leg& leg = journey.longest_leg();
    if (leg.kind == &kIoLegs[kToHost]) journey.host = history_.activity(model_, done.issuer, leg.time);
    if (leg.kind == &kIoLegs[kToGuest]) journey.host = history_.activity(model_, done.completer, leg.time);
  }
  journeys_.add(*done.issuer.vm, journey);
}

}  // namespace tsync
