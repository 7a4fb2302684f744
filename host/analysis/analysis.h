#pragma once

#include "common/base/histogram.h"
#include "host/model/model.h"

// An analysis watches one run of the model, and returns a plain struct. It has:
//   kName, kTitle, kSummary, and kHolesFalsify, which ends the sentence "A hole in the trace ...";
//   static std::string lack_in(const Recording&), which says why it cannot run there, or nothing;
//   a constructor from the model and the options; and result().
// A result lists its members once, with their names: field("count", self.count). One with the name ""
// stands for its own members. Times in results are on the timeline. host/render does the rest.
namespace tsync {

struct AnalysisOptions {
  std::size_t top = 10;            // how many of the worst, or the largest, to keep
  std::vector<std::string> tasks;  // as a Selection's, for an analysis that has kTakesTasks
  // For `why`:
  std::string guest;
  std::optional<TimeSpan> moment;
  bool all = false;  // whatever `top` says
};

struct VcpuRef {
  VcpuId id{};
  std::string guest;
  std::uint32_t vcpu = 0;
  std::int32_t tid = 0;

  static VcpuRef to(const Vcpu& vcpu) { return {vcpu.id, vcpu.vm->name, raw(vcpu.number), raw(vcpu.thread)}; }
  static void fields(auto& self, auto&& field) {
    field("guest", self.guest);
    field("vcpu", self.vcpu);
    field("tid", self.tid);
  }
};

// A task as a result may name it. A pseudonym and an interrupt have a `comm` and no pid.
struct TaskRef {
  enum class Kind : std::uint8_t { kUnknown, kBlurred, kIdle, kThread, kOther };

  Kind kind = Kind::kUnknown;
  bool on_host = false;
  std::optional<std::string> comm;  // unescaped
  std::optional<std::int32_t> pid;
  std::optional<std::string> vm;  // that a host's thread works for
  std::optional<std::uint32_t> vcpu;
  std::string cgroup;

  static TaskRef to(const Model& model, TaskId id);
};

// Time that a task or an interrupt of the host took.
struct Taken {
  TaskRef task;
  HostDuration length;
  std::optional<std::uint32_t> cpu;

  static void fields(auto& self, auto&& field) {
    field("comm", self.task.comm);
    field("pid", self.task.pid);
    field("ns", self.length);
    field("vm", self.task.vm);
    field("vcpu", self.task.vcpu);
    if (self.cpu) field("cpu", self.cpu);
  }
};

struct GuestTask {
  TaskRef task;

  static void fields(auto& self, auto&& field) {
    const char* why = self.task.kind == TaskRef::Kind::kBlurred ? "sync_bound" : "no_events";
    field("comm", self.task.comm);
    field("pid", self.task.pid);
    field("why_unknown", self.task.comm ? std::nullopt : std::optional<std::string>(why));
  }
};

// Of some lengths. The median and the p99 are rounded up, by under 1 %.
struct Spread {
  std::uint64_t count = 0;
  HostDuration total;
  std::optional<HostDuration> median, p99, max;

  static Spread of(const Histogram& lengths);
  static void fields(auto& self, auto&& field) {
    field("total_ns", self.total);
    field("median_ns", self.median);
    field("p99_ns", self.p99);
    field("max_ns", self.max);
  }
};

// Where the time of a stall went.
struct StallParts {
  StateTimes in_state{};
  std::vector<Taken> thefts;
  HostDuration throttled;
  Throttle throttle = Throttle::kNone;
  std::uint32_t throttled_cpu = 0;
  std::string exit_reason;
  bool slept_in_vmm = false;

  static StallParts of(const Model& model, const Stall& stall);
};

// For lack_in().
std::string lack_of_vcpus(const Recording& recording);
std::string lack_in_guests(const Recording& recording, std::initializer_list<Role> roles,
                           std::string_view events, std::string_view profile);

}  // namespace tsync
