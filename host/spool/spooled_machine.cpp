#include "host/spool/spooled_machine.h"

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/clock/arithmetic.h"
#include "common/tracedat/compression.h"

namespace tsync {
namespace {

constexpr std::size_t kMostHeldOut = 1024;
constexpr std::size_t kMostOwnNotes = 8;
constexpr std::size_t kLongestNote = 512;
constexpr std::size_t kMostFormats = 16384;
constexpr std::size_t kLongestName = 128;

}  // namespace

SpooledMachine::SpooledMachine(File journal) : journal_(std::move(journal)), journal_size_(journal_.size()) {
  for (std::uint64_t next = 0, offset = 0; auto entry = read_entry(next); offset = next) {
    if (auto* machine = std::get_if<MachineRecord>(&*entry)) take(std::move(*machine));
    if (auto* more = std::get_if<VcpuEvidence>(&*entry)) take(*more);
    if (auto* more = std::get_if<HostFacts>(&*entry)) take(*more);
    if (auto* piece = std::get_if<Metadata>(&*entry)) take(std::move(*piece));
    if (auto* more = std::get_if<Pages>(&*entry))
      index(more->cpu, ChunkSummary::of(more->data, record.layout),
            {offset, 0, static_cast<std::uint32_t>(more->data.size())});
    if (auto* head = std::get_if<ChunkHead>(&*entry); head != nullptr && !index_chunk(*head, next)) break;
  }
  check_packed_symbols();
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
    case Type::kPackedSymbols:
      header.packed_symbols += piece.text;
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

// They go into the file as they are, and a guest could send what no reader would then open.
void SpooledMachine::check_packed_symbols() {
  constexpr std::uint64_t kLargest = 128 << 20;
  if (header.packed_symbols.empty()) return;
  try {
    const std::uint64_t size = size_within_zstd(header.packed_symbols).value_or(0);
    if (size < 4 || size > kLargest) fail("their size is impossible");
    const auto plain = std::make_unique_for_overwrite<char[]>(size);
    decompress(Compression::kZstd, header.packed_symbols, plain.get(), size);
    if (load<std::uint32_t>(plain.get(), record.layout.big_endian) != size - 4) fail("their size is wrong");
  } catch (const Error& error) {
    header.packed_symbols.clear();
    notes_.insert(fmt::format("its kernel symbols were left out, as {}", error.what()));
  }
}

// False if its bytes are not all there.
bool SpooledMachine::index_chunk(const ChunkHead& head, std::uint64_t& offset) {
  const std::string bytes = journal_.read_at(offset, framing::kHeaderSize);
  if (bytes.size() < framing::kHeaderSize) return false;
  const framing::Header frame = framing::parse_header(bytes.data());
  const Piece piece{offset + bytes.size(), frame.length, head.plain_size};
  offset = piece.offset + piece.packed_size;
  if (frame.kind != ChunkHead::kKindOfBytes || frame.length == 0 || offset > journal_size_) return false;
  index(head.cpu, head.summary, piece);
  return true;
}

void SpooledMachine::index(std::uint32_t cpu, const ChunkSummary& summary, const Piece& piece) {
  if (cpu >= record.cpu_count || piece.plain_size == 0 || piece.plain_size > framing::kMaxPayload ||
      piece.plain_size % record.layout.size != 0)
    return;
  if (pages_[cpu].empty()) starts_lost[cpu] = summary.starts_lost;
  pages_[cpu].push_back(piece);
  tally.add(summary.tally);
  if (summary.tally.events == 0) return;
  ranges[cpu].add({summary.least_stamp});
  ranges[cpu].add({summary.greatest_stamp});
}

std::string SpooledMachine::pages_at(const Piece& piece) const {
  if (piece.packed_size > 0) {
    try {
      return chunk_at(piece).unpack();
    } catch (const Error&) {  // as when the host lost power
      return make_page({}, kUncountedLoss, 1, record.layout);
    }
  }
  std::uint64_t offset = piece.offset;
  auto entry = read_entry(offset);
  if (!entry || !std::holds_alternative<Pages>(*entry)) fail("{} changed while it was read", journal_.name());
  return std::move(std::get<Pages>(*entry).data);
}

PageSource SpooledMachine::pages(std::uint32_t cpu) const {
  return [this, &pieces = pages_[cpu], next = std::size_t{0}]() mutable {
    return next < pieces.size() ? pages_at(pieces[next++]) : std::string();
  };
}

ChunkSource SpooledMachine::chunks(std::uint32_t cpu, std::size_t chunk_bytes) const {
  const auto next = std::make_shared<std::size_t>(0);
  const auto& pieces = pages_[cpu];
  // Small ones are joined, unless there is none beside them to join.
  const auto is_ready = [&pieces, chunk_bytes](std::size_t at) {
    const auto is_small = [&](std::size_t i) {
      return i < pieces.size() && pieces[i].plain_size < chunk_bytes / 4;
    };
    return pieces[at].packed_size > 0 && pieces[at].plain_size <= chunk_bytes &&
           !(is_small(at) && (is_small(at + 1) || is_small(at - 1)));
  };
  const PageSource others = [=, this, &pieces] {
    return *next < pieces.size() && !is_ready(*next) ? pages_at(pieces[(*next)++]) : std::string();
  };
  return [=, this, &pieces, repacked = ChunkSource()]() mutable -> std::optional<Chunk> {
    for (;; repacked = packed(others, record.layout, chunk_bytes)) {
      if (auto chunk = repacked ? repacked() : std::nullopt) return chunk;
      repacked = nullptr;
      if (*next == pieces.size()) return std::nullopt;
      if (is_ready(*next)) return chunk_at(pieces[(*next)++]);
    }
  };
}

}  // namespace tsync
