#include "host/sync/resync.h"

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/random.h"
#include "common/clock/sweep.h"
#include "common/tracedat/writer.h"
#include "host/model/runs.h"
#include "host/sync/guest_map.h"
#include "host/sync/kept_evidence.h"
#include "host/sync/tighten.h"
#include "host/timeline/hosted_vms.h"
#include "host/timeline/stream_cursor.h"

namespace tsync {
namespace {

struct Repair {
  ThreadSet threads;
  GuestMap map;
  std::size_t epoch = 0;
};

class Refitter {
 public:
  Refitter(const Host& host, const MachineFile& guest, const File& scratch)
      : host_(host), guest_(guest), scratch_(scratch), ranges_(guest.header().cpu_count) {
    for (std::uint32_t cpu = 0; cpu < ranges_.size(); ++cpu) {
      for (const StampSource stamps = stamps_of(cpu); const auto stamp = stamps();) ranges_[cpu].add(*stamp);
    }
  }

  Repair by_events(const ThreadSet& listed, bool known) {
    const auto candidates =
        known ? std::vector<ThreadSet>{listed} : candidate_threads(host_, guest_, find_vcpu_threads(host_));
    std::string problem = "the host's file has no kvm_entry and kvm_exit events of its vCPUs";
    std::vector<Repair> repairs;
    for (const ThreadSet& threads : candidates) {
      try {
        GuestMap map = fit(swept(threads), model(true));
        if (map.epoch_count() == 0) fail("it has no events to go by");
        if (map.epoch_count() > 1) fail("its clock steps back, which one file cannot express");
        repairs.push_back({threads, std::move(map)});
      } catch (const Error& error) {
        problem = error.what();
      }
    }
    if (repairs.size() > 1)
      problem = "the threads of more than one VM fit its events; name its own with --threads";
    if (repairs.size() != 1) fail("cannot resync {}: {}", guest_.machine().name, problem);
    return std::move(repairs[0]);
  }

  // None if there is no evidence for this file, or the events contradict it.
  std::optional<Repair> by_evidence(ThreadSet threads, const KeptEvidence& kept) {
    threads.resize(ranges_.size());
    const ClockModel general = model(false);
    Repair repair{threads, fit(kept.vcpus, general), kept.epoch};
    repair.map.cpus_agree = kept.cpus_agree;
    if (repair.map.epoch_count() <= kept.epoch) return std::nullopt;
    if (repair.map.epoch_count() > 1) return repair;
    Tightening tightening{{threads, ranges_, [this](std::uint32_t cpu) { return stamps_of(cpu); }},
                          general,
                          kept.vcpus,
                          &repair.map};
    tighten(host_.file(), {&tightening, 1});
    if (tightening.note) return std::nullopt;
    if (repair.map.method() != "kvm") add_sweep(kept, general, repair);
    return repair;
  }

 private:
  // Of all the file's instances.
  StampSource stamps_of(std::uint32_t cpu) {
    const auto cursors = std::make_shared<std::deque<StreamCursor>>();
    for (const Stream& stream : streams_) {
      if (raw(stream.cpu) == cpu) cursors->emplace_back(stream, workers_, block_bytes_for(streams_.size()));
    }
    return [cursors]() -> std::optional<GuestStamp> {
      StreamCursor* first = nullptr;
      for (StreamCursor& each : *cursors) {
        if (!each.done() && (first == nullptr || each.head().stamp < first->head().stamp)) first = &each;
      }
      if (first == nullptr) return std::nullopt;
      const GuestStamp stamp{first->head().stamp};
      first->advance();
      return stamp;
    };
  }

  ClockModel model(bool for_sweep) const {
    auto model = ClockModel::of(guest_.timebase().clock);
    const auto hosts = ClockModel::of(host_.file().timebase().clock);
    if (!model || !hosts || model->monotonic != hosts->monotonic) {
      fail(
          "its clock is {:.32} and the host's is {:.32}, and those do not tick alike; record both with one "
          "clock",
          guest_.header().clock, host_.file().header().clock);
    }
    model->wander = std::max(model->wander, hosts->wander);
    if (for_sweep && !model->monotonic)
      model->min_rate = model->max_rate = 1;  // the TSC is taken to be unscaled
    return *model;
  }

  std::vector<EvidenceLog> swept(ThreadSet threads) {
    constexpr double kUnsteeredDrift = 20e-6;
    const ClockModel assumed = model(true);
    threads.resize(ranges_.size());
    Scratch scratch{scratch_};
    std::vector<VcpuTrack> vcpus;
    vcpus.reserve(ranges_.size());
    for (std::uint32_t cpu = 0; cpu < ranges_.size(); ++cpu)
      vcpus.push_back({[this, cpu] { return stamps_of(cpu); }, Spilled<VcpuTrack::Run>(scratch)});
    find_runs(host_.file(), threads, [&](std::size_t cpu, const Run& run) {
      vcpus[cpu].runs.push_back({run.from.stamp, run.to.stamp, run.seen});
    });
    return sweep(vcpus, assumed, assumed.monotonic ? std::max(assumed.wander, kUnsteeredDrift) : 0, scratch);
  }

  GuestMap fit(const std::vector<EvidenceLog>& logs, const ClockModel& model) const {
    GuestMap map;
    for (std::size_t cpu = 0; cpu < logs.size(); ++cpu)
      map.vcpus.push_back(estimate(logs[cpu].evidence(), model, ranges_[cpu]));
    return map;
  }

  // A bound that spans many runs gains nothing from containment, while a sweep may still single one out.
  void add_sweep(const KeptEvidence& kept, const ClockModel& model, Repair& repair) {
    try {
      std::vector<EvidenceLog> logs = swept(repair.threads);
      for (std::size_t cpu = 0; cpu < logs.size(); ++cpu) logs[cpu].add(kept.vcpus[cpu].evidence());
      GuestMap both = fit(logs, model);
      both.cpus_agree = kept.cpus_agree;
      if (both.notes() == repair.map.notes()) repair.map = std::move(both);
    } catch (const Error& error) {
      log::debug(fmt::format("the sweep adds nothing: {}", error.what()));
    }
  }

  const Host& host_;
  const MachineFile& guest_;
  const File& scratch_;
  std::vector<Stream> streams_ = streams_of(guest_);
  Workers workers_{1};
  std::vector<GuestRange> ranges_;
};

// What is unreadable becomes a marked gap in the copy, whose annex says what was wrong with the original.
void copy_with(const MachineFile& file, TraceHeader header, const File& output) {
  try {
    header.symbols = file.trace().read_symbols();
  } catch (const Error& error) {
    file.note_damage(fmt::format("its kernel symbols are unreadable: {}", error.what()));
  }
  std::vector<BufferSource> buffers;
  for (const TraceBuffer& buffer : file.trace().buffers()) {
    if (buffer.name.empty()) header.layout.size = buffer.layout.size;
    buffers.push_back({buffer.name, buffer.clock, buffer.layout.size});
    for (const CpuExtent& extent : buffer.cpus) {
      const auto pages = [reader = PageReader(file.trace(), buffer, extent)]() mutable {
        std::string more;
        reader.append_to(more);
        return more;
      };
      buffers.back().cpus.push_back({extent.cpu, packed(pages, buffer.layout)});
    }
  }
  Workers workers(1);
  for (const Stream& stream : streams_of(file, true)) {
    for (StreamCursor cursor(stream, workers, block_bytes_for(1)); !cursor.done();) cursor.advance();
  }
  std::vector<std::string> damage = file.damage();
  if (file.trace().cut_short()) damage.emplace_back("the file that it was copied from was cut short");
  if (!damage.empty() && !header.annex) header.annex.emplace();
  if (header.annex) header.annex->damage = std::move(damage);
  write_trace(output, header, buffers);
}

std::map<const MachineFile*, KeptEvidence> usable_evidence(const File& manifest, const Recording& recording) {
  try {
    if (manifest) return read_kept_evidence(manifest, recording);
  } catch (const Error& error) {
    log::warn(fmt::format("{} cannot be read, so only the events are used: {}", manifest.name(), error.what()));
  }
  return {};
}

}  // namespace

void resync(const Recording& recording, const File& manifest, const std::vector<File>& outputs,
            const File& scratch) {
  if (recording.host() == nullptr || recording.guests().empty())
    fail("resync needs a host's file and a guest's; name the recording's folder, or both files");
  const MachineFile& host_file = recording.host()->file();
  const auto kept = usable_evidence(manifest, recording);
  std::map<const MachineFile*, Repair> repairs;
  for (const Guest& guest : recording.guests()) {
    for (const Guest::Part& part : guest.parts) {
      Refitter refitter(*recording.host(), *part.file, scratch);
      const bool has_evidence = kept.contains(part.file) && part.mismatch.empty();
      auto repair = has_evidence ? refitter.by_evidence(part.threads, kept.at(part.file)) : std::nullopt;
      repairs[part.file] = repair ? std::move(*repair) : refitter.by_events(part.threads, part.knows_threads());
    }
  }

  TraceHeader host = host_file.header();
  if (host.trace_id == 0) host.trace_id = unguessable_number();
  for (const auto& file : recording.files()) {
    if (file.get() == &host_file) continue;
    Repair& repaired = repairs[file.get()];
    TraceHeader header = file->header();
    if (header.trace_id == 0) header.trace_id = unguessable_number();
    header.host_trace_id = host.trace_id;
    header.time_shift = repaired.map.time_shift(repaired.epoch);
    header.scale = host.scale;
    header.offset_ns = host.offset_ns;
    header.date_us = host.date_us;
    if (!header.annex) header.annex = Annex{.is_guest = true, .name = file->machine().name};
    header.annex->sync_method = repaired.map.method();
    header.annex->fitted = header.annex->sync_method.ends_with(name_of(Source::kContainment));
    header.annex->notes = repaired.map.notes();

    const GuestEntry* listed = entry_for(host_file, *file);
    std::erase_if(host.guests, [&](const GuestEntry& entry) { return entry.trace_id == header.trace_id; });
    repaired.threads.resize(header.cpu_count);
    host.guests.push_back({listed != nullptr && !listed->name.empty() ? listed->name : file->machine().name,
                           header.trace_id, as_numbers(repaired.threads)});
    copy_with(*file, std::move(header), outputs.at(file->index()));
  }
  copy_with(host_file, std::move(host), outputs.at(0));
}

}  // namespace tsync
