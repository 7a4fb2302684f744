#pragma once

#include <map>

#include "host/analysis/analysis.h"
#include "host/analysis/tally.h"

namespace tsync {

struct ExitsResult {
  struct Function {
    std::string name;
    std::uint64_t count = 0;

    static void fields(auto& self, auto&& field) {
      field("name", self.name);
      field("count", self.count);
    }
  };
  struct Causer {
    GuestTask task;
    std::uint64_t count = 0;

    static void fields(auto& self, auto&& field) {
      field("", self.task);
      field("count", self.count);
    }
  };
  struct Reason {
    std::string guest;
    std::string reason;
    std::uint64_t count = 0;
    Spread handling;
    std::vector<Function> functions;  // both the most frequent first, and never empty
    std::vector<Causer> tasks;

    static void fields(auto& self, auto&& field) {
      field("guest", self.guest);
      field("reason", self.reason);
      field("count", self.count);
      field("timed", self.handling.count);
      field("", self.handling);
      field("functions", self.functions);
      field("tasks", self.tasks);
    }
  };

  std::vector<Reason> exits;
  bool includes_waits = false;  // with no switches, sleep and preemption count as handling

  static void fields(auto& self, auto&& field) { field("exits", self.exits); }
};

class Exits : public Observer {
 public:
  static constexpr const char* kName = "exits";
  static constexpr const char* kTitle = "Exits";
  static constexpr const char* kSummary = "count and handling time by reason, and the guest code behind them";
  static constexpr const char* kHolesFalsify =
      "hides exits, and lengthens the one before it, so counts here are too low, and totals, P99 and maxima "
      "may be too high";
  static std::string lack_in(const Recording& recording);

  Exits(const Model& model, const AnalysisOptions& options)
      : model_(model), top_(std::max<std::size_t>(options.top, 1)) {}

  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override;
  ExitsResult result() const;

 private:
  struct Sums {
    std::uint64_t count = 0;
    Histogram handling;
    Tally<std::string_view, std::uint64_t> functions;
    Tally<TaskId, std::uint64_t> tasks;
  };

  const Model& model_;
  std::size_t top_;
  std::map<std::pair<std::string, ExitId>, Sums> sums_;
  std::vector<std::vector<Sums*>> by_vcpu_;
};

}  // namespace tsync
