#include <map>
#include <set>

#include "common/base/grow.h"
#include "host/analysis/analysis.h"
#include "host/export/exports.h"
#include "host/export/perfetto_events.h"
#include "host/export/perfetto_symbols.h"
#include "host/export/perfetto_vcpus.h"
#include "host/timeline/task_owners.h"

namespace tsync {
namespace perfetto {
namespace {

constexpr std::uint32_t kBootTime = 6;
constexpr std::uint64_t kMarkerTrack = 1;
constexpr std::uint64_t kLossTrack = 2;

Origin origin_of(const Machine& machine) {
  const auto index = static_cast<std::uint32_t>(machine.index);
  return {index, index + 1};
}

void add_clock(Writer& snapshot, std::int64_t time) {
  Writer clock(snapshot, 1);
  clock.add_uint32(1, kBootTime);
  clock.add_int64(2, time);
}

// Times are the host's already. Two equal readings of both clocks pin a guest's offset at 0.
void declare_clock(const Machine& machine, std::int64_t time, TextBuffer& out) {
  enum : std::uint32_t { kPrimaryClock = 2, kSyncedClocks = 1, kClient = 2, kHost = 3 };
  Packet packet(out, origin_of(machine));
  Writer message(packet.body(), machine.index == 0 ? kClockSnapshot : kRemoteClockSync);
  if (machine.index == 0) {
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

void describe_system(const Machine& machine, TextBuffer& out) {
  enum : std::uint32_t { kUtsname = 1, kSysname = 1, kRelease = 3, kArchitecture = 4, kCpus = 8, kName = 17 };
  Packet packet(out, origin_of(machine));
  Writer info(packet.body(), kSystemInfo);
  info.add_uint32(kCpus, machine.header().cpu_count);
  add_text(info, kName, machine.name);
  Writer utsname(info, kUtsname);
  add_text(utsname, kSysname, "Linux");
  add_text(utsname, kRelease, release_of(machine.header()));
  if (const auto words = split(machine.header().uname, " "); words.size() > 3)
    add_text(utsname, kArchitecture, words.back());
}

// ftrace does not tell a thread's process, so only those of VMs are grouped.
void describe_vms(const Recording& recording, std::int64_t time, TextBuffer& out) {
  enum : std::uint32_t { kProcesses = 1, kThreads = 2, kId = 1, kCommandLine = 3, kThreadName = 2, kTgid = 3 };
  const TaskOwners owners(recording);
  for (const auto& [thread, owner] : std::map(owners.all().begin(), owners.all().end())) {
    if (owner.process == 0) continue;
    Packet packet(out, origin_of(*recording.host()));
    packet.body().add_int64(kTimestamp, time);
    Writer tree(packet.body(), kProcessTree);
    {
      Writer process(tree, kProcesses);
      process.add_int32(kId, owner.process);
      add_text(process, kCommandLine, "VM " + owner.vm);
    }
    Writer entry(tree, kThreads);
    entry.add_int32(kId, thread);
    add_text(entry, kThreadName, recording.host()->task_name(thread));
    entry.add_int32(kTgid, owner.process);
  }
}

class EventWriter {
 public:
  explicit EventWriter(const Recording& recording) : texts_(recording) {
    for (const auto& machine : recording.machines()) {
      symbols_.emplace_back(origin_of(*machine));
      wakeups_alone_.push_back(!was_recorded(recording, *machine, "sched_waking"));
    }
  }

  // What needs interning, or a track, is done here in order; the rest is left to the job.
  RenderJob prepare(const Batch& batch) {
    auto ahead = std::make_shared<Ahead>();
    ahead->layouts = layouts_.cover(batch);
    for (SymbolTables& tables : symbols_) tables.limit(ahead->packets);
    for (const Event& event : batch.events) {
      const EventLayout& layout = FormatTable<EventLayout>::find(ahead->layouts, event);
      SymbolTables& tables = symbols_[event.machine().index];
      if (const Field* function = layout.graph_function()) {
        grown_to(ahead->function_ids, &event - batch.events.data()) =
            tables.function(event.machine(), function->bits(event.payload()), ahead->packets);
      } else if (is_stack(*event.format)) {
        tables.write_sample(event, texts_, ahead->packets);
      } else if (layout.marker() != nullptr && !is_atrace(layout.marker()->text(event.payload()))) {
        write_instant(event, kMarkerTrack, trim(layout.marker()->text(event.payload())), ahead->packets);
      } else if (event.is_missed()) {
        write_instant(event, kLossTrack, fmt::format("CPU {} lost events", event.cpu()), ahead->packets);
      }
    }
    return [this, ahead](const Batch& events, TextBuffer& out) { render(events, *ahead, out); };
  }

 private:
  struct Ahead {
    FormatTable<EventLayout>::Snapshot layouts;
    TextBuffer packets;
    std::vector<std::uint64_t> function_ids;  // by event
  };

  void write_instant(const Event& event, std::uint64_t track, std::string_view name, TextBuffer& out) {
    const Origin origin = origin_of(event.machine());
    if (described_.emplace(origin.machine, track).second)
      describe_track(out, origin,
                     {track, event.machine().name + (track == kMarkerTrack ? " markers" : " losses")});
    write_track_event(out, origin, event.ts, track, kInstant,
                      [&](Writer& to) { add_text(to, kEventName, name); });
  }

  void render(const Batch& batch, const Ahead& ahead, TextBuffer& out) const {
    enum : std::uint32_t { kCpu = 1, kLostEvents = 3, kMostBytes = 256 << 10 };
    out.put(ahead.packets.view());
    std::vector<std::vector<std::size_t>> by_stream;
    for (std::size_t i = 0; i < batch.events.size(); ++i)
      grown_to(by_stream, batch.events[i].stream->index).push_back(i);
    for (const auto& places : by_stream) {
      for (auto place = places.begin(); place != places.end();) {
        const Event& first = batch.events[*place];
        const std::size_t start = out.size();
        Packet packet(out, origin_of(first.machine()));
        packet.body().add_uint32(kSequenceFlags, kUsesInterning);
        Writer bundle(packet.body(), kFtraceEvents);
        bundle.add_uint32(kCpu, first.cpu());
        if (first.is_missed()) bundle.add_uint32(kLostEvents, 1);
        do {
          const Event& event = batch.events[*place];
          const EventLayout::Context context{
              texts_, *place < ahead.function_ids.size() ? ahead.function_ids[*place] : 0,
              wakeups_alone_[event.machine().index]};
          FormatTable<EventLayout>::find(ahead.layouts, event).write(event, context, bundle, out);
        } while (++place != places.end() && !batch.events[*place].is_missed() &&
                 out.size() - start < kMostBytes);
      }
    }
  }

  EventText texts_;
  FormatTable<EventLayout> layouts_;
  std::vector<SymbolTables> symbols_;  // both by machine
  std::vector<bool> wakeups_alone_;
  std::set<std::pair<std::uint32_t, std::uint64_t>> described_;  // machines' tracks
};

}  // namespace
}  // namespace perfetto

void write_perfetto(const Recording& recording, const Selection& selection, const ExportTarget& target) {
  const std::int64_t start =
      std::max<std::int64_t>(Timeline(recording, {.from = selection.from}).first_time().value_or(0), 1);
  TextBuffer head;
  for (const auto& machine : recording.machines()) {
    perfetto::declare_clock(*machine, start, head);
    perfetto::describe_system(*machine, head);
    perfetto::reset_interning(head, perfetto::origin_of(*machine));
  }
  perfetto::describe_vms(recording, start, head);
  target.file.write(head.view());
  perfetto::EventWriter writer(recording);
  const VcpuModel::Reader write_events = [&](Timeline& timeline, const auto& take) {
    render_in_parallel(timeline, target, [&](const Batch& batch) {
      take(batch);
      return writer.prepare(batch);
    });
  };
  const bool with_states = lack_for("steal", recording).empty() &&
                           (selection.machines.empty() || contains(selection.machines, "host"));
  // States take every event from the start, so only then can they share a pass with the events.
  const bool one_pass = with_states && selection == Selection{.to = selection.to};
  if (!one_pass) {
    Timeline timeline(recording, selection);
    write_events(timeline, [](const Batch&) {});
  }
  if (with_states) {
    perfetto::write_vcpu_tracks(recording, {selection.from, selection.to}, target.file,
                                one_pass ? write_events : VcpuModel::reporting_to(target.progress));
  }
}

}  // namespace tsync
