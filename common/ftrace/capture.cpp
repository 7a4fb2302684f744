#include "common/ftrace/capture.h"

#include <poll.h>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/ftrace/buffer_size.h"

namespace tsync {
namespace {

std::optional<TaskNames::SwitchFormat> switch_format(const Instance& instance, const EnabledEvents& events) {
  const std::string event = "sched/sched_switch";
  const auto id =
      events.contains(event) && events.at(event)->filter.empty() ? instance.id_of(event) : std::nullopt;
  if (!id) return std::nullopt;
  const std::string format = instance.read("events/" + event + "/format");
  const auto at = [&](const char* field) { return field_attribute(format, field, "offset:"); };
  const TaskNames::SwitchFormat found{
      *id, {at(" prev_pid;"), at(" next_pid;")}, {at(" prev_comm[16];"), at(" next_comm[16];")}};
  return found.name_at[0] != 0 && found.name_at[1] != 0 ? std::optional(found) : std::nullopt;
}

bool prints_a_function(std::string_view format) {
  constexpr std::array kConversions = {"%ps", "%pS", "%pf", "%pF", "%pB"};
  return std::any_of(kConversions.begin(), kConversions.end(),
                     [&](const char* each) { return format.find(each) != std::string_view::npos; });
}

}  // namespace

Capture::Capture(TraceSpec spec, const std::string& clock, CaptureSink sink, SymbolNeed symbols,
                 const std::vector<Kprobe>& probes)
    : spec_(std::move(spec)),
      sink_(std::move(sink)),
      probes_(probes),
      instance_(clock, spec_.markers ? Instance::Markers::kEvenFromTop : Instance::Markers::kIfCopied),
      // To remove a probe empties every buffer in which it was enabled, and the top one is not ours to empty.
      events_(apply(spec_, instance_, instance_.is_top() ? std::vector<std::string>() : probes_.events())),
      tripwires_(spec_, events_, instance_),
      ring_(instance_),
      task_names_(switch_format(instance_, events_), sink_.metadata),
      cpus_(ring_.cpu_count()),
      flowing_(!spec_.hold) {
  for (const auto cpu : spec_.buffer_kb != 0 ? resize_buffers(instance_, spec_.buffer_kb) : CpuList{})
    sink_.metadata({Metadata::Type::kNote,
                    {},
                    fmt::format("-b was not applied to CPU {}, which a real-time task never leaves", cpu)});
  instance_.try_write("buffer_percent", "20");  // read-only on some kernels
  describe(symbols);
  start_threads();
}

Capture::~Capture() { join(); }

void Capture::describe(SymbolNeed symbols) {
  if (instance_.is_top() || instance_.read("options/copy_trace_marker").starts_with('1'))
    symbols = std::max(symbols, SymbolNeed::kMarkers);
  if (spec_.kernel_stacks || !spec_.tracer.empty()) symbols = SymbolNeed::kAll;
  describe_kernel(instance_, events_, [&](Metadata piece) {
    if (piece.type == Metadata::Type::kFormat && piece.name != "ftrace" && prints_a_function(piece.text))
      symbols = std::max(symbols, SymbolNeed::kLasting);
    sink_.metadata(std::move(piece));
  });
  describe_symbols(symbols, sink_.metadata);
  task_names_.report(running_task_names());
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);
}

void Capture::start_threads() {
  // Neighbours tend to be busy together, so each reader takes its CPUs from all over.
  const CpuList all = possible_cpus();
  std::vector<CpuList> shares((all.size() + PageFlow::kCpusEach - 1) / PageFlow::kCpusEach);
  for (std::size_t i = 0; i < all.size(); ++i) shares[i % shares.size()].push_back(all[i]);
  for (CpuList& share : shares)
    flows_.emplace_back(ring_, std::move(share), flowing_, std::bind_front(&Capture::take, this),
                        [this] { note_failure(); });
  housekeeper_ = std::thread([this] {
    try {
      avoid_isolated_cpus();
      keep_house();
    } catch (const std::exception&) {
      note_failure();
    }
  });
}

// From a handler.
void Capture::note_failure() {
  try {
    throw;
  } catch (const std::exception& error) {
    const std::lock_guard lock(sharing_);
    if (!std::exchange(failure_, std::current_exception()))
      sink_.failed(fmt::format("the trace can no longer be read: {}", error.what()));
  }
}

std::vector<std::string> Capture::defaults_among(const std::vector<std::string>& names) const {
  std::vector<std::string> found;
  for (const auto& [event, choice] : events_) {
    if (contains(names, choice->pattern) && choice->optional) found.push_back(event);
  }
  return found;
}

void Capture::filter_defaults(const std::vector<std::string>& names, const std::string& filter) const {
  for (const std::string& event : defaults_among(names)) {
    if (events_.at(event)->filter.empty()) instance_.write("events/" + event + "/filter", filter);
  }
}

void Capture::sieve_defaults(const std::vector<std::string>& names, std::vector<std::int32_t> threads) {
  const auto id_of = [this](const std::string& event) {
    const auto [known, fresh] = ids_.try_emplace(event);
    if (fresh)
      known->second = static_cast<std::uint16_t>(
          field_attribute(instance_.read("events/" + event + "/format"), "name:", "ID: "));
    return known->second;
  };
  std::sort(threads.begin(), threads.end());
  Sieve sieve{.stacks = {id_of("ftrace/kernel_stack"), id_of("ftrace/user_stack")},
              .threads = std::move(threads)};
  for (const std::string& event : defaults_among(names)) sieve.events.push_back(id_of(event));
  const std::lock_guard lock(sharing_);
  sieve_ = sieve.events.empty() ? nullptr : std::make_shared<Sieve>(std::move(sieve));
}

std::uint64_t Capture::events_written() const {
  std::uint64_t count = 0;
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu) {
    const std::string statistics = instance_.read(fmt::format("per_cpu/cpu{}/stats", cpu));
    for (const std::string_view line : split(statistics, "\n")) {
      if (line.starts_with("entries:") || line.starts_with("overrun:") || line.starts_with("read events:"))
        count += parse_integer<std::uint64_t>(trim(line.substr(line.find(':') + 1))).value_or(0);
    }
  }
  return count;
}

void Capture::start() {
  instance_.set_tracing(true);
  tracing_ = true;
}

void Capture::join() {
  {
    const std::lock_guard lock(chores_);
    ending_ = true;
  }
  ended_.notify_all();
  if (housekeeper_.joinable()) housekeeper_.join();
  for (PageFlow& flow : flows_) flow.end();
}

void Capture::release() {
  flowing_ = true;
  for (PageFlow& flow : flows_) flow.set_flowing(true);
}

// Twice the ring holds all that was written before now, even if a flood keeps ahead of us.
void Capture::drain() {
  constexpr std::uint64_t kKernelDefaultKb = 1408;
  for (PageFlow& flow : flows_) flow.drain(2 * std::max(spec_.buffer_kb, kKernelDefaultKb) * 1024);
}

void Capture::hold() {
  const std::lock_guard lock(chores_);
  do_chores();
  flowing_ = false;
  for (PageFlow& flow : flows_) flow.set_flowing(false);
  drain();
  look_for_triggers();
  describe_ending();
}

void Capture::stop() {
  tracing_ = false;
  instance_.set_tracing(false);
  join();
  instance_.set_tracing(false);  // the housekeeper may have taken the first for another's doing
  if (failure_) std::rethrow_exception(failure_);
  if (spec_.hold) return;
  for (PageFlow& flow : flows_) flow.drain_to_the_end();
  describe_ending();
}

void Capture::report_recent_names() {
  task_names_.report(read_file(require_tracefs() + "/saved_cmdlines").value_or(""));
}

void Capture::describe_ending() {
  report_recent_names();
  offline_.look();
  offline_.report(sink_.metadata);
  describe_cpu_stats(instance_, sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);
}

void Capture::take(std::uint32_t cpu, std::span<char> pages, TaskNames::Memory& names) {
  if (cpus_[cpu].gap_before.exchange(false)) mark_loss(pages.data(), layout());
  std::unique_lock lock(sharing_);
  const auto sieve = sieve_;
  lock.unlock();
  const std::string_view kept(pages.data(),
                              sieve ? sieve->apply(pages, layout(), cpus_[cpu].dropped_last) : pages.size());
  task_names_.learn_from(kept, layout(), names);
  if (!kept.empty()) sink_.pages(cpu, kept);
}

// As cyclictest --breaktrace does to the top buffer.
bool Capture::switched_off_by_another() const {
  return spec_.markers && tracing_ && instance_.read("tracing_on").starts_with('0') && tracing_;
}

void Capture::look_for_triggers() {
  if (!spec_.hold || !tracing_ || triggered_) return;
  const auto cause = switched_off_by_another() ? "a program that switched tracing off" : tripwires_.fired();
  triggered_ = cause.has_value();
  if (cause) sink_.triggered(*cause);
}

// It waits for the kernel, so it comes only once the buffers are safe.
void Capture::rearm() {
  if (switched_off_by_another()) {
    drain();
    for (CpuState& cpu : cpus_) cpu.gap_before = true;
    instance_.set_tracing(true);
  }
  if (std::exchange(triggered_, false)) tripwires_.rearm();
}

void Capture::do_chores() {
  look_for_triggers();
  rearm();
  if (!tracing_) return;
  if (task_names_.met_a_stranger()) report_recent_names();
  offline_.look();
  offline_.report(sink_.metadata);
}

void Capture::keep_house() {
  constexpr std::int64_t kTripwireInterval = 100 * kNsPerMs;
  std::unique_lock lock(chores_);
  const auto pause =
      std::chrono::nanoseconds(tripwires_.empty() ? PageFlow::kFlushInterval : kTripwireInterval);
  for (std::int64_t due = 0; !ended_.wait_for(lock, pause, [this] { return ending_; });) {
    if (!flowing_) look_for_triggers();
    if (steady_ns() < due) continue;
    due = steady_ns() + PageFlow::kFlushInterval - kNsPerMs;
    if (flowing_) {
      do_chores();
      continue;
    }
    if (tracing_ && !task_names_.has_switches()) report_recent_names();  // before the kernel forgets them
    offline_.look();
  }
}

}  // namespace tsync
