#include "host/export/page_timeline.h"

#include <set>

#include "common/base/grow.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/phrases.h"
#include "host/timeline/time_text.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

constexpr std::size_t kMostRows = 4096;
constexpr std::size_t kMostLabelBytes = 2 << 20;
constexpr std::size_t kMostLosses = 20'000;
constexpr std::uint32_t kUnlabelled = 0;

std::string why_blank(const HostedVm& vm) {
  if (vm.guest == nullptr)
    return vm.no_agent.empty() ? "No trace from inside this VM was given" : "No agent traced inside this VM";
  const MachineFile& file = *vm.guest->files[0];
  if (!file.has_sync()) return "Its trace has no clock sync, so it cannot be placed";
  return shows_all(file, Role::kSwitch) ? "Its trace has no task switch on this vCPU at this time"
                                        : "Its task switches were not recorded, or filtered";
}

}  // namespace

std::string lane_id(std::string_view machine, std::uint32_t cpu, bool is_state) {
  return fmt::format("{}{}-{}", is_state ? "state" : "tasks", cpu, machine);
}

PageTimeline::PageTimeline(const Model& model, const Selection& selection, const std::vector<TimeSpan>& windows)
    : model_(model), selection_(selection), lanes_(model.span(), windows) {
  labels_.emplace_back([] { return "(name left out)"; }, "task");
}

std::size_t PageTimeline::add_row(const Machine* machine) {
  dropped_rows_ = dropped_rows_ || rows_.size() == kMostRows;
  if (dropped_rows_) return kNoRow;
  rows_.push_back({machine, model_.span().first});
  return rows_.size() - 1;
}

std::size_t PageTimeline::row_of(const Machine& machine, CpuId cpu) {
  auto& row = grown_to(grown_to(cpu_rows_, machine.index), cpu);
  if (!row) row = selection_.selects({.file = machine.files[0], .cpu = cpu}) ? add_row(&machine) : kNoRow;
  return *row;
}

template <class Describe>
std::uint32_t PageTimeline::label(std::size_t table, std::uint64_t key, const char* kind, Describe describe) {
  auto& numbers = grown_to(label_numbers_, table);
  if (const auto found = numbers.find(key); found != numbers.end()) return found->second;
  if (label_bytes_ > kMostLabelBytes) return kUnlabelled;
  labels_.emplace_back(describe, kind);
  label_bytes_ += json_text(Json::array({describe(), kind})).size();
  return numbers[key] = static_cast<std::uint32_t>(labels_.size() - 1);
}

void PageTimeline::on_span(const Vcpu& vcpu, const StateSpan& span) {
  auto& row = grown_to(vcpu_rows_, vcpu.id);
  if (!row)
    row = selection_.cpus.empty() || contains(selection_.cpus, raw(vcpu.number)) ? add_row(nullptr) : kNoRow;
  if (*row == kNoRow) return;
  const std::uint32_t number = label(
      0, description_key(span), is_runnable(span.state) ? "stolen" : kStateKeys[raw(span.state)], [this, span] {
        return span.state == VcpuState::kHypervisor
                   ? "KVM handles " + describe_exit(model_.reasons().name(span.reason))
                   : describe_span(model_, span);
      });
  lanes_.add(*row, span.time, number, is_runnable(span.state));
}

void PageTimeline::close_task(std::size_t index, HostTime time) {
  Row& row = rows_[index];
  const bool is_vcpu = model_.tasks()[row.task].owner.vcpu || row.task == TaskId::kHiddenVm;
  const char* kind = row.task == TaskId::kIdle      ? "idle"
                     : row.task == TaskId::kUnknown ? "unknown"
                     : is_vcpu                      ? "vcpu"
                                                    : "task";
  const std::uint32_t number = label(1, raw(row.task), kind, [this, task = row.task] {
    return task == TaskId::kUnknown ? "not known until its next task switch"
                                    : name_of(TaskRef::to(model_, task));
  });
  row.has_task = row.has_task || (row.task != TaskId::kUnknown && time > model_.span().first);
  lanes_.add(index, {std::exchange(row.since, time), time}, number, false);
}

void PageTimeline::on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) {
  const std::size_t row = row_of(machine, cpu);
  if (row == kNoRow) return;
  close_task(row, time);
  rows_[row].task = task;
}

// Past the limit they are joined, which claims too much loss rather than too little.
void PageTimeline::add_loss(Row& row, TimeSpan time) {
  if (time.last < model_.span().first) return;
  time = {std::max(time.first, model_.span().first), std::min(time.last, model_.span().last)};
  ++losses_ <= kMostLosses || row.losses.empty() ? row.losses.push_back(time)
                                                 : void(row.losses.back().last = time.last);
}

void PageTimeline::on_event(const Event& event, const Meaning& meaning) {
  if ((meaning.role != Role::kMissed && !event.gap_follows) || (event.of_guest() && !event.file().has_sync()))
    return;
  const std::size_t index = row_of(event.machine(), event.cpu());
  if (index == kNoRow) return;
  Row& row = rows_[index];
  if (meaning.role == Role::kMissed)
    add_loss(row, {std::exchange(row.gap_since, std::nullopt).value_or(HostTime::min()), event.ts});
  if (event.gap_follows) row.gap_since = event.ts;
}

void PageTimeline::close_rows() {
  const HostTime last = model_.span().last;
  for (const Machine* machine : model_.recording().machines()) {
    if (machine->as_guest() != nullptr && !model_.veil().shows(machine->name)) continue;
    const MachineFile& file = *machine->files.back();
    const HostTime end = span_of(file).last;
    for (std::uint32_t cpu = 0; cpu < file.header().cpu_count; ++cpu) {
      const bool is_in_gap = model_.machine_of(file).scheduler().gaps().open_on(CpuId{cpu}) &&
                             (machine->as_guest() == nullptr || file.has_sync());
      const std::size_t row = is_in_gap ? row_of(*machine, CpuId{cpu})
                                        : grown_to(grown_to(cpu_rows_, machine->index), cpu).value_or(kNoRow);
      if (row == kNoRow) continue;
      if (is_in_gap) add_loss(rows_[row], {rows_[row].gap_since.value_or(HostTime::min()), last});
      close_task(row, std::max(end, rows_[row].since));
      lanes_.add(
          row, {rows_[row].since, last},
          label(2, machine->index, "unknown", [machine] { return machine->name + "'s trace had ended"; }),
          false);
    }
  }
}

Json PageTimeline::lane_json(std::size_t row, const std::string& machine, std::uint32_t cpu,
                             bool is_state) const {
  const bool is_host = !is_state && machine == "host";
  Json lane = {{"id", lane_id(machine, cpu, is_state)},
               {"name", is_host ? fmt::format("host CPU {}", cpu)
                                : fmt::format("{} vCPU {} {}", machine, cpu, is_state ? "state" : "tasks")},
               {"machine", machine},
               {"group", is_host ? "" : fmt::format("{} {}", machine, cpu)},
               {"losses", Json::array()},
               {"spans", Json::array()}};
  if (row == kNoRow) return lane;
  for (const TimeSpan loss : rows_[row].losses)
    lane["losses"].push_back(
        {(loss.first - model_.span().first).count, (loss.last - model_.span().first).count});
  if (is_state || is_host || rows_[row].has_task) lane["spans"] = lanes_.spans_of(row);
  return lane;
}

void PageTimeline::add_guest_lane(const HostedVm& vm, CpuId cpu, Json& lanes) {
  const auto row = vm.guest != nullptr ? grown_to(grown_to(cpu_rows_, vm.guest->index), cpu) : std::nullopt;
  if (row == kNoRow || (!selection_.cpus.empty() && !contains(selection_.cpus, raw(cpu)))) return;
  Json lane = lane_json(row.value_or(kNoRow), vm.name, raw(cpu), false);
  if (vm.guest == nullptr) lane["name"] = vm.name + " tasks";
  if (lane["spans"].empty()) lane["blank"] = why_blank(vm);
  lanes.push_back(std::move(lane));
}

std::vector<std::string> PageTimeline::omissions() const {
  std::vector<std::string> lines = {"Single events are not in the page; the Perfetto export has them."};
  if (lanes_.grain().count > 0) {
    lines.push_back(
        fmt::format("Spans shorter than {} are merged, except around the worst cases. For all of them, export "
                    "a shorter range with --from and --to.",
                    describe_length(lanes_.grain(), model_.unit())));
  }
  const std::size_t seen = cpu_rows_.empty() ? 0
                                             : std::count_if(cpu_rows_[0].begin(), cpu_rows_[0].end(),
                                                             [](auto& row) { return row.has_value(); });
  if (seen < model_.host().cpu_count() && model_.veil().shows_host())
    lines.push_back(fmt::format("{} of the host's CPUs logged no task switch, and have no row.",
                                model_.host().cpu_count() - seen));
  if (label_bytes_ > kMostLabelBytes) lines.emplace_back("There are too many tasks to name them all.");
  if (losses_ > kMostLosses)
    lines.push_back(format_count(losses_ - kMostLosses) +
                    " later stretches of lost events are drawn joined, with the time between them.");
  return lines;
}

void PageTimeline::fill(Json& page) {
  close_rows();
  Json lanes = Json::array();
  std::set<std::string> done;  // a VM that was started again has two threads for one vCPU
  for (const Vcpu* vcpu : model_.vcpus()) {
    const std::size_t row = grown_to(vcpu_rows_, vcpu->id).value_or(kNoRow);
    if (row == kNoRow) continue;
    if (done.insert(lane_id(vcpu->vm->name, vcpu->vm->guest != nullptr ? raw(vcpu->number) : 0, false)).second)
      add_guest_lane(*vcpu->vm, vcpu->number, lanes);
    lanes.push_back(lane_json(row, vcpu->vm->name, raw(vcpu->number), true));
  }
  for (const HostedVm& vm : model_.host().vms) {  // those whose threads are not known
    if (vm.guest == nullptr || !model_.veil().shows(vm.name) || !vm.vcpus.empty() || dropped_rows_) continue;
    for (std::uint32_t cpu = 0; cpu < std::max<std::size_t>(grown_to(cpu_rows_, vm.guest->index).size(), 1);
         ++cpu)
      add_guest_lane(vm, CpuId{cpu}, lanes);
  }
  for (std::uint32_t cpu = 0; cpu < grown_to(cpu_rows_, 0).size(); ++cpu) {
    if (const std::size_t row = cpu_rows_[0][cpu].value_or(kNoRow); row != kNoRow)
      lanes.push_back(lane_json(row, "host", cpu, false));
  }
  page["lanes"] = std::move(lanes);
  for (const auto& [describe, kind] : labels_) page["labels"].push_back({describe(), kind});
  page["isMerged"] = lanes_.grain().count > 0;
  page["about"].push_back({{"title", "What this page leaves out"}, {"lines", omissions()}});
  if (dropped_rows_) {
    page["banners"].push_back(
        {{"mood", "doubtful"},
         {"title", fmt::format("The timeline has only {} rows.", format_count(kMostRows))},
         {"text", "Choose others with --machine or --cpu."}});
  }
}

}  // namespace tsync
