#include "host/compare/compare.h"

#include <set>

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/format/json.h"
#include "host/render/phrases.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

using Figure = std::optional<double>;  // none where that recording cannot show it

struct Side {
  const Profile& recording;
  const std::string& name;
  const Profile::OfVm& vm;

  double seconds() const { return static_cast<double>(recording.span.count) / kNsPerSecond; }
  double share_in(VcpuState state) const {
    return vm.states.in(state).share_of(recording.span *
                                        std::max<std::int64_t>(static_cast<std::int64_t>(vm.vcpus), 1));
  }
  double demand() const {
    return share_in(VcpuState::kGuest) + share_in(VcpuState::kRunning) + share_in(VcpuState::kPreempted) +
           share_in(VcpuState::kWaiting);
  }

  Figure lost_to(why::Cause cause) const {
    HostDuration lost;
    for (const why::Finding& finding : vm.findings)
      lost += finding.detail.cause == cause ? finding.lost : HostDuration{};
    const auto hides_it = [&](const why::BlindSpot& spot) {
      return spot.cause == cause && (spot.guest.empty() || spot.guest == name);
    };
    if (lost.count == 0 && std::any_of(recording.blind_spots.begin(), recording.blind_spots.end(), hides_it))
      return std::nullopt;
    return static_cast<double>(lost.count) / seconds();
  }
};

std::string as_length(double ns) { return ns == 0 ? "0" : format_duration(std::llround(ns)); }
std::string as_percent(double share) { return fmt::format("{:.1f} %", 100 * share); }
std::string as_rate(double rate) {
  return rate < 10 ? fmt::format("{:.1f}", rate) : format_count(static_cast<std::uint64_t>(std::llround(rate)));
}

class SideBySide {
 public:
  SideBySide(const Side& before, const Side& after) : before_(before), after_(after) {
    json["name"] = before.name;
    section(before.name == after.name ? before.name : before.name + ", then " + after.name, "size");
    add("recorded", "span_ns", as_length, [](const Side& side) { return side.seconds() * kNsPerSecond; });
    add(
        "vCPUs", "vcpus", [](double count) { return fmt::format("{}", count); },
        [](const Side& side) { return static_cast<double>(side.vm.vcpus); });
    add_causes();
    add_states();
    add_exits();
    add_stalls();
    add_pinning();
    add_culprits();
    add_worst("before", before);
    add_worst("after", after);
    conclude();
    json["text"] = findings.headline;
    json["notes"] = findings.notes;
  }

  Findings findings;
  Json json;

 private:
  void section(const std::string& title, const char* key) {
    if (findings.tables.empty()) findings.tables.push_back({{title, ">BEFORE", ">AFTER"}});
    title_ = findings.tables[0].rows.empty() ? "" : title;
    json[key_ = key] = Json::object();
  }

  void add_row(const std::string& label, const std::string& before, const std::string& after) {
    auto& rows = findings.tables[0].rows;
    if (!title_.empty()) rows.push_back({std::exchange(title_, {}), "", ""});
    rows.push_back({"  " + label, before, after});
  }

  void add(const std::string& label, const std::string& key, std::string (*show)(double),
           const std::function<Figure(const Side&)>& of) {
    const Figure before = of(before_);
    const Figure after = of(after_);
    if (before.value_or(0) == 0 && after.value_or(0) == 0) return;
    add_row(label, before ? show(*before) : "not seen", after ? show(*after) : "not seen");
    json[key_][key] = {{"before", before ? Json(*before) : Json()}, {"after", after ? Json(*after) : Json()}};
  }

  void add_causes() {
    section("Lost in each second", "lost_ns_per_second");
    for (std::uint8_t cause = 0; const char* key : why::kCauseKeys)
      add(key, key, as_length, [own = why::Cause{cause++}](const Side& side) { return side.lost_to(own); });
  }

  void add_states() {
    section("Share of the vCPUs' time", "state_share");
    for (std::uint8_t number = 0; const char* key : kStateKeys) {
      add(key, key, as_percent, [state = VcpuState{number++}](const Side& side) -> Figure {
        const bool needs_exits = state <= VcpuState::kHostIrq;
        if (side.recording.has_exits ? state == VcpuState::kRunning : needs_exits && side.share_in(state) == 0)
          return std::nullopt;
        return side.share_in(state);
      });
    }
  }

  void add_exits() {
    constexpr std::size_t kMostReasons = 6;
    section("Exits in each second", "exits_per_second");
    const auto rate_of = [](const std::string& reason) {
      return [&reason](const Side& side) -> Figure {
        std::uint64_t count = 0;
        for (const auto& [name, own] : side.vm.exits) count += reason.empty() || name == reason ? own : 0;
        return side.recording.has_exits ? Figure(static_cast<double>(count) / side.seconds()) : std::nullopt;
      };
    };
    add("all", "all", as_rate, rate_of({}));
    std::multimap<double, std::string, std::greater<>> ranked;
    for (const Side* side : {&before_, &after_}) {
      for (const auto& [reason, count] : side->vm.exits)
        ranked.emplace(static_cast<double>(count) / side->seconds(), reason);
    }
    std::set<std::string> shown;
    for (const auto& [rate, reason] : ranked) {
      if (shown.size() < kMostReasons && shown.insert(reason).second)
        add(reason, reason, as_rate, rate_of(reason));
    }
  }

  void add_stalls() {
    section("Stalls of 1 ms or more", "stalls");
    add("in each second", "per_second", as_rate,
        [](const Side& side) { return static_cast<double>(side.vm.stalls.count()) / side.seconds(); });
    for (const auto& [label, key, share] : {std::tuple("median", "median_ns", 0.5),
                                            {"90th percentile", "p90_ns", 0.9},
                                            {"99th percentile", "p99_ns", 0.99},
                                            {"longest", "max_ns", 1.0}})
      add(label, key, as_length,
          [share = share](const Side& side) { return static_cast<double>(side.vm.stalls.quantile(share)); });
  }

  void add_pinning() {
    section("Host CPUs allowed, where changed", "pinning");
    if (before_.vm.pinning.empty() || after_.vm.pinning.empty())
      findings.notes.emplace_back("pinning is not compared, as a recording does not hold it");
    for (const auto& [vcpu, before] : before_.vm.pinning) {
      const auto after = after_.vm.pinning.find(vcpu);
      if (after == after_.vm.pinning.end() || after->second == before) continue;
      add_row(fmt::format("vCPU {}", vcpu), before, after->second);
      json[key_][std::to_string(vcpu)] = {{"before", before}, {"after", after->second}};
    }
  }

  void add_culprits() {
    section("CPU used by former culprits", "culprit_load");
    std::set<std::string> shown;
    for (const why::Finding& finding : before_.vm.findings) {
      const auto& culprit = finding.root ? finding.root->culprit : finding.detail.culprit;
      if (!culprit || !culprit->task.pid) continue;
      const why::Party& party = *culprit;
      const std::string name =
          printable(party.task.vm.value_or(party.unit.value_or(party.task.comm.value_or(""))));
      const auto load = [&](const Side& side) -> Figure {
        const auto ran = side.recording.load_of(party);
        return ran ? Figure(ran->share_of(side.recording.span)) : std::nullopt;
      };
      if (!shown.insert(name).second) continue;
      add(name, name, as_percent, load);
      if (load(after_).value_or(1) < load(before_).value_or(0) / 2)
        doubts_.push_back(name + " ran far less, and unless you limited it, a quiet culprit is no cure");
    }
  }

  void add_worst(const char* key, const Side& side) {
    constexpr std::size_t kMostTold = 3;
    Json& listed = json["worst"][key] = Json::array();
    for (const why::Finding& finding : side.vm.findings) {
      if (listed.size() == kMostTold) break;
      const auto& wall = finding.worst.wall_ns;
      findings.cases.push_back({fmt::format("Worst {}: {} (at most {} at once{})", key, finding.text,
                                            format_duration(finding.worst.lost.count),
                                            wall ? ", " + format_wall_clock(*wall, 3) : "")});
      listed.push_back({{"cause", why::kCauseKeys[raw(finding.detail.cause)]},
                        {"ns", finding.lost.count},
                        {"ts", finding.worst.time.first.count},
                        {"worst_ns", finding.worst.lost.count},
                        {"text", finding.text}});
    }
  }

  void conclude() {
    double before = 0;
    double after = 0;
    for (std::uint8_t number = 0; const char* key : why::kCauseKeys) {
      const why::Cause cause{number++};
      before += before_.lost_to(cause).value_or(0);
      after += after_.lost_to(cause).value_or(0);
      if (before_.lost_to(cause).value_or(0) > 0 && !after_.lost_to(cause))
        doubts_.push_back(fmt::format("the later recording cannot show {}", key));
    }
    if (after_.demand() < before_.demand() / 3) doubts_.emplace_back("the VM itself wanted far less CPU");
    if (after_.share_in(VcpuState::kUnknown) > 0.25)
      doubts_.emplace_back("much of the later recording is unknown");
    const bool is_better = after < before / 2;
    const char* verdict = is_better            ? (doubts_.empty() ? "better" : "unproven")
                          : after > before * 2 ? "worse"
                                               : "same";
    json["verdict"] = verdict;
    findings.headline =
        before == 0 && after == 0
            ? fmt::format("Neither recording has a finding for {}.", after_.name)
            : fmt::format("{} lost {} in each second before, and {} after: {}.", after_.name, as_length(before),
                          as_length(after),
                          !is_better        ? (after > before * 2 ? "worse" : "no clear change")
                          : doubts_.empty() ? "better"
                                            : "not proven better, since " + join(doubts_, "; and "));
  }

  const Side& before_;
  const Side& after_;
  std::string title_;  // of a section that has no row yet
  std::string key_;
  std::vector<std::string> doubts_;
};

}  // namespace

Comparison compare(const Profile& before, const Profile& after) {
  Comparison comparison;
  Json json = {{"vms", Json::array()},
               {"only_before", Json::array()},
               {"only_after", Json::array()},
               {"worst_ns", {{"before", before.worst.count}, {"after", after.worst.count}}}};
  const bool has_one_each = before.vms.size() == 1 && after.vms.size() == 1;
  std::vector<std::string> unpaired;
  for (const auto& [name, vm] : before.vms) {
    const auto other = has_one_each ? after.vms.begin() : after.vms.find(name);
    if (other == after.vms.end()) {
      json["only_before"].push_back(unpaired.emplace_back(name));
      continue;
    }
    const Side earlier{before, name, vm};
    const Side later{after, other->first, other->second};
    SideBySide both(earlier, later);
    comparison.vms.push_back(std::move(both.findings));
    json["vms"].push_back(std::move(both.json));
  }
  for (const auto& [name, vm] : after.vms) {
    if (!has_one_each && !before.vms.contains(name)) json["only_after"].push_back(unpaired.emplace_back(name));
  }
  if (comparison.vms.empty())
    fail("the recordings have no VM in common: they have {}", unpaired.empty() ? "none" : join(unpaired, ", "));
  if (!unpaired.empty())
    comparison.vms.back().notes.push_back("only one recording has " + join(unpaired, ", "));
  comparison.json = json_text(json, 2);
  return comparison;
}

}  // namespace tsync
