#include "host/export/perfetto_machines.h"

#include <map>

#include "common/base/text.h"
#include "host/timeline/timeline.h"

namespace tsync::perfetto {
namespace {

constexpr std::uint32_t kBootTime = 6;

void add_clock(Writer& snapshot, HostTime time) {
  Writer clock(snapshot, 1);
  clock.add_uint32(1, kBootTime);
  clock.add_int64(2, time.count);
}

// Times are the host's already. Two equal readings of both clocks pin a guest's offset at 0.
void declare_clock(const MachineFile& file, HostTime time, TextBuffer& out) {
  enum : std::uint32_t { kPrimaryClock = 2, kSyncedClocks = 1, kClient = 2, kHost = 3 };
  Packet packet(out, origin_of(file));
  Writer message(packet.body(), file.index() == 0 ? kClockSnapshot : kRemoteClockSync);
  if (file.index() == 0) {
    add_clock(message, time);
    return message.add_uint32(kPrimaryClock, kBootTime);
  }
  for (int reading = 0; reading < 2; ++reading) {
    Writer synced(message, kSyncedClocks);
    for (const std::uint32_t side : {kClient, kHost}) {
      Writer snapshot(synced, side);
      add_clock(snapshot, time);
    }
  }
}

// The release tells Perfetto what prev_state means. Linux 4.14 renumbered it, and added state I.
std::string release_of(const TraceHeader& header) {
  if (const auto words = split(header.uname, " "); words.size() > 2) return std::string(words[2]);
  const bool old = std::any_of(header.formats.begin(), header.formats.end(), [](const EventFormatText& format) {
    return format.text.starts_with("name: sched_switch\n") && format.text.find("\"K\"") != std::string::npos;
  });
  return old ? "4.4.0" : "4.14.0";
}

void describe_system(const MachineFile& file, TextBuffer& out) {
  enum : std::uint32_t { kUtsname = 1, kSysname = 1, kRelease = 3, kArchitecture = 4, kCpus = 8, kName = 17 };
  Packet packet(out, origin_of(file));
  Writer info(packet.body(), kSystemInfo);
  info.add_uint32(kCpus, file.header().cpu_count);
  add_text(info, kName, file.machine().name);
  Writer utsname(info, kUtsname);
  add_text(utsname, kSysname, "Linux");
  add_text(utsname, kRelease, release_of(file.header()));
  if (const auto words = split(file.header().uname, " "); words.size() > 3)
    add_text(utsname, kArchitecture, words.back());
}

// ftrace does not tell a thread's process, so only those of VMs are grouped.
void describe_vms(const Host& host, const Veil& veil, HostTime time, TextBuffer& out) {
  enum : std::uint32_t { kProcesses = 1, kThreads = 2, kId = 1, kCommandLine = 3, kThreadName = 2, kTgid = 3 };
  for (const auto& [thread, owner] : std::map(host.owners.begin(), host.owners.end())) {
    if (owner.vm->process == Pid::kIdle || !veil.shows(owner.vm->name)) continue;
    Packet packet(out, origin_of(host.file()));
    packet.body().add_int64(kTimestamp, time.count);
    Writer tree(packet.body(), kProcessTree);
    {
      Writer process(tree, kProcesses);
      process.add_int32(kId, raw(owner.vm->process));
      add_text(process, kCommandLine, "VM " + owner.vm->name);
    }
    Writer entry(tree, kThreads);
    entry.add_int32(kId, raw(thread));
    add_text(entry, kThreadName, host.file().task_name(thread));
    entry.add_int32(kTgid, raw(owner.vm->process));
  }
}

// A counter holds its value until the next, so each piece of the map gets the larger of its ends' bounds.
void write_bound(const MachineFile& guest, CpuId cpu, TimeSpan span, TextBuffer& out) {
  constexpr std::uint64_t kFirstTrack = 1 << 20;
  const Timebase& timebase = guest.timebase();
  const auto samples = guest.header().time_shift.samples(raw(cpu));
  const Track track{.id = kFirstTrack + raw(cpu),
                    .name = fmt::format("{} vCPU {} sync bound, {} (-1: none)", guest.machine().name, raw(cpu),
                                        timebase.unit().is_nanosecond() ? "ns" : "cycles"),
                    .is_counter = true};
  describe_track(out, origin_of(guest), track);
  for (std::size_t i = 1; i < samples.size(); ++i) {
    const TimeSpan piece =
        TimeSpan{timebase.time_of(cpu, samples[i - 1].time), timebase.time_of(cpu, samples[i].time)} & span;
    if (piece.length().count == 0) continue;
    const auto [least, most] = std::minmax(samples[i - 1].error, samples[i].error);
    write_track_event(out, origin_of(guest), piece.first, track.id, kCounter,
                      [&, bound = least < 0 ? -1 : timebase.length_of({most}).count](Writer& event) {
                        event.add_int64(kCounterValue, bound);
                      });
  }
}

}  // namespace

Origin origin_of(const MachineFile& file) {
  return {static_cast<std::uint32_t>(file.machine().index), static_cast<std::uint32_t>(file.index() + 1)};
}

void describe_machines(const Recording& recording, const Selection& selection, const File& output) {
  const HostTime start =
      std::max(Timeline(recording, {.range = selection.range}).first_time().value_or(HostTime{}), HostTime{1});
  const Veil veil = selection.veil(recording);
  TextBuffer out;
  for (const auto& file : recording.files()) {
    const bool shown = veil.shows(file->machine().name);
    const bool is_first = file.get() == file->machine().files[0];
    if (file->index() == 0 || (shown && is_first)) declare_clock(*file, start, out);
    if (!shown) continue;
    if (is_first) describe_system(*file, out);
    reset_interning(out, origin_of(*file));
    const TimeSpan span = file->has_bounds() ? span_of(*file) & selection.range : TimeSpan{};
    for (std::uint32_t cpu = 0; file->has_bounds() && cpu < file->header().time_shift.vcpu_count(); ++cpu) {
      write_bound(*file, CpuId{cpu}, span, out);
      output.write(out.view());
      out.truncate(0);
    }
  }
  if (recording.host() != nullptr && veil.shows_host()) describe_vms(*recording.host(), veil, start, out);
  output.write(out.view());
}

}  // namespace tsync::perfetto
