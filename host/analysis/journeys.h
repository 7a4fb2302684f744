#pragma once

#include <map>
#include <variant>

#include "host/analysis/span_history.h"
#include "host/analysis/tally.h"

namespace tsync {

struct LegKind {
  const char* key;
  const char* name;
};

struct DiskRequest {
  std::string kind;  // the kernel's letters, as in "RS"
  std::int64_t sectors = 0;
  std::int64_t sector = 0;
  std::uint32_t device = 0;
};

// A wake-up or a request, on its way across the boundary.
struct Journey {
  struct Leg {
    const LegKind* kind;  // a kind may come more than once
    TimeSpan time;
    bool under_bound = false;

    static void fields(auto& self, auto&& field) {
      field("leg", self.kind->key);
      field("ts", self.time.first);
      field("ns", self.time.length());
      field("under_bound", self.under_bound);
    }
  };

  HostTime start;
  std::vector<Leg> legs;
  std::optional<HostDuration> bound;  // of the sync
  bool finished = true;               // else the trace ended first

  // Only of the worst:
  VcpuRef vcpu;
  GuestTask task;
  std::optional<DiskRequest> request;
  std::optional<HostActivity> host;  // during the longest leg, if that was a vCPU's
  std::string text;                  // which its wording fills in

  HostTime end() const { return legs.empty() ? start : legs.back().time.last; }
  HostDuration length() const { return end() - start; }
  // The map's error can put a host's event just before the guest's that caused it; that leg is empty.
  void go(const LegKind& kind, HostTime until) { legs.push_back({&kind, {end(), std::max(until, end())}}); }
  const Leg& longest_leg() const;

  static void fields(auto& self, auto&& field) {
    const bool robbed = self.host && !self.host->stall.thefts.empty();
    field("", self.vcpu);
    field("ts", self.start);
    field("duration_ns", self.length());
    field("error_ns", self.bound);
    field("task", self.task);
    field("longest_leg", self.longest_leg().kind->key);
    field("stolen_by",
          robbed ? std::optional(Taken{self.host->stall.thefts[0].task, self.host->stall.thefts[0].length})
                 : std::nullopt);
    field("text", self.text);
    field("legs", self.legs);
    field("finished", self.finished);
  }
};

struct JourneysResult {
  struct Leg {
    const LegKind* kind;
    Spread lengths;
    bool under_bound = false;  // its median is

    static void fields(auto& self, auto&& field) {
      field("count", self.lengths.count);
      field("under_bound", self.under_bound);
      field("", self.lengths);
    }
  };
  struct Legs : std::vector<Leg> {
    static void fields(auto& self, auto&& field) {
      for (const Leg& leg : self) field(leg.kind->key, leg);
    }
  };
  struct Guest {
    std::string name;
    Spread whole;
    bool has_bound = false;
    Legs legs;

    static void fields(auto& self, auto&& field) {
      field("name", self.name);
      field("count", self.whole.count);
      field("", self.whole);
      field("legs", self.legs);
    }
  };

  std::vector<Guest> guests;
  std::vector<Journey> worst;

  static void fields(auto& self, auto&& field) {
    field("guests", self.guests);
    field("worst", self.worst);
  }
};

// Each guest's journeys: how long every kind of leg takes, and the worst ones.
class Journeys {
 public:
  Journeys(std::span<const LegKind> kinds, std::size_t top) : kinds_(kinds), worst_(top) {}

  bool is_among_worst(const Journey& journey) const { return worst_.would_keep(journey.length()); }
  void add(const HostedVm& vm, Journey& journey);
  JourneysResult result() const;

 private:
  struct Lengths {
    Histogram whole;
    Histogram bounds;
    std::vector<Histogram> legs;
  };

  std::span<const LegKind> kinds_;
  std::map<std::string_view, Lengths> guests_;
  Longest<Journey> worst_;
};

}  // namespace tsync
