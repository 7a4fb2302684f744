#include "host/timeline/machine_file.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/tracedat/page_reader.h"

namespace tsync {
namespace {

Timebase own_timebase(Clock clock) {
  const std::int64_t tick = traits_of(clock).tick_ns;
  return {.clock = clock, .scale = {.multiplier = tick > 1 ? static_cast<std::uint64_t>(tick) : 0}};
}

}  // namespace

MachineFile::MachineFile(File file, FormatParsing parsing)
    : trace_(std::move(file)),
      symbols_([this] {
        try {
          return trace_.read_symbols();
        } catch (const Error& error) {
          note_damage(
              fmt::format("its kernel symbols are unreadable, so addresses stay numbers: {}", error.what()));
          return std::string();
        }
      }),
      catalog_(header(), symbols_, path(), parsing) {
  constexpr std::size_t kLongestName = 64;
  for (const std::string_view line : split(header().task_names, "\n")) {
    const auto space = line.find(' ');
    const auto pid = parse_integer<std::int32_t>(line.substr(0, space));
    if (pid && space != std::string_view::npos) task_names_[Pid{*pid}] = line.substr(space + 1, kLongestName);
  }
  task_names_[Pid::kIdle] = "<idle>";

  const auto& buffers = trace_.buffers();
  const auto first =
      std::find_if(buffers.begin(), buffers.end(), [](auto& buffer) { return !buffer.cpus.empty(); });
  timebase_ = own_timebase(clock_named(first != buffers.end() ? first->clock : header().clock));
  if (header().scale) timebase_.scale = header().scale;
  if (header().time_shift.vcpu_count() > 0) timebase_.shift = &header().time_shift;
  timebase_.offset_ns =
      (HostDuration{header().offset_ns} + HostDuration{header().date_us.value_or(0)} * 1000).count;
  for (const TraceBuffer& buffer : buffers) {
    const Clock clock = clock_named(buffer.clock);
    if (!buffer.cpus.empty() && kernel_clock(clock) != kernel_clock(timebase_.clock))
      other_timebases_[&buffer] = own_timebase(clock);
  }

  for (const std::string& inherited : annex().damage) note_damage(inherited);
  if (trace_.seal_broken())
    note_damage("its options fail their checksum, so its times and CPUs cannot be trusted");
}

const Annex& MachineFile::annex() const {
  static const Annex none;
  return header().annex ? *header().annex : none;
}

void MachineFile::join(const Machine& owner, std::size_t place) {
  machine_ = &owner;
  index_ = place;
}

void MachineFile::give_rate(const TickScale& scale) {
  if (!timebase_.scale) timebase_.scale = scale;
}

const Timebase& MachineFile::timebase_of(const TraceBuffer& buffer) const {
  const auto found = other_timebases_.find(&buffer);
  return found == other_timebases_.end() ? timebase_ : found->second;
}

std::string_view MachineFile::task_name(Pid pid) const {
  const auto found = task_names_.find(pid);
  return found == task_names_.end() ? kNameless : found->second;
}

std::string MachineFile::host_name() const {
  const auto words = split(header().uname, " ");
  return words.size() > 1 && words[1] != "(none)" ? std::string(words[1]) : "";
}

std::string MachineFile::sync_method() const {
  if (!has_sync()) return "none";
  if (header().annex && has_bounds()) return annex().sync_method;
  // trace-cmd interpolates between its probes, and not between KVM's offsets.
  return (header().time_shift.flags() & TimeShift::kInterpolate) != 0 ? "ptp" : "kvm";
}

bool MachineFile::recorded(std::string_view event) const {
  const auto id = catalog_.id_of(event);
  if (!id || !annex().spec.events.empty()) return id.has_value();
  std::call_once(sampled_, [this] {
    // A recording repeats itself, so that an event missing from so much of it is taken for absent.
    constexpr std::size_t kSampleBytes = 32 << 20;
    ids_seen_.resize(1 << 16);
    for (const TraceBuffer& buffer : trace_.buffers()) {
      for (const CpuExtent& extent : buffer.cpus) {
        PageReader reader(trace_, buffer, extent);
        std::size_t bytes = 0;
        for (std::string pages; bytes < kSampleBytes / buffer.cpus.size() && reader.append_to(pages);
             pages.clear()) {
          bytes += pages.size();
          for_each_record(pages, buffer.layout, [&](const RawRecord& record) {
            ids_seen_[load<std::uint16_t>(record.payload.data(), buffer.layout.big_endian)] = true;
          });
        }
      }
    }
  });
  return ids_seen_[*id];
}

bool MachineFile::filters(std::string_view system, std::string_view event) const {
  bool filtered = false;
  for (const EventChoice& choice : annex().spec.events) {
    if (choice.selects(std::string(system), std::string(event))) filtered = !choice.filter.empty();
  }
  return filtered || !annex().spec.pids.empty();
}

bool MachineFile::masks_cpus() const {
  const auto& cpus = annex().spec.cpus;
  for (std::uint32_t cpu = 0; !cpus.empty() && cpu < header().cpu_count; ++cpu) {
    if (!std::binary_search(cpus.begin(), cpus.end(), cpu)) return true;
  }
  return false;
}

std::vector<std::string> MachineFile::damage() const {
  const std::lock_guard lock(mutex_);
  return damage_;
}

void MachineFile::note_damage(const std::string& what) const {
  constexpr std::size_t kMostNotes = 16;
  const std::lock_guard lock(mutex_);
  if (damage_.size() < kMostNotes && !contains(damage_, what)) damage_.push_back(what);
}

PageTally MachineFile::tally_of(const TraceBuffer& buffer, const CpuExtent& extent) const {
  std::unique_lock lock(mutex_);
  if (const auto found = tallies_.find(&extent); found != tallies_.end()) return found->second;
  lock.unlock();
  PageTally tally;
  PageReader reader(trace_, buffer, extent);
  for (std::string pages; reader.append_to(pages); pages.clear()) tally.add(pages, buffer.layout);
  note_tally(extent, tally);
  return tally;
}

void MachineFile::note_tally(const CpuExtent& extent, const PageTally& tally) const {
  const std::lock_guard lock(mutex_);
  tallies_[&extent] = tally;
}

}  // namespace tsync
