#pragma once

#include <unordered_map>

#include "host/export/lanes.h"
#include "host/format/json.h"
#include "host/model/model.h"

namespace tsync {

// Names a row, in the page's data and in its address.
std::string lane_id(std::string_view machine, std::uint32_t cpu, bool is_state);

// Gathers the page's timeline from a run of the model.
class PageTimeline : public Observer {
 public:
  PageTimeline(const Model& model, const Selection& selection, const std::vector<TimeSpan>& windows);

  void on_span(const Vcpu& vcpu, const StateSpan& span) override;
  void on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) override;
  void on_event(const Event& event, const Meaning& meaning) override;

  // After the run: adds "lanes" and "labels", and to "about" what did not fit.
  void fill(Json& page);

 private:
  struct Row {
    const Machine* machine;  // null for a vCPU's states
    HostTime since;          // its current task has run
    TaskId task = TaskId::kUnknown;
    bool has_task = false;
    std::optional<HostTime> gap_since;
    std::vector<TimeSpan> losses;
  };

  static constexpr std::size_t kNoRow = SIZE_MAX;

  std::size_t add_row(const Machine* machine);
  std::size_t row_of(const Machine& machine, CpuId cpu);
  void close_task(std::size_t row, HostTime time);
  void add_loss(Row& row, TimeSpan time);
  template <class Describe>
  std::uint32_t label(std::size_t table, std::uint64_t key, const char* kind, Describe describe);
  void close_rows();
  Json lane_json(std::size_t row, const std::string& machine, std::uint32_t cpu, bool is_state) const;
  void add_guest_lane(const HostedVm& vm, CpuId cpu, Json& lanes);
  std::vector<std::string> omissions() const;

  const Model& model_;
  const Selection& selection_;
  Lanes lanes_;
  std::vector<Row> rows_;
  std::vector<std::optional<std::size_t>> vcpu_rows_;
  std::vector<std::vector<std::optional<std::size_t>>> cpu_rows_;  // by machine and CPU
  std::vector<std::unordered_map<std::uint64_t, std::uint32_t>>
      label_numbers_;  // of states, of tasks, and of ends
  // Worded at the end, when each task has the name that the findings give it.
  std::vector<std::pair<std::function<std::string()>, const char*>> labels_;
  std::size_t label_bytes_ = 0;
  std::size_t losses_ = 0;
  bool dropped_rows_ = false;
};

}  // namespace tsync
