#include "host/analysis/journeys.h"

#include "common/base/units.h"
#include "host/analysis/wording.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

bool under_bound(const Journey& journey, const Journey::Leg& leg) {
  return !journey.bound || leg.ns() < *journey.bound;
}

}  // namespace

const Journey::Leg& Journey::longest_leg() const {
  return *std::max_element(legs.begin(), legs.end(), [](auto& a, auto& b) { return a.ns() < b.ns(); });
}

void Journeys::add(const Journey& journey) {
  Guest& guest = guests_[journey.vcpu->guest];
  guest.legs.resize(kinds_.size());
  guest.whole.add(journey.ns());
  if (journey.bound) guest.bounds.add(*journey.bound);
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    std::optional<std::int64_t> sum;
    for (const Journey::Leg& leg : journey.legs) {
      if (leg.kind == kind) sum = sum.value_or(0) + leg.ns();
    }
    if (sum) guest.legs[kind].add(*sum);
  }
  if (is_among_worst(journey)) worst_.add(journey.ns(), journey);
}

std::string Journeys::tell(const Journey& journey) const {
  const Recording& recording = model_.recording();
  const Journey::Leg& leg = journey.longest_leg();
  return fmt::format("{}: {} took {} at {}; longest leg: {}, {}{}: {}", journey.vcpu->name(), journey.what,
                     describe_length(recording, journey.ns()), describe_instant(recording, journey.start),
                     kinds_[leg.kind].name, describe_length(recording, leg.ns()),
                     under_bound(journey, leg) ? " (within the sync bound)" : "", journey.host_did);
}

Findings Journeys::findings(const std::string& title) const {
  Findings findings{.title = title};
  Findings::Table table{{"GUEST", "LEG", ">COUNT", ">TOTAL", ">MEDIAN", ">P99", ">MAX", ""}};
  for (const auto& entry : guests_) {
    const Guest& guest = entry.second;
    const auto add = [&](const std::string& leg, const Histogram& times, bool blurred) {
      if (times.count() == 0) return;
      auto& row = table.rows.emplace_back();
      row = {entry.first, leg, format_count(times.count())};
      for (const std::int64_t ns : {times.total(), times.median(), times.quantile(0.99), times.max()})
        row.push_back(describe_length(model_.recording(), ns));
      row.emplace_back(blurred ? "median within the sync bound" : "");
    };
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind)
      add(kinds_[kind].name, guest.legs[kind], guest.under_bound(guest.legs[kind]));
    add("(whole)", guest.whole, false);
  }
  findings.tables = {table};
  for (const Journey& journey : worst_.sorted()) {
    findings.cases.push_back({tell(journey), journey.vcpu->index, {journey.start, journey.end()}});
    for (const Journey::Leg& leg : journey.legs)
      findings.cases.back().parts.push_back({kinds_[leg.kind].name, leg.span});
  }
  return findings;
}

void Journeys::fill(Json& json) const {
  json["guests"] = Json::array();
  for (const auto& [name, guest] : guests_) {
    Json entry = {{"name", name}, {"count", guest.whole.count()}};
    entry.update(histogram_json(guest.whole));
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      const Histogram& times = guest.legs[kind];
      Json leg = {{"count", times.count()}, {"under_bound", times.count() > 0 && guest.under_bound(times)}};
      leg.update(histogram_json(times));
      entry["legs"][kinds_[kind].key] = std::move(leg);
    }
    json["guests"].push_back(std::move(entry));
  }
  json["worst"] = Json::array();
  for (const Journey& journey : worst_.sorted()) {
    Json entry = vcpu_json(*journey.vcpu);
    entry.update(
        {{"ts", journey.start},
         {"duration_ns", journey.ns()},
         {"error_ns", journey.bound ? Json(*journey.bound) : Json()},
         {"task", guest_task_json(model_, *journey.vcpu, journey.task)},
         {"longest_leg", kinds_[journey.longest_leg().kind].key},
         {"stolen_by", journey.theft ? host_task_json(model_, journey.theft->task, journey.theft->ns) : Json()},
         {"text", tell(journey)}});
    for (const Journey::Leg& leg : journey.legs) {
      entry["legs"].push_back({{"leg", kinds_[leg.kind].key},
                               {"ts", leg.span.first},
                               {"ns", leg.ns()},
                               {"under_bound", under_bound(journey, leg)}});
    }
    json["worst"].push_back(std::move(entry));
  }
}

}  // namespace tsync
