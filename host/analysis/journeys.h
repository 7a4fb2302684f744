#pragma once

#include <map>

#include "common/base/histogram.h"
#include "host/analysis/analysis.h"
#include "host/analysis/tally.h"

namespace tsync {

// A wake-up or a request, on its way across the boundary.
struct Journey {
  struct Leg {
    std::size_t kind;  // a kind may come more than once
    TimeSpan span;

    std::int64_t ns() const { return span.last - span.first; }
  };

  const Vcpu* vcpu = nullptr;
  std::int32_t task = kUnknownTask;
  std::int64_t start = 0;
  std::vector<Leg> legs;
  std::optional<std::int64_t> bound;  // of the sync
  // Only of the worst:
  std::string what;
  std::string host_did;  // during the longest leg
  std::optional<Theft> theft;

  std::int64_t end() const { return legs.empty() ? start : legs.back().span.last; }
  std::int64_t ns() const { return end() - start; }
  // The map's error can put a host's event just before the guest's that caused it; that leg is empty.
  void go(std::size_t kind, std::int64_t until) { legs.push_back({kind, {end(), std::max(until, end())}}); }
  const Leg& longest_leg() const;
};

struct LegKind {
  const char* key;
  const char* name;
};

// Each guest's journeys: how long every kind of leg takes, and the worst ones.
class Journeys {
 public:
  Journeys(const VcpuModel& model, std::vector<LegKind> kinds, std::size_t top)
      : model_(model), kinds_(std::move(kinds)), worst_(top) {}

  bool is_among_worst(const Journey& journey) const { return worst_.would_keep(journey.ns()); }
  void add(const Journey& journey);

  Findings findings(const std::string& title) const;
  void fill(nlohmann::ordered_json& json) const;

 private:
  struct Guest {
    Histogram whole;
    Histogram bounds;
    std::vector<Histogram> legs;

    bool under_bound(const Histogram& leg) const {
      return bounds.count() == 0 || leg.median() < bounds.median();
    }
  };

  std::string tell(const Journey& journey) const;

  const VcpuModel& model_;
  std::vector<LegKind> kinds_;
  std::map<std::string, Guest> guests_;
  Longest<Journey> worst_;
};

}  // namespace tsync
