#include "host/sync/exit_matcher.h"

#include <algorithm>

namespace tsync {

void ExitMatcher::expect(std::uint32_t first_number, std::uint32_t readings) {
  expected_[first_number].assign(readings + 1, {});
}

void ExitMatcher::on_cpuid(std::int32_t thread, HostStamp time, std::uint32_t number) {
  const auto burst = expected_.find(probe_number_from(number));
  if (burst == expected_.end() || number - burst->first >= burst->second.size()) return;
  Sighting& sighting = burst->second[number - burst->first];
  sighting = {thread, time, std::min(sighting.count + 1, 2)};
}

void ExitMatcher::on_edge(std::int32_t thread, HostStamp time, bool is_entry) {
  constexpr std::size_t kMostEdges = 1 << 16;
  auto& edges = edges_[thread];
  if (edges.size() == kMostEdges) edges.clear();
  edges.push_back({time, is_entry});
}

std::optional<ExitMatcher::Match> ExitMatcher::match(std::uint32_t first_number,
                                                     std::span<const std::int64_t> readings) {
  const auto burst = expected_.extract(first_number);
  if (burst.empty() || burst.mapped().size() != readings.size() + 1) return std::nullopt;
  const std::vector<Sighting>& exits = burst.mapped();
  Match result{.thread = exits[0].thread};
  for (std::size_t i = 0; i < exits.size(); ++i) {
    if (exits[i].count != 1 || exits[i].thread != result.thread || (i > 0 && exits[i].time < exits[i - 1].time))
      return std::nullopt;
  }

  auto& edges = edges_[result.thread];
  std::sort(edges.begin(), edges.end(), [](auto& a, auto& b) { return a.time < b.time; });
  const auto first_after = [&](HostStamp time) {
    return std::partition_point(edges.begin(), edges.end(), [&](auto& edge) { return edge.time < time; });
  };
  for (std::size_t i = 0; i < readings.size(); ++i) {
    Bracket bracket{{readings[i]}, exits[i].time, exits[i + 1].time, Source::kExit};
    // Only one entry and one exit, with the CPUID's own exit and the next entry around them, show
    // that these are the edges of the run and not what is left of several.
    const auto from = first_after(bracket.earliest);
    const auto to = first_after(bracket.latest);
    const bool whole = to - from == 2 && from != edges.begin() && to != edges.end();
    if (whole && !from[-1].is_entry && from[0].is_entry && !from[1].is_entry && to->is_entry) {
      bracket.earliest = from[0].time;
      bracket.latest = from[1].time;
    }
    result.brackets.push_back(bracket);
  }
  edges.clear();
  return result;
}

}  // namespace tsync
