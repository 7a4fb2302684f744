#include <algorithm>

#include "common/base/confine.h"
#include "host/api/public_samples.h"
#include "host/api/trace_data.h"
#include "host/render/registry.h"
#include "host/timeline/hosted_vms.h"
#include "host/timeline/time_input.h"

namespace tsync::api {
namespace {

const Recording& made_ready(const Recording& recording) {
  recording.require_one_timeline();

  return recording;
}

tsync::Selection selection_from(const Selection& asked) {
  tsync::Selection selection{
      {{asked.from}, {asked.to}}, asked.machines, asked.cpus, asked.tasks, asked.events, true};
  std::sort(selection.cpus.begin(), selection.cpus.end());
  return selection;
}

}  // namespace

Trace::Data::Data(const std::vector<std::string>& paths)
    : recording(open_inputs(paths), {.parsing = FormatParsing::kInChild}), texts(made_ready(recording)) {}

std::unique_ptr<Timeline> Trace::Data::start(const Selection& asked) {
  const tsync::Selection selection = selection_from(asked);
  const std::lock_guard lock(mutex_);
  selection.validate(recording);
  return std::make_unique<Timeline>(recording, selection);
}

bool Trace::Data::next(Timeline& timeline, Batch& batch) {
  const std::lock_guard lock(mutex_);
  return timeline.next(batch);
}

const FieldValues& Trace::Data::values_of(const tsync::Event& event) {
  const std::lock_guard lock(mutex_);
  return values_.try_emplace(event.format, event).first->second;
}

Trace::Trace(const std::vector<std::string>& paths)
    : data_(publicly([&] { return std::make_shared<Data>(paths); })) {}

std::vector<Machine> Trace::machines() const {
  std::vector<Machine> all;
  for (const auto& machine : data_->recording.machines()) {
    const TraceHeader& header = machine->files[0]->header();
    const Guest* guest = machine->as_guest();
    all.push_back({machine->name, guest == nullptr, machine->cpu_count(), header.layout.long_size, header.clock,
                   guest == nullptr ? "" : guest->files[0]->sync_method(),
                   as_numbers(guest == nullptr ? ThreadSet() : guest->parts.back().threads)});
  }
  return all;
}

bool Trace::in_nanoseconds() const { return data_->recording.unit().is_nanosecond(); }

std::pair<std::int64_t, std::int64_t> Trace::TimeOf(const std::string& text,
                                                    const std::vector<std::string>& machines) const {
  const TimeSpan time = publicly([&] { return parse_time(text, data_->recording, machines); });
  return {time.first.count, time.last.count};
}

std::pair<std::int64_t, std::int64_t> Trace::Span() const {
  const TimeSpan span = publicly([&] { return span_of(data_->recording); });
  return {span.first.count, span.last.count};
}

TimeShift Trace::ShiftOf(std::string_view machine) const {
  const auto& all = data_->recording.machines();
  const auto found = std::find_if(all.begin(), all.end(), [&](auto& each) { return each->name == machine; });
  if (found == all.end()) fail<Error>("the trace has no machine called '{}'; machines() lists them", machine);
  const tsync::TimeShift& shift = (*found)->files[0]->header().time_shift;
  std::vector<std::vector<SyncSample>> vcpus(shift.vcpu_count());
  for (std::size_t vcpu = 0; vcpu < vcpus.size(); ++vcpu) vcpus[vcpu] = public_samples(shift, vcpu);
  return {vcpus, shift.flags()};
}

std::vector<std::string> Trace::Shortfalls() const {
  std::vector<std::string> all = data_->recording.shortfalls();
  all.insert(all.end(), data_->recording.notes().begin(), data_->recording.notes().end());
  return all;
}

std::string Trace::Analyze(const std::string& kind, const Selection& selection, std::size_t top) const {
  return Analyze(kind, selection, top, {});
}

namespace {

// In a child, since analyses use the print formats too.
std::string analyze_in_child(const Recording& opened, const std::string& kind, const Selection& selection,
                             AnalysisOptions options, const std::string& at,
                             const std::function<void()>& meanwhile) {
  if (!selection.cpus.empty() || !selection.events.empty())
    throw Error("an analysis takes every CPU and every event");
  if (options.top == 0) throw Error("top must be at least 1");
  return publicly([&] {
    std::vector<InputFile> files;
    Question question{.meanwhile = meanwhile};
    for (const auto& file : opened.files())
      question.descriptors.push_back(
          files.emplace_back(InputFile{file->trace().file().duplicate()}).file.descriptor());
    const auto work = [&] {
      const Recording recording(std::move(files));
      tsync::Selection asked = selection_from(selection);
      asked.veiled = true;
      asked.validate(recording);
      if (!at.empty())
        options.moment =
            moment_around(at, recording, options.guest.empty() ? asked.machines : std::vector{options.guest});
      return analyze(analysis_named(kind), recording, asked, options).json;
    };
    return ask_confined(work, question);
  });
}

}  // namespace

std::string Trace::Analyze(const std::string& kind, const Selection& selection, std::size_t top,
                           const std::function<void()>& meanwhile) const {
  return analyze_in_child(data_->recording, kind, selection, {top, selection.tasks}, {}, meanwhile);
}

std::string Trace::Why(const Selection& selection, const std::string& guest, const std::string& at,
                       std::size_t top, const std::function<void()>& meanwhile) const {
  return analyze_in_child(data_->recording, "why", selection, {top, selection.tasks, guest}, at, meanwhile);
}

}  // namespace tsync::api
