#include "host/export/perfetto_vcpus.h"

#include <map>
#include <unordered_map>

#include "common/base/grow.h"
#include "host/export/perfetto_proto.h"
#include "host/model/run_up.h"
#include "host/render/phrases.h"
#include "host/render/registry.h"

namespace tsync::perfetto {
namespace {

constexpr Origin kOrigin{0, 1U << 30};
constexpr std::uint32_t kEventNames = 2;

class VcpuTracks : public Observer {
 public:
  VcpuTracks(const Model& model, const File& file) : model_(model), file_(file) {
    reset_interning(out_, kOrigin);
  }

  [[gnu::flatten]] void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    Lane& lane = grown_to(lanes_, vcpu.id);
    if (lane.track == 0)
      lane.track = add_track(vcpu.name(), vcpu.vm->name, static_cast<std::int32_t>(vcpu.number));
    const std::uint64_t name = name_of(span);
    lane.end = span.time.last;
    if (name == lane.name) return;
    if (std::exchange(lane.name, name) != 0) end_slice(lane.track, span.time.first);
    write_track_event(out_, kOrigin, span.time.first, lane.track, kBegin,
                      [&](Writer& event) { event.add_uint64(kEventNameId, name); });
    if (out_.size() > 1 << 18) flush();
  }

  // Each case has a track of its own, as cases overlap.
  void add_cases(const Findings& findings) {
    std::int32_t rank = 0;
    for (const Findings::Case& each : findings.cases) {
      ++rank;
      const std::uint64_t track = add_track(fmt::format("{} #{}", findings.title, rank), findings.title, rank);
      begin_slice(track, each.span.first, each.text, 0);
      for (const Findings::Part& part : each.parts) {
        const bool is_last = &part == &each.parts.back();
        begin_slice(track, part.span.first, part.name, is_last ? kTerminatingFlowIds : kFlowIds);
        end_slice(track, part.span.last);
      }
      end_slice(track, each.span.last);
    }
  }

  void finish() {
    for (const Lane& lane : lanes_) {
      if (lane.name != 0) end_slice(lane.track, lane.end);
    }
    flush();
  }

 private:
  struct Lane {
    std::uint64_t track = 0;
    std::uint64_t name = 0;  // of its open slice
    HostTime end;
  };

  std::uint64_t add_track(const std::string& name, const std::string& group, std::int32_t rank) {
    const auto [parent, fresh] = groups_.try_emplace(group, next_track_);
    if (fresh) describe_track(out_, kOrigin, {next_track_++, group});
    describe_track(out_, kOrigin, {next_track_, name, parent->second, rank});
    return next_track_++;
  }

  std::uint64_t name_of(StateSpan span) {
    constexpr std::size_t kMostNames = 1 << 18;
    if (names_.size() >= kMostNames) span.holder = TaskId::kUnknown;
    const auto [entry, fresh] = names_.try_emplace(description_key(span), names_.size() + 1);
    if (fresh) intern_text(out_, kOrigin, kEventNames, entry->second, describe_span(model_, span));
    return entry->second;
  }

  // The track's id also names its flow.
  void begin_slice(std::uint64_t track, HostTime time, const std::string& name, std::uint32_t flow_field) {
    write_track_event(out_, kOrigin, time, track, kBegin, [&](Writer& event) {
      add_text(event, kEventName, name);
      if (flow_field != 0) event.add_fixed64(flow_field, track);
    });
  }

  void end_slice(std::uint64_t track, HostTime time) {
    write_track_event(out_, kOrigin, time, track, kEnd, [](Writer&) {});
  }

  void flush() {
    file_.write(out_.view());
    out_.truncate(0);
  }

  const Model& model_;
  const File& file_;
  TextBuffer out_;
  std::vector<Lane> lanes_;
  std::map<std::string, std::uint64_t> groups_;
  std::unordered_map<std::uint64_t, std::uint64_t> names_;
  std::uint64_t next_track_ = 3;  // the host's markers and losses come first
};

}  // namespace

void write_vcpu_tracks(const Recording& recording, const Selection& selection, const File& file,
                       const Model::Reader& reader) {
  Model model(recording, selection.range, selection.veil(recording));
  model.start_at(run_up_for(model));
  VcpuTracks tracks(model, file);
  for (const Findings& findings : analyze_together(Shown::kInPerfetto, model, &tracks, reader))
    tracks.add_cases(findings);
  tracks.finish();
}

}  // namespace tsync::perfetto
