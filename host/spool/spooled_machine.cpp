#include "host/spool/spooled_machine.h"

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/clock/arithmetic.h"

namespace tsync {
namespace {

constexpr std::size_t kMostHeldOut = 1024;
constexpr std::size_t kMostOwnNotes = 8;
constexpr std::size_t kLongestNote = 512;
constexpr std::size_t kMostFormats = 16384;
constexpr std::size_t kLongestName = 128;

}  // namespace

SpooledMachine::SpooledMachine(File journal) : journal_(std::move(journal)) {
  for (std::uint64_t next = 0, offset = 0; auto entry = read_entry(next); offset = next) {
    if (auto* machine = std::get_if<MachineRecord>(&*entry)) take(std::move(*machine));
    if (auto* more = std::get_if<VcpuEvidence>(&*entry)) take(*more);
    if (auto* more = std::get_if<HostFacts>(&*entry)) take(*more);
    if (auto* piece = std::get_if<Metadata>(&*entry)) take(std::move(*piece));
    if (auto* more = std::get_if<Pages>(&*entry)) index(*more, offset);
  }
  if (record.clock.empty())
    fail("{} ends before the recording began, so there is nothing to keep", journal_.name());
  if (!record.closed) {
    if (record.annex.incomplete.empty()) record.annex.incomplete = "the recording was cut off";
    for (EvidenceLog& log : evidence) {  // nobody watched the clock after its last probe
      HostStamp last;
      for (const Bracket& bracket : log.evidence().brackets) last = std::max(last, bracket.latest);
      log.add(StepWindow{last + HostTickCount{model.granularity + 1}, {kMaxStamp}});
    }
  }
  record.annex.processes = std::move(facts_.processes);
  record.annex.samples = std::move(facts_.samples);

  record.annex.notes.insert(record.annex.notes.end(), notes_.begin(), notes_.end());
  for (const auto cpu : offline_cpus_)
    record.annex.notes.push_back(fmt::format("CPU {} was offline for part of the recording", cpu));
  for (const auto& [pid, name] : task_names_) header.task_names += fmt::format("{} {}\n", pid, name);
  for (auto& [pid, maps] : process_maps_) header.process_maps.push_back(std::move(maps));
  header.layout = record.layout;
  // A guest's own text could be missing or false, and no reader would then open the recording.
  if (record.annex.is_guest) header.header_page = record.layout.header_page();
  header.cpu_count = record.cpu_count;
  header.clock = record.clock;
  header.uname = record.uname;
  header.writer = fmt::format("tsync {}", kRelease);
  header.scale = record.scale;
}

std::optional<JournalEntry> SpooledMachine::read_entry(std::uint64_t& offset) const {
  const std::string head = journal_.read_at(offset, framing::kHeaderSize);
  if (head.size() < framing::kHeaderSize) return std::nullopt;
  const framing::Header frame = framing::parse_header(head.data());
  const std::string payload = journal_.read_at(offset + head.size(), frame.length);
  if (payload.size() < frame.length) return std::nullopt;
  offset += head.size() + payload.size();
  return framing::parse<JournalEntry>(frame.kind, payload);
}

void SpooledMachine::take(MachineRecord next) {
  const auto clock_model = ClockModel::of(clock_named(next.clock));
  // The name becomes part of a path, and `recover` may be given anyone's journal.
  const bool sound = next.cpu_count <= kMaxCpus && next.layout.valid() && clock_model &&
                     next.annex.name.find('/') == std::string::npos;
  if (!sound) fail("{} is damaged", journal_.name());
  record = std::move(next);
  record.vcpu_threads.resize(record.annex.is_guest ? record.cpu_count : 0);
  model = *clock_model;
  evidence.resize(record.cpu_count, EvidenceLog(model));
  held_out.resize(record.cpu_count);
  ranges.resize(record.cpu_count);
  starts_lost.resize(record.cpu_count);
  pages_.resize(record.cpu_count);
}

void SpooledMachine::take(const VcpuEvidence& more) {
  if (more.cpu >= record.cpu_count) return;
  evidence[more.cpu].add(more.evidence);
  auto& kept = held_out[more.cpu];
  std::copy_if(more.held_out.begin(), more.held_out.end(), std::back_inserter(kept),
               [](auto& b) { return b.plausible(); });
  if (kept.size() >= kMostHeldOut)
    std::erase_if(kept, [odd = true](const Bracket&) mutable { return odd = !odd; });
}

void SpooledMachine::take(const HostFacts& more) {
  facts_.processes.insert(facts_.processes.end(), more.processes.begin(), more.processes.end());
  facts_.samples.insert(facts_.samples.end(), more.samples.begin(), more.samples.end());
}

void SpooledMachine::take(Metadata piece) {
  using Type = Metadata::Type;
  switch (piece.type) {
    case Type::kHeaderPage:
      header.header_page = std::move(piece.text);
      break;
    case Type::kHeaderEvent:
      header.header_event = std::move(piece.text);
      break;
    case Type::kFormat:
      if (header.formats.size() < kMostFormats)
        header.formats.push_back({piece.name.substr(0, kLongestName), std::move(piece.text)});
      break;
    case Type::kSymbols:
      header.symbols += piece.text;
      break;
    case Type::kPrintk:
      header.printk += piece.text;
      break;
    case Type::kCpuStats:
      if (header.cpu_stats.size() < kMaxCpus) header.cpu_stats.push_back(std::move(piece.text));
      break;
    case Type::kProcessMaps:
      process_maps_[piece.name] = std::move(piece.text);
      break;
    case Type::kOfflineCpu:
      if (const auto cpu = parse_integer<std::uint32_t>(piece.name); cpu && *cpu < kMaxCpus)
        offline_cpus_.insert(*cpu);
      break;
    case Type::kNote:
      if (notes_.size() < kMostOwnNotes) notes_.insert(piece.text.substr(0, kLongestNote));
      break;
    case Type::kTaskNames:
      read_task_names(piece.text, task_names_);
      break;
  }
}

void SpooledMachine::index(const Pages& more, std::uint64_t offset) {
  const PageLayout& layout = record.layout;
  if (more.cpu >= record.cpu_count || more.data.empty() || more.data.size() % layout.size != 0) return;
  if (pages_[more.cpu].empty()) starts_lost[more.cpu] = PageCursor(more.data.data(), layout).lost() != 0;
  pages_[more.cpu].push_back(offset);
  tally.add(more.data, layout);
  GuestRange& range = ranges[more.cpu];
  for_each_record(more.data, layout, [&](const RawRecord& r) { range.add({r.stamp}); });
}

std::function<std::string()> SpooledMachine::pages(std::uint32_t cpu) const {
  return [this, cpu, next = std::size_t{0}]() mutable -> std::string {
    if (next == pages_[cpu].size()) return {};
    std::uint64_t offset = pages_[cpu][next++];
    auto entry = read_entry(offset);
    if (!entry || !std::holds_alternative<Pages>(*entry)) fail("{} changed while it was read", journal_.name());
    return std::move(std::get<Pages>(*entry).data);
  };
}

}  // namespace tsync
