#include "host/sync/kept_evidence.h"

#include "common/base/error.h"
#include "common/base/units.h"
#include "host/format/json.h"

namespace tsync {
namespace {

void add_listed(const Json& vcpu, EvidenceLog& log) {
  for (const Json& step : vcpu.at("steps"))
    log.add(StepWindow{{saturate(step.at(0).get<std::int64_t>())}, {saturate(step.at(1).get<std::int64_t>())}});
  for (const Json& row : vcpu.at("brackets")) {
    for (const Source source : {Source::kKvm, Source::kPtpKvm, Source::kExit, Source::kPtp}) {
      if (row.at(3) == name_of(source)) log.add(Bracket{{row.at(0)}, {row.at(1)}, {row.at(2)}, source});
    }
  }
}

// A reading of the guest's clock tells its file from another recording's of the same name.
bool describes(const Json& machine, const MachineFile& file) {
  const auto& anchors = file.annex().anchors;
  return !anchors.empty() && !machine.at("anchors").empty() &&
         machine["anchors"].at(0).at("trace") == anchors[0].trace;
}

std::map<const MachineFile*, KeptEvidence> match_files(const Json& manifest, const Recording& recording) {
  std::map<const MachineFile*, KeptEvidence> kept;
  std::size_t first_line = 0;  // of the evidence, which lists each guest's vCPUs in turn
  for (const Json& machine : manifest.at("machines")) {
    if (!machine.contains("sync")) continue;
    const Json& names = machine.at("files");
    for (const auto& file : recording.files()) {
      const auto name = std::find(names.begin(), names.end(), base_name(file->path()));
      const auto model = ClockModel::of(file->timebase().clock);
      if (name == names.end() || !model || !describes(machine, *file) ||
          machine.at("cpus") != file->header().cpu_count)
        continue;
      KeptEvidence& own = kept[file.get()] = {
          {}, static_cast<std::size_t>(name - names.begin()), machine["sync"].value("cpus_agree", false)};
      for (std::size_t cpu = 0; cpu < file->header().cpu_count; ++cpu)
        add_listed(manifest.at("evidence").at(first_line + cpu), own.vcpus.emplace_back(*model));
    }
    first_line += machine.at("cpus").get<std::size_t>();
  }
  return kept;
}

}  // namespace

std::map<const MachineFile*, KeptEvidence> read_kept_evidence(const File& manifest,
                                                              const Recording& recording) {
  constexpr std::uint64_t kLargest = 512 << 20;
  static constexpr int kDeepest = 8;
  if (manifest.size() > kLargest) fail("it is larger than {}", format_size(kLargest));
  const auto guard = [](int depth, Json::parse_event_t, const Json&) {
    if (depth > kDeepest) fail("it nests deeper than {}", kDeepest);
    return true;
  };
  try {
    return match_files(Json::parse(manifest.read_at(0, manifest.size()), guard), recording);
  } catch (const Json::exception& error) {
    fail("{:.200}", error.what());
  }
}

}  // namespace tsync
