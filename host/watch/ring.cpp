#include "host/watch/ring.h"

#include <set>

#include "common/base/grow.h"
#include "common/base/log.h"
#include "host/session/machines.h"
#include "host/spool/finish.h"
#include "host/spool/journal.h"

namespace tsync {
namespace {

// The records from that stamp on. Were a CPU's to start earlier than the others', its tasks would seem never
// to have left it.
std::string pages_from(std::int64_t stamp, std::string_view pages, const PageLayout& layout) {
  for (; pages.size() >= layout.size; pages.remove_prefix(layout.size)) {
    std::vector<RawRecord> kept;
    bool whole = true;
    for_each_record(pages.substr(0, layout.size), layout, [&](const RawRecord& record) {
      record.stamp < stamp ? void(whole = false) : kept.push_back(record);
    });
    // The kernel also hands out pages with no record.
    if (whole && (!kept.empty() || (PageCursor(pages.data(), layout).lost() != 0 &&
                                    load<std::int64_t>(pages.data(), layout.big_endian) >= stamp)))
      return std::string(pages);
    if (!kept.empty()) return make_page(kept, 0, kept[0].stamp, layout).append(pages.substr(layout.size));
  }
  return {};
}

}  // namespace

Ring::Ring(Kernel& kernel, std::uint64_t buffer_kb) : kernel_(kernel) {
  constexpr std::int64_t kEventsPerSwitch = 2;
  constexpr std::int64_t kLeastPart = 8;  // of a switch, lest one disturbed timing make events seem free
  const auto time_a_switch = [&] {
    const std::int64_t first = kernel.time_a_switch();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
    return std::min(first, kernel.time_a_switch());
  };
  config_.host = standing_spec();
  config_.host.buffer_kb = buffer_kb;
  config_.default_events = false;
  config_.no_agent = config_.flight.enabled = true;
  const std::int64_t untraced = time_a_switch();
  tracer_ = kernel.trace(
      config_, choice_,
      {[this](const Metadata& piece) { keep(piece); },
       [this](std::uint32_t cpu, std::string_view pages) { keep(cpu, pages); }, [](const std::string&) {},
       [this](const std::string& problem) {
         log::warn(problem);
         const std::lock_guard lock(mutex_);
         failed_ = true;
       }});
  tracer_->start();
  const std::int64_t traced = time_a_switch();
  event_cost_ns_ = std::max((traced - untraced) / kEventsPerSwitch, traced / kLeastPart);
}

bool Ring::worn_out() const {
  const std::lock_guard lock(mutex_);
  return failed_ || names_.size() > kMostTaskNames / 2;
}

void Ring::keep(const Metadata& piece) {
  const std::lock_guard lock(mutex_);
  if (piece.is_fixed()) description_.push_back(piece);
  if (piece.type == Metadata::Type::kTaskNames) read_task_names(piece.text, names_);
}

void Ring::keep(std::uint32_t cpu, std::string_view pages) {
  constexpr std::size_t kMostBytes = 256 << 20;
  const std::lock_guard lock(mutex_);
  auto& own = grown_to(pieces_, cpu);
  bytes_ += own.emplace_back(pages).size();
  while (bytes_ > kMostBytes && own.size() > 1) {
    bytes_ -= own.front().size();
    own.pop_front();
    mark_loss(own.front().data(), tracer_->layout());
  }
}

void Ring::begin() {
  const std::lock_guard lock(mutex_);
  ++begun_;
  tracer_->release();
}

Ring::Pieces Ring::take_pieces(std::int64_t keep_from) {
  tracer_->hold();
  const std::lock_guard lock(mutex_);
  Pieces all = pieces_;
  if (--begun_ > 0) {
    tracer_->release();
    keep_from -= 30 * kNsPerSecond;
  }
  for (auto& own : pieces_) {
    for (; !own.empty() && pages_from(keep_from, own.front(), tracer_->layout()).empty(); own.pop_front())
      bytes_ -= own.front().size();
  }
  return all;
}

std::size_t Ring::write(const std::function<Folder()>& make_folder, const Context& context) {
  constexpr std::int64_t kWantedByTheNext = 5 * kNsPerSecond;
  const Pieces pieces = take_pieces(stamp() - kWantedByTheNext);
  const Anchor end = tracer_->anchor();
  const auto stamp_at = [&](std::int64_t steady) { return end.trace - (end.monotonic_ns - steady); };

  MachineRecord record = host_record_for(config_, choice_);
  record.layout = tracer_->layout();
  record.closed = true;
  record.trigger_stamp = stamp_at(context.tripped);
  record.annex.trigger = context.trigger;
  record.annex.anchors = {end};
  record.annex.quotas = context.quotas;
  for (const Vm& vm : context.vms)
    record.annex.vms.push_back(
        {vm.name, vm.pid, vm.vcpu_threads, vm.helper_threads, "agents are asked only after a trip"});

  const Folder folder = make_folder();
  Workers disk(1);
  JournalWriter journal(disk, 8 << 20, JournalWriter::Packer::kCaller, Chunk::bytes_for(record.cpu_count));
  journal.append(record);
  journal.open([&] { return folder.create_file(journal_name(0)); }, JournalWriter::Use::kOnce);
  for (const ProcessInfo& process : context.processes) journal.append(HostFacts{{process}});
  for (const ThreadSample& sample : context.samples) journal.append(HostFacts{.samples = {sample}});

  std::size_t overwritten = 0;
  std::set<std::int32_t> tasks;
  for (std::uint32_t cpu = 0; cpu < pieces.size(); ++cpu) {
    bool has_begun = false;
    for (const std::string& piece : pieces[cpu]) {
      const std::string pages = has_begun ? piece : pages_from(stamp_at(context.from), piece, record.layout);
      if (pages.empty()) continue;
      if (!std::exchange(has_begun, true) && PageCursor(pages.data(), record.layout).lost() != 0) ++overwritten;
      for_each_record(pages, record.layout, [&](const RawRecord& each) {
        tasks.insert(load<std::int32_t>(each.payload.data() + 4, record.layout.big_endian));
      });
      journal.append_pages(cpu, pages, record.layout);
    }
  }
  {
    const std::lock_guard lock(mutex_);
    for (const Metadata& piece : description_) journal.append(piece);
    for (const std::int32_t task : tasks) {
      if (const auto name = names_.find(task); name != names_.end())
        journal.append(Metadata{Metadata::Type::kTaskNames, {}, fmt::format("{} {}\n", task, name->second)});
    }
  }
  journal.close();
  disk.run([] {}).wait();
  if (const std::string failure = journal.failure(); !failure.empty()) throw Error(failure);
  finish_recording(folder);
  return overwritten;
}

}  // namespace tsync
