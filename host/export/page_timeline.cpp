#include "host/export/page_timeline.h"

#include "common/base/grow.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/phrases.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

constexpr std::size_t kMostRows = 1024;
constexpr std::size_t kMostLabelBytes = 2 << 20;
constexpr std::size_t kMostLosses = 20'000;
constexpr std::uint32_t kUnlabelled = 0;

}  // namespace

PageTimeline::PageTimeline(const Model& model, const Selection& selection, const std::vector<TimeSpan>& windows)
    : model_(model), selection_(selection), lanes_(model.span(), windows) {
  labels_.push_back({"(name left out)", "task"});
}

std::size_t PageTimeline::add_row(const std::string& name, const Machine* machine) {
  dropped_rows_ = dropped_rows_ || rows_.size() == kMostRows;
  if (dropped_rows_) return kNoRow;
  rows_.push_back({name, machine, model_.span().first});
  return rows_.size() - 1;
}

std::size_t PageTimeline::row_of(const Machine& machine, CpuId cpu) {
  auto& row = grown_to(grown_to(cpu_rows_, machine.index), cpu);
  if (!row) {
    const std::string name = fmt::format(
        fmt::runtime(machine.as_guest() == nullptr ? "{} CPU {}" : "{} vCPU {} tasks"), machine.name, raw(cpu));
    row = selection_.selects({.file = machine.files[0], .cpu = cpu}) ? add_row(name, &machine) : kNoRow;
  }
  return *row;
}

template <class Describe>
std::uint32_t PageTimeline::label(std::size_t table, std::uint64_t key, const char* kind, Describe describe) {
  auto& numbers = grown_to(label_numbers_, table);
  if (const auto found = numbers.find(key); found != numbers.end()) return found->second;
  if (label_bytes_ > kMostLabelBytes) return kUnlabelled;
  labels_.push_back({describe(), kind});
  label_bytes_ += json_text(labels_.back()).size();
  return numbers[key] = static_cast<std::uint32_t>(labels_.size() - 1);
}

void PageTimeline::on_span(const Vcpu& vcpu, const StateSpan& span) {
  auto& row = grown_to(vcpu_rows_, vcpu.id);
  if (!row) {
    const bool selected = selection_.cpus.empty() || contains(selection_.cpus, raw(vcpu.number));
    row = selected ? add_row(vcpu.name() + " state", nullptr) : kNoRow;
  }
  if (*row == kNoRow) return;
  const std::uint32_t number = label(0, description_key(span), kStateKeys[static_cast<std::size_t>(span.state)],
                                     [&] { return describe_span(model_, span); });
  lanes_.add(*row, span.time, number, is_runnable(span.state));
}

void PageTimeline::close_task(std::size_t index, HostTime time) {
  Row& row = rows_[index];
  const bool is_vcpu = model_.tasks()[row.task].owner.vcpu || row.task == TaskId::kHiddenVm;
  const char* kind = row.task == TaskId::kIdle      ? "idle"
                     : row.task == TaskId::kUnknown ? "unknown"
                     : is_vcpu                      ? "guest"
                                                    : "task";
  const std::uint32_t number =
      label(1, raw(row.task), kind, [&] { return name_of(TaskRef::to(model_, row.task)); });
  lanes_.add(index, {std::exchange(row.since, time), time}, number, false);
}

void PageTimeline::on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) {
  const std::size_t row = row_of(machine, cpu);
  if (row == kNoRow) return;
  close_task(row, time);
  rows_[row].task = task;
}

void PageTimeline::on_event(const Event& event, const Meaning& meaning) {
  if (meaning.role != Role::kMissed || event.ts < model_.span().first) return;
  const std::size_t row = row_of(event.machine(), event.cpu());
  if (row != kNoRow && ++losses_ <= kMostLosses)
    rows_[row].losses.push_back((event.ts - model_.span().first).count);
}

void PageTimeline::fill_lane(std::size_t row, const Vcpu* vcpu, Json& lanes) const {
  if (row == kNoRow) return;
  lanes.push_back({{"name", rows_[row].name},
                   {"vcpu", vcpu != nullptr ? Json(raw(vcpu->id)) : Json()},
                   {"isState", rows_[row].machine == nullptr},
                   {"losses", rows_[row].losses},
                   {"spans", lanes_.spans_of(row)}});
}

void PageTimeline::fill(Json& page) {
  std::vector<HostTime> ends;
  for (const Machine* machine : model_.recording().machines())
    ends.push_back(span_of(*machine->files.back()).last);
  for (std::size_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row].machine != nullptr)
      close_task(row, std::max(ends[rows_[row].machine->index], rows_[row].since));
  }
  Json lanes = Json::array();
  for (std::size_t i = 0; i < vcpu_rows_.size(); ++i) {
    const Vcpu& vcpu = model_.vcpu(static_cast<VcpuId>(i));
    if (vcpu.shown && vcpu.vm->guest != nullptr)
      fill_lane(grown_to(grown_to(cpu_rows_, vcpu.vm->guest->index), vcpu.number).value_or(kNoRow), &vcpu,
                lanes);
    fill_lane(vcpu_rows_[i].value_or(kNoRow), &vcpu, lanes);
  }
  for (const auto& row : grown_to(cpu_rows_, 0)) fill_lane(row.value_or(kNoRow), nullptr, lanes);
  page["lanes"] = std::move(lanes);
  page["labels"] = std::move(labels_);

  Json& omitted = page["omitted"];
  if (lanes_.grain().count > 0) {
    omitted.push_back(
        fmt::format("Spans shorter than {} are merged, except around the worst cases. For all of "
                    "them, export a shorter range with --from and --to.",
                    describe_length(lanes_.grain(), model_.unit())));
  }
  if (dropped_rows_)
    omitted.push_back(fmt::format("Rows past {} are left out; choose with --machine or --cpu.", kMostRows));
  if (label_bytes_ > kMostLabelBytes) omitted.push_back("There are too many tasks to name them all.");
  if (losses_ > kMostLosses)
    omitted.push_back(format_count(losses_ - kMostLosses) + " later losses are not marked.");
}

}  // namespace tsync
