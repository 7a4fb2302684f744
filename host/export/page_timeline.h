#pragma once

#include <map>
#include <unordered_map>

#include "host/export/lanes.h"
#include "host/format/json.h"
#include "host/model/model.h"

namespace tsync {

// Gathers the page's timeline from a run of the model.
class PageTimeline : public Observer {
 public:
  PageTimeline(const Model& model, const Selection& selection, const std::vector<TimeSpan>& windows);

  void on_span(const Vcpu& vcpu, const StateSpan& span) override;
  void on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) override;
  void on_event(const Event& event, const Meaning& meaning) override;

  // After the run: adds "lanes" and "labels", and to "omitted" what did not fit.
  void fill(Json& page);

 private:
  struct Row {
    std::string name;
    const Machine* machine;  // null for a vCPU's states
    HostTime since;          // its current task has run
    TaskId task = TaskId::kUnknown;
    std::vector<std::int64_t> losses;
  };

  static constexpr std::size_t kNoRow = SIZE_MAX;

  std::size_t add_row(const std::string& name, const Machine* machine);
  std::size_t row_of(const Machine& machine, CpuId cpu);
  void close_task(std::size_t row, HostTime time);
  template <class Describe>
  std::uint32_t label(std::size_t table, std::uint64_t key, const char* kind, Describe describe);
  void fill_lane(std::size_t row, const Vcpu* vcpu, Json& lanes) const;

  const Model& model_;
  const Selection& selection_;
  Lanes lanes_;
  std::vector<Row> rows_;
  std::vector<std::optional<std::size_t>> vcpu_rows_;
  std::vector<std::vector<std::optional<std::size_t>>> cpu_rows_;                // by machine and CPU
  std::vector<std::unordered_map<std::uint64_t, std::uint32_t>> label_numbers_;  // of states, then of tasks
  Json labels_;
  std::size_t label_bytes_ = 0;
  std::size_t losses_ = 0;
  bool dropped_rows_ = false;
};

}  // namespace tsync
