#include "host/analysis/journeys.h"

namespace tsync {

const Journey::Leg& Journey::longest_leg() const {
  return *std::max_element(legs.begin(), legs.end(),
                           [](auto& a, auto& b) { return a.time.length() < b.time.length(); });
}

void Journeys::add(const HostedVm& vm, Journey& journey) {
  Lengths& guest = guests_[vm.name];
  guest.legs.resize(kinds_.size());
  guest.whole.add(journey.length().count);
  if (journey.bound) guest.bounds.add(journey.bound->count);
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    std::optional<HostDuration> sum;
    for (const Journey::Leg& leg : journey.legs) {
      if (leg.kind == &kinds_[kind]) sum = sum.value_or(HostDuration{}) + leg.time.length();
    }
    if (sum) guest.legs[kind].add(sum->count);
  }
  if (!is_among_worst(journey)) return;
  for (Journey::Leg& leg : journey.legs) leg.under_bound = !journey.bound || leg.time.length() < *journey.bound;
  worst_.add(journey.length(), journey);
}

JourneysResult Journeys::result() const {
  JourneysResult result{.worst = worst_.sorted()};
  for (const auto& [name, lengths] : guests_) {
    auto& guest = result.guests.emplace_back(
        JourneysResult::Guest{std::string(name), Spread::of(lengths.whole), lengths.bounds.count() > 0});
    for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
      const Histogram& leg = lengths.legs[kind];
      const bool blurred = lengths.bounds.count() == 0 || leg.median() < lengths.bounds.median();
      guest.legs.push_back({&kinds_[kind], Spread::of(leg), leg.count() > 0 && blurred});
    }
  }
  return result;
}

}  // namespace tsync
