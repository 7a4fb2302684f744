#include <algorithm>

#include "common/base/confine.h"
#include "host/analysis/analysis.h"
#include "host/api/public_samples.h"
#include "host/api/trace_data.h"
#include "host/timeline/vcpu_threads.h"

namespace tsync::api {
namespace {

const Recording& made_ready(const Recording& recording) {
  recording.require_one_timeline();
  infer_vcpu_threads(recording);
  return recording;
}

}  // namespace

Trace::Data::Data(const std::vector<std::string>& paths)
    : recording(open_inputs(paths), 0, FormatParsing::kInChild), texts(made_ready(recording)) {}

std::unique_ptr<Timeline> Trace::Data::start(const Selection& asked) {
  tsync::Selection selection{asked.from, asked.to, asked.machines, asked.cpus, asked.tasks, asked.events};
  std::sort(selection.cpus.begin(), selection.cpus.end());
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
    const TraceHeader& header = machine->header();
    all.push_back({machine->name, machine->is_host, header.cpu_count, header.layout.long_size, header.clock,
                   machine->is_host ? "" : machine->sync_method(), machine->vcpu_threads});
  }
  return all;
}

bool Trace::in_nanoseconds() const { return data_->recording.in_nanoseconds(); }

TimeShift Trace::ShiftOf(std::string_view machine) const {
  const auto& all = data_->recording.machines();
  const auto found = std::find_if(all.begin(), all.end(), [&](auto& each) { return each->name == machine; });
  if (found == all.end()) fail<Error>("the trace has no machine called '{}'; machines() lists them", machine);
  const tsync::TimeShift& shift = (*found)->header().time_shift;
  std::vector<std::vector<SyncSample>> vcpus(shift.vcpu_count());
  for (std::size_t vcpu = 0; vcpu < vcpus.size(); ++vcpu) vcpus[vcpu] = public_samples(shift, vcpu);
  return {vcpus, shift.flags()};
}

std::vector<std::string> Trace::Shortfalls() const { return data_->recording.shortfalls(); }

// In a child, since analyses use the print formats too.
std::string Trace::Analyze(const std::string& kind, const Selection& selection, std::size_t top) const {
  if (!selection.machines.empty() || !selection.cpus.empty() || !selection.events.empty() ||
      (!selection.tasks.empty() && kind != "wakeups"))
    throw Error("an analysis can be limited only in time and, for wakeups, to tasks");
  if (top == 0) throw Error("top must be at least 1");
  return publicly([&] {
    std::vector<InputFile> files;
    Question question;
    for (const auto& machine : data_->recording.machines())
      question.descriptors.push_back(
          files.emplace_back(InputFile{machine->file().file().duplicate()}).file.descriptor());
    const auto work = [&] {
      const Recording recording(std::move(files));
      return analyze_to_json(kind, recording, {selection.from, selection.to}, {top, selection.tasks});
    };
    return ask_confined(work, question);
  });
}

}  // namespace tsync::api
