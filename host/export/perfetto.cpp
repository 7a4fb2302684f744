#include <map>
#include <set>

#include "common/base/grow.h"
#include "host/analysis/analysis.h"
#include "host/export/exports.h"
#include "host/export/perfetto_events.h"
#include "host/export/perfetto_machines.h"
#include "host/export/perfetto_symbols.h"
#include "host/export/perfetto_vcpus.h"
#include "host/render/registry.h"

namespace tsync {
namespace perfetto {
namespace {

constexpr std::uint64_t kMarkerTrack = 1;
constexpr std::uint64_t kLossTrack = 2;

class EventWriter {
 public:
  EventWriter(const Recording& recording, const Veil& veil) : texts_(recording, veil) {
    for (const auto& file : recording.files()) {
      symbols_.emplace_back(origin_of(*file));
      wakeups_alone_.push_back(!has_role(*file, Role::kWaking));
    }
  }

  // What needs interning, or a track, is done here in order; the rest is left to the job.
  RenderJob prepare(const Batch& batch) {
    auto ahead = std::make_shared<Ahead>();
    ahead->layouts = layouts_.cover(batch);
    for (SymbolTables& tables : symbols_) tables.limit(ahead->packets);
    for (const Event& event : batch.events) {
      const EventLayout& layout = FormatTable<EventLayout>::find(ahead->layouts, event);
      SymbolTables& tables = symbols_[event.file().index()];
      if (const Field* function = layout.graph_function()) {
        grown_to(ahead->function_ids, &event - batch.events.data()) =
            tables.function(event.file(), function->bits(event.payload()), ahead->packets);
      } else if (is_stack(*event.format)) {
        tables.write_sample(event, texts_, ahead->packets);
      } else if (layout.marker() != nullptr && !is_atrace(layout.marker()->text(event.payload()))) {
        write_instant(event, kMarkerTrack, trim(layout.marker()->text(event.payload())), ahead->packets);
      } else if (event.is_missed()) {
        write_instant(event, kLossTrack, fmt::format("CPU {} lost events", raw(event.cpu())), ahead->packets);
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
    const Origin origin = origin_of(event.file());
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
        Packet packet(out, origin_of(first.file()));
        packet.body().add_uint32(kSequenceFlags, kUsesInterning);
        Writer bundle(packet.body(), kFtraceEvents);
        bundle.add_uint32(kCpu, raw(first.cpu()));
        if (first.is_missed()) bundle.add_uint32(kLostEvents, 1);
        do {
          const Event& event = batch.events[*place];
          const EventLayout::Context context{
              texts_, *place < ahead.function_ids.size() ? ahead.function_ids[*place] : 0,
              wakeups_alone_[event.file().index()]};
          FormatTable<EventLayout>::find(ahead.layouts, event).write(event, context, bundle, out);
        } while (++place != places.end() && !batch.events[*place].is_missed() &&
                 out.size() - start < kMostBytes);
      }
    }
  }

  EventText texts_;
  FormatTable<EventLayout> layouts_;
  std::vector<SymbolTables> symbols_;  // both by file
  std::vector<bool> wakeups_alone_;
  std::set<std::pair<std::uint32_t, std::uint64_t>> described_;  // machines' tracks
};

}  // namespace
}  // namespace perfetto

void write_perfetto(const Recording& recording, const Selection& selection, const File& output) {
  perfetto::describe_machines(recording, selection, output);
  perfetto::EventWriter writer(recording, selection.veil(recording));
  const Model::Reader write_events = [&](Timeline& timeline, const auto& take) {
    render_in_parallel(timeline, output, [&](const Batch& batch) {
      take(batch);
      return writer.prepare(batch);
    });
  };
  const bool with_states = lack_of_vcpus(recording).empty();
  // States take every event from the start, so only then can they share a pass with the events.
  const bool one_pass = with_states && selection.takes_all_until_its_end();
  if (!one_pass) {
    Timeline timeline(recording, selection);
    write_events(timeline, [](const Batch&) {});
  }
  if (with_states) {
    perfetto::write_vcpu_tracks(recording, selection, output, one_pass ? write_events : Model::read_all);
  }
}

}  // namespace tsync
