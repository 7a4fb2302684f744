#include "host/spool/manifest.h"

#include "common/base/version.h"
#include "host/format/json.h"

namespace tsync {
namespace {

Json rows(const std::vector<Bracket>& brackets) {
  Json all = Json::array();
  for (const Bracket& b : brackets)
    all.push_back({b.guest.count, b.earliest.count, b.latest.count, name_of(b.source)});
  return all;
}

Json describe(const FinishedMachine& machine, bool is_save) {
  const MachineRecord& record = machine.spool.record;
  const Annex& annex = record.annex;
  Json json = {{"name", annex.name},
               {"files", machine.files},
               {"uname", record.uname},
               {"release", record.release},
               {"cpus", record.cpu_count},
               {"events", machine.spool.tally.events},
               {"lost_events", machine.spool.tally.lost},
               {"gaps", machine.spool.tally.gaps},
               {"incomplete", annex.incomplete.empty() ? Json() : Json(annex.incomplete)},
               {"anchors", Json::array()}};
  for (const Anchor& a : annex.anchors)
    json["anchors"].push_back({{"trace", a.trace}, {"monotonic_ns", a.monotonic_ns}, {"wall_ns", a.wall_ns}});
  if (is_save) json["reach_ns"] = annex.reach_ns;
  if (!annex.is_guest) return json;
  const Histogram& bounds = machine.bounds;
  json["vcpu_threads"] = record.vcpu_threads;
  json["sync"] = {
      {"method", annex.sync_method},
      {"fitted", annex.fitted},
      {"cpus_agree", record.cpus_agree},
      {"bound_ns", bounds.count() == 0 ? Json() : Json{{"median", bounds.median()}, {"max", bounds.max()}}},
      {"held_out", {{"checked", machine.held_out_checked}, {"agreeing", machine.held_out_agreeing}}},
      {"notes", annex.notes}};
  return json;
}

}  // namespace

void write_manifest(const File& file, const std::deque<FinishedMachine>& machines) {
  const MachineRecord& host = machines.front().spool.record;
  Json head = {{"format_version", kRecordingVersion},
               {"release", kRelease},
               {"clock", host.clock},
               {"tsc2nsec", nullptr}};
  if (!host.annex.trigger.empty()) head["trigger"] = host.annex.trigger;
  if (host.scale)
    head["tsc2nsec"] = {
        {"multiplier", host.scale.multiplier}, {"shift", host.scale.shift}, {"start", host.scale.start}};
  for (const FinishedMachine& machine : machines)
    head["machines"].push_back(describe(machine, host.trigger_stamp != 0));

  // The evidence can be large, so it follows a vCPU at a time, a line each.
  std::string text = json_text(head, 2);
  text.resize(text.rfind('\n'));
  file.write(text + ",\n  \"evidence\": [");
  std::string separator = "\n    ";
  for (const FinishedMachine& machine : machines) {
    const SpooledMachine& spool = machine.spool;
    for (std::uint32_t cpu = 0; spool.record.annex.is_guest && cpu < spool.record.cpu_count; ++cpu) {
      const Evidence& evidence = spool.evidence[cpu].evidence();
      Json line = {{"guest", spool.record.annex.name},
                   {"cpu", cpu},
                   {"brackets", rows(evidence.brackets)},
                   {"held_out", rows(spool.held_out[cpu])},
                   {"steps", Json::array()}};
      for (const StepWindow& step : evidence.steps) line["steps"].push_back({step.from.count, step.to.count});
      file.write(std::exchange(separator, ",\n    ") + json_text(line, -1));
    }
  }
  file.write("\n  ]\n}\n");
}

}  // namespace tsync
