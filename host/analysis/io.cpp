#include <map>

#include "common/base/grow.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/analysis/journeys.h"
#include "host/analysis/kinds.h"
#include "host/analysis/raised_irqs.h"
#include "host/analysis/span_history.h"

namespace tsync {
namespace {

enum IoLeg : std::size_t { kToHost, kVmm, kHostDisk, kToGuest, kOverlapped, kUnmatched };

std::vector<LegKind> io_legs() {
  return {{"notify", "issued to host notified"},         {"vmm", "in the VMM's threads"},
          {"host_block", "in the host's block layer"},   {"complete", "interrupt injected to completed"},
          {"overlapped", "not split: overlaps another"}, {"unmatched", "not split: host events missing"}};
}

using RequestKey = std::pair<std::int64_t, std::int64_t>;  // device, sector

// The host's events name no request of the guest's, so one is split only if it was alone in flight.
class Io : public Analysis {
 public:
  Io(const VcpuModel& model, std::size_t top)
      : model_(model), raised_(model), journeys_(model, io_legs(), top) {}

  void on_span(const Vcpu& vcpu, const StateSpan& span) override { history_.add(vcpu, span); }

  void on_event(const Event& event, const Meaning& meaning) override {
    if (event.machine().is_host) return take_host(event, meaning);
    const Vcpu* vcpu = model_.vcpu_of(event.machine(), event.cpu());
    if (vcpu == nullptr || event.ts < 0) return;
    if (meaning.role == Role::kBlockIssue) issue(event, meaning, *vcpu);
    if (meaning.role == Role::kBlockComplete) complete(event, meaning, *vcpu);
    if (event.gap_follows || event.is_missed()) guests_.erase(vcpu->guest);
  }

  Findings findings() const override {
    Findings findings = journeys_.findings("Disk requests");
    if (findings.tables[0].rows.empty()) findings.headline = "No disk request was both issued and completed";
    if (overlapped_ > 0) {
      findings.notes.push_back(fmt::format(
          "{} requests overlapped others, so the host's events cannot be matched to them one to one",
          format_count(overlapped_)));
    }
    return findings;
  }
  void fill(nlohmann::ordered_json& json) const override { journeys_.fill(json); }

 private:
  struct Request {
    const Vcpu* vcpu = nullptr;
    std::int32_t task = 0;
    std::int64_t issued = 0;
    std::int64_t sectors = 0;
    std::string kind;
    bool overlapped = false;
    std::uint64_t host_gaps = 0;  // before it
    std::optional<std::int64_t> notified;
    std::optional<TimeSpan> on_host_disk;
    std::optional<std::int64_t> injected;
  };
  using Requests = std::map<RequestKey, Request>;

  Request* lone_request(const std::string& guest) {
    const auto found = guests_.find(guest);
    if (found == guests_.end() || found->second.size() != 1) return nullptr;
    Request& request = found->second.begin()->second;
    return request.overlapped ? nullptr : &request;
  }

  void issue(const Event& event, const Meaning& meaning, const Vcpu& vcpu) {
    constexpr std::size_t kMostInFlight = 1 << 16;
    Requests& requests = guests_[vcpu.guest];
    if (requests.size() >= kMostInFlight) requests.clear();
    if (Request* alone = lone_request(vcpu.guest)) alone->overlapped = true;
    Request request{&vcpu,
                    event.pid(),
                    event.ts,
                    meaning.number(event, 2),
                    printable(meaning.text(event, 3).substr(0, 8)),
                    !requests.empty(),
                    host_gaps_};
    // The map's error can put the doorbell before the request.
    const std::int64_t rung = grown_to(latest_access_, vcpu.index);
    if (rung > 0 && event.ts - rung < model_.sync_bound(vcpu).value_or(0)) request.notified = rung;
    requests[key_of(event, meaning)] = std::move(request);
  }

  // A flush has no sector: the kernel logs 0 when it is issued and all ones when it completes.
  static RequestKey key_of(const Event& event, const Meaning& meaning) {
    return {meaning.number(event, 0), std::max<std::int64_t>(meaning.number(event, 1), 0)};
  }

  void take_host(const Event& event, const Meaning& meaning) {
    if (event.gap_follows || event.is_missed()) ++host_gaps_;
    if (const Vcpu* target = raised_.take(event, meaning)) {
      // vhost workers serve the network and vsock, and so our own trace.
      Request* request = event.comm().starts_with("vhost-") ? nullptr : lone_request(target->guest);
      if (request != nullptr && request->notified) request->injected = event.ts;
    } else if (const Vcpu* vcpu = meaning.role == Role::kDeviceAccess ? model_.vcpu_on(event.pid()) : nullptr) {
      grown_to(latest_access_, vcpu->index) = event.ts;
      Request* request = lone_request(vcpu->guest);
      if (request != nullptr && request->vcpu == vcpu && !request->notified) request->notified = event.ts;
    } else if (meaning.role == Role::kBlockIssue) {
      const TaskOwner* owner = model_.names().owners().of(event.pid());
      Request* request = owner != nullptr ? lone_request(owner->vm) : nullptr;
      if (request == nullptr || !request->notified) return;
      if (!request->on_host_disk) request->on_host_disk = {event.ts, event.ts};
      if (host_requests_.size() >= 1 << 16) host_requests_.clear();
      host_requests_[key_of(event, meaning)] = owner->vm;
    } else if (meaning.role == Role::kBlockComplete) {
      const auto done = host_requests_.extract(key_of(event, meaning));
      Request* request = done.empty() ? nullptr : lone_request(done.mapped());
      if (request != nullptr && request->on_host_disk) request->on_host_disk->last = event.ts;
    }
  }

  Journey split(const Request& request, std::int64_t completed) {
    Journey journey{.vcpu = request.vcpu, .task = request.task, .start = request.issued};
    if (request.overlapped || !request.notified || !request.injected || request.host_gaps != host_gaps_) {
      overlapped_ += request.overlapped ? 1 : 0;
      journey.go(request.overlapped ? kOverlapped : kUnmatched, completed);
      return journey;
    }
    journey.go(kToHost, *request.notified);
    if (request.on_host_disk) {
      journey.go(kVmm, std::min(request.on_host_disk->first, *request.injected));
      journey.go(kHostDisk, std::min(request.on_host_disk->last, *request.injected));
    }
    journey.go(kVmm, *request.injected);
    journey.go(kToGuest, completed);
    return journey;
  }

  void complete(const Event& event, const Meaning& meaning, const Vcpu& vcpu) {
    const auto done = guests_[vcpu.guest].extract(key_of(event, meaning));
    if (done.empty() || done.mapped().issued < model_.span().first) return;
    const Request& request = done.mapped();
    Journey journey = split(request, event.ts);
    journey.bound = model_.sync_bound(vcpu);
    if (journeys_.is_among_worst(journey)) {
      const auto device = static_cast<std::uint32_t>(done.key().first);
      journey.what = fmt::format("{} of {} sectors at {} of disk {}:{}", request.kind, request.sectors,
                                 done.key().second, device >> 20, device & 0xfffff);
      explain(journey, vcpu);
    }
    journeys_.add(journey);
  }

  void explain(Journey& journey, const Vcpu& completer) const {
    const Journey::Leg& leg = journey.longest_leg();
    if (leg.kind == kToHost || leg.kind == kToGuest) {
      const Vcpu& vcpu = leg.kind == kToHost ? *journey.vcpu : completer;
      journey.host_did = history_.describe(model_, vcpu, leg.span);
      journey.theft = history_.main_theft(vcpu, leg.span);
    } else if (leg.kind == kVmm) {
      journey.host_did =
          "the VMM held it, with none of its requests at a host disk; look at its throttling and its threads";
    } else {
      journey.host_did =
          leg.kind == kHostDisk ? "a disk of the host was at work" : "the host's part cannot be told";
    }
  }

  const VcpuModel& model_;
  RaisedIrqs raised_;
  SpanHistory history_;
  Journeys journeys_;
  std::map<std::string, Requests> guests_;
  std::map<RequestKey, std::string> host_requests_;  // and whose they are
  std::vector<std::int64_t> latest_access_;          // to a device, by vCPU
  std::uint64_t host_gaps_ = 0;
  std::uint64_t overlapped_ = 0;
};

}  // namespace

std::unique_ptr<Analysis> make_io(const VcpuModel& model, const AnalysisOptions& options) {
  return std::make_unique<Io>(model, options.top);
}

}  // namespace tsync
