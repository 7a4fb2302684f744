#pragma once

#include "host/analysis/analysis.h"
#include "host/why/loss.h"

namespace tsync::why {

struct Party {
  std::string machine;
  TaskRef task;
  std::optional<std::string> unit;

  static void fields(auto& self, auto&& field) {
    field("machine", self.machine);
    field("comm", self.task.comm);
    field("pid", self.task.pid);
    if (self.task.vm) field("vm", self.task.vm);
    if (self.unit) field("unit", self.unit);
  }
};

// One step from the victim towards the root.
struct Link {
  std::string machine;
  Wait::Kind kind = Wait::Kind::kAsleep;
  TaskRef task;
  TaskRef other;
  HostDuration length;
  std::uint32_t cpu = 0;
  std::string_view memory_work;
  TimeSpan span;
  std::string text;  // which its wording fills in, like every `text` and `advice`

  static void fields(auto& self, auto&& field) {
    field("machine", self.machine);
    field("text", self.text);
  }
};

// A Blame, by name.
struct Detail {
  Cause cause = Cause::kUnknown;
  std::string kind;
  std::uint32_t vcpu = 0;
  std::uint32_t cpu = 0;
  std::optional<Party> culprit;
  std::optional<TaskRef> through;
  Place place;
  std::optional<std::string> reason, cgroup, code, demand_rose;
  std::optional<std::int64_t> quota_us, period_us, per_second;
  std::vector<std::string> others;      // culprits or kinds, after the first
  std::vector<std::string> candidates;  // of an unknown cause
  std::vector<Link> waits;

  std::string disk() const {
    return std::to_string(place.number >> 20) + ":" + std::to_string(place.number & 0xfffff);
  }

  static void fields(auto& self, auto&& field) {
    const auto if_any = [&](const char* name, const auto& member) {
      if (member) field(name, member);
    };
    constexpr std::array kPlaces = {"", "port", "address", "msr"};
    if (!self.kind.empty() || self.cause == Cause::kHostMemory)
      field("kind", self.kind.empty() ? "unknown" : self.kind);
    if (self.place.kind == Place::Kind::kDisk) {
      field("disk", self.disk());
    } else if (self.place.kind != Place::Kind::kNone) {
      field(kPlaces[raw(self.place.kind)], self.place.number);
    }
    if (self.cause == Cause::kHelperThread) field("thread", self.through->comm);
    if_any("reason", self.reason);
    if_any("per_second", self.per_second);
    if_any("cgroup", self.cgroup);
    if_any("quota_us", self.quota_us);
    if_any("period_us", self.period_us);
    if_any("code", self.code);
    if_any("demand_rose", self.demand_rose);
    if (!self.others.empty()) field("others", self.others);
    if (!self.candidates.empty()) field("candidates", self.candidates);
  }
};

struct Finding {
  struct Worst {
    TimeSpan time;
    HostDuration lost;
    std::optional<std::int64_t> wall_ns, guest_wall_ns, guest_log_ns;

    static void fields(auto& self, auto&& field) {
      field("ts", self.time.first);
      field("wall_ns", self.wall_ns);
      field("ns", self.lost);
      field("guest_wall_ns", self.guest_wall_ns);
      field("guest_dmesg_ns", self.guest_log_ns);
    }
  };
  struct Episode {
    TimeSpan time;
    double peak_share = 0;

    static void fields(auto& self, auto&& field) {
      field("from", self.time.first);
      field("to", self.time.last);
      field("peak_share", self.peak_share);
    }
  };

  std::string guest;
  VcpuId worst_vcpu{};
  std::vector<std::uint32_t> vcpus;
  HostDuration lost;
  std::uint64_t count = 0;
  Worst worst;
  std::vector<Episode> episodes;
  std::uint64_t episode_count = 0;
  std::optional<Party> victim;
  // The one stall that `detail` tells of.
  TimeSpan example;
  std::optional<Party> example_victim;
  Detail detail;
  std::optional<Detail> root;         // of a sibling_vcpu: what held the sibling up
  std::optional<std::string> logged;  // by the guest's kernel, at about that time
  std::vector<Link> chain;
  std::string text;
  std::string advice;

  static void fields(auto& self, auto&& field) {
    field("guest", self.guest);
    field("vcpus", self.vcpus);
    field("cause", kCauseKeys[raw(self.detail.cause)]);
    field("ns", self.lost);
    field("count", self.count);
    field("worst", self.worst);
    field("episodes", self.episodes);
    field("victim", self.victim);
    field("culprit", self.detail.culprit);
    field("chain", self.chain);
    field("detail", self.detail);
    if (self.root) {
      field("sibling", self.root->vcpu);
      field("root_cause", kCauseKeys[raw(self.root->cause)]);
      field("root_detail", self.root);
    }
    field("guest_log", self.logged);
    field("text", self.text);
    field("advice", self.advice);
  }
};

struct BlindSpot {
  Cause cause;
  std::string why;
  std::string guest;  // empty if it holds for all

  static void fields(auto& self, auto&& field) {
    field("cause", kCauseKeys[raw(self.cause)]);
    field("why", self.why);
  }
};

struct Result {
  std::vector<Finding> findings;  // the costliest first
  std::size_t left_out = 0;
  HostDuration unexplained;
  HostDuration unseen;  // of the vCPU that could be seen the least
  std::vector<BlindSpot> blind_spots;
  // What was looked at.
  HostDuration span;
  std::size_t vcpus = 0;
  std::vector<std::string> guests;
  std::vector<std::string> tasks;
  HostDuration threshold;
  HostDuration longest_stall;
  HostDuration worst;  // the longest at once, of all that was asked about

  static void fields(auto& self, auto&& field) {
    field("findings", self.findings);
    field("unexplained_ns", self.unexplained);
    field("blind_spots", self.blind_spots);
    field("unseen_ns", self.unseen);
    field("guests", self.guests);
    field("longest_stall_ns", self.longest_stall);
    field("worst_ns", self.worst);
  }
};

// The causes that this recording's events cannot show, or tell apart.
std::vector<BlindSpot> blind_spots_of(const Model& model, const std::vector<const HostedVm*>& vms);

}  // namespace tsync::why
