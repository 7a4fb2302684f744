#include "host/watch/metrics.h"

#include <prometheus/text_serializer.h>

#include <limits>

#include "common/base/version.h"

namespace tsync {
namespace {

using prometheus::MetricType;
using Labels = std::vector<prometheus::ClientMetric::Label>;

class Families {
 public:
  void begin(const std::string& name, MetricType type, const char* help) {
    all_.push_back({"tsync_" + name, help, type});
  }

  prometheus::ClientMetric& add(double value, Labels labels = {}) {
    prometheus::ClientMetric& metric = all_.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = value;
    return metric;
  }

  void single(const std::string& name, MetricType type, const char* help, double value) {
    begin(name, type, help);
    add(value);
  }

  std::string text() const { return prometheus::TextSerializer().Serialize(all_); }

 private:
  std::vector<prometheus::MetricFamily> all_;
};

double in_seconds(std::int64_t ns) { return static_cast<double>(ns) / kNsPerSecond; }

// Every cause has its series from the start, or increase() would miss the first of each.
void add_vms(const std::vector<VmStatus>& vms, Families& out) {
  const auto by_cause = [&](const auto& value_of) {
    for (const VmStatus& status : vms) {
      for (std::size_t cause = 0; cause < why::kCauseKeys.size(); ++cause)
        out.add(value_of(status, cause), {{"vm", status.vm.name}, {"cause", why::kCauseKeys[cause]}});
    }
  };
  out.begin("lost_seconds_total", MetricType::Counter,
            "Time that a VM lost in episodes that tripped, by the cause that events showed.");
  by_cause([](const VmStatus& status, std::size_t cause) { return in_seconds(status.lost[cause]); });
  out.begin("incidents_total", MetricType::Counter, "Incidents saved.");
  by_cause(
      [](const VmStatus& status, std::size_t cause) { return static_cast<double>(status.incidents[cause]); });

  out.begin("vcpu_seconds_total", MetricType::Counter, "Time of all a VM's vCPUs, by the kernel's counters.");
  for (const VmStatus& status : vms)
    VcpuTimes::fields(status.total, [&](const char* state, std::int64_t ns) {
      out.add(in_seconds(ns), {{"vm", status.vm.name}, {"state", state}});
    });
  out.begin("exits_total", MetricType::Counter, "Exits from the guest, where KVM's debugfs shows them.");
  for (const VmStatus& status : vms) {
    if (const auto exits = status.exits) out.add(static_cast<double>(*exits), {{"vm", status.vm.name}});
  }
  out.begin("vcpus", MetricType::Gauge, "vCPUs that are watched; 0 for a VM that has lately stopped.");
  for (const VmStatus& status : vms)
    out.add(static_cast<double>(status.second.vcpus.size()), {{"vm", status.vm.name}});
}

void add_stalls(const WatchHealth& health, Families& out) {
  out.begin("stall_seconds", MetricType::Histogram,
            "Stalls of a millisecond or more, of a VM that tripped, in the events around that trip.");
  auto& histogram = out.add(0).histogram;
  histogram.sample_sum = health.stall_seconds;
  for (std::size_t i = 0; i < health.stalls.size(); ++i) {
    histogram.bucket.push_back(
        {histogram.sample_count += health.stalls[i], i < WatchHealth::kStallBounds.size()
                                                         ? WatchHealth::kStallBounds[i]
                                                         : std::numeric_limits<double>::infinity()});
  }
}

void add_health(const WatchHealth& health, std::uint64_t hook_failures, Families& out) {
  const auto count = [&](const char* name, const char* help, std::uint64_t value) {
    out.single(name, MetricType::Counter, help, static_cast<double>(value));
  };
  out.begin("build_info", MetricType::Gauge, "The release.");
  out.add(1, {{"version", kRelease}});
  out.begin("tier_active", MetricType::Gauge, "Whether each tier of tracing is on.");
  out.add(health.has_ring ? 1 : 0, {{"tier", "ring"}});
  out.add(health.looks_closely_at.empty() ? 0 : 1, {{"tier", "close_look"}});
  out.single("cost_ratio", MetricType::Gauge,
             "Its own CPU time and that of its events in the last second, as a share of what --budget is of.",
             health.spent_share);
  out.single("poll_interval_seconds", MetricType::Gauge, "Time between readings of the counters.",
             in_seconds(health.poll_interval));
  out.single("last_poll_timestamp_seconds", MetricType::Gauge, "When the counters were last read.",
             in_seconds(health.polled_wall_ns));
  out.single("incident_disk_bytes", MetricType::Gauge, "Disk that the incidents take.",
             static_cast<double>(health.disk_bytes));
  out.begin("trips_total", MetricType::Counter, "Trips that were looked into, by what came of that.");
  for (const auto& [outcome, value] : {std::pair("confirmed", health.explained),
                                       {"unconfirmed", health.unconfirmed},
                                       {"unseen", health.unseen},
                                       {"rate_limited", health.withheld},
                                       {"failed", health.failed}})
    out.add(static_cast<double>(value), {{"outcome", outcome}});
  count("ring_drops_total", "Times that the ring was switched off to keep within the budget.",
        health.ring_drops);
  count("ring_overruns_total", "Trips before which the ring had overwritten events that were wanted.",
        health.overwritten);
  count("incidents_evicted_total", "Incidents removed for their age or for room.", health.evicted);
  count("hook_failures_total", "Runs of --hook that failed.", hook_failures);
}

}  // namespace

std::string metrics_text(const std::vector<VmStatus>& vms, const WatchHealth& health,
                         std::uint64_t hook_failures) {
  Families families;
  add_vms(vms, families);
  add_stalls(health, families);
  add_health(health, hook_failures, families);
  return families.text();
}

}  // namespace tsync
