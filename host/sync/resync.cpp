#include "host/sync/resync.h"

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/tracedat/writer.h"
#include "host/sync/guest_map.h"
#include "host/sync/sweep.h"
#include "host/timeline/stream_cursor.h"
#include "host/timeline/vcpu_threads.h"

namespace tsync {
namespace {

struct Repair {
  ThreadSet threads;
  GuestMap map;
};

std::string ticking_clock(const Machine& machine) {
  const std::string& clock = machine.header().clock;
  return clock == "tsc2nsec" ? "x86-tsc" : clock.empty() ? "local" : clock;
}

std::vector<VcpuTrack> read_stamps(const Recording& recording, const Machine& guest) {
  std::vector<VcpuTrack> vcpus(guest.header().cpu_count);
  Workers workers(1);
  for (const Stream& stream : streams_of(guest)) {
    for (StreamCursor cursor(recording, stream, workers, block_bytes_for(1), INT64_MIN); !cursor.done();
         cursor.advance()) {
      vcpus[stream.cpu].stamps.push_back(cursor.head().stamp);
    }
  }
  return vcpus;
}

GuestMap fit(const Recording& recording, const Machine& guest, ThreadSet threads) {
  constexpr double kUnsteeredDrift = 20e-6;
  auto model = ClockModel::of(ticking_clock(guest));
  const auto host_model = ClockModel::of(ticking_clock(*recording.host()));
  if (!model || !host_model || model->monotonic != host_model->monotonic) {
    fail("its clock is {} and the host's is {}, and those do not tick alike; record both with one clock",
         ticking_clock(guest), ticking_clock(*recording.host()));
  }
  model->wander = std::max(model->wander, host_model->wander);
  double drift = std::max(model->wander, kUnsteeredDrift);
  if (!model->monotonic) {  // the TSC, which is taken to be unscaled
    model->min_rate = model->max_rate = 1;
    drift = 0;
  }

  std::vector<VcpuTrack> vcpus = read_stamps(recording, guest);
  threads.resize(vcpus.size());
  find_runs(recording, threads, HostUnit::kRawStamp,
            [&](std::size_t cpu, const Run& run) { vcpus[cpu].runs.push_back(run); });
  const std::vector<EvidenceLog> logs = sweep(vcpus, *model, drift);
  GuestMap map;
  for (std::size_t cpu = 0; cpu < vcpus.size(); ++cpu) {
    GuestRange range;
    for (const auto stamp : vcpus[cpu].stamps)
      range = {std::min(range.first, stamp), std::max(range.last, stamp)};
    map.vcpus.push_back(estimate(logs[cpu].evidence(), *model, range));
  }
  if (map.epoch_count() == 0) fail("it has no events to go by");
  if (map.epoch_count() > 1) fail("its clock steps back, which one file cannot express");
  return map;
}

Repair repair(const Recording& recording, const Machine& guest) {
  const auto candidates = threads_known(guest)
                              ? std::vector<ThreadSet>{guest.vcpu_threads}
                              : candidate_threads(recording, guest, find_vcpu_threads(recording));
  std::string problem = "the host's file has no kvm_entry and kvm_exit events of its vCPUs";
  std::vector<Repair> repairs;
  for (const ThreadSet& threads : candidates) {
    try {
      repairs.push_back({threads, fit(recording, guest, threads)});
    } catch (const Error& error) {
      problem = error.what();
    }
  }
  if (repairs.size() > 1)
    problem = "the threads of more than one VM fit its events; name its own with --threads";
  if (repairs.size() != 1) fail("cannot resync {}: {}", guest.name, problem);
  return std::move(repairs[0]);
}

void copy_with(const Recording& recording, const Machine& machine, TraceHeader header, const File& output) {
  header.symbols = machine.file().read_symbols();
  std::vector<BufferSource> buffers;
  for (const TraceBuffer& buffer : machine.file().buffers()) {
    if (buffer.name.empty()) header.layout.size = buffer.layout.size;
    buffers.push_back({buffer.name, buffer.clock, buffer.layout.size});
    for (const CpuExtent& extent : buffer.cpus) {
      auto next_pages = [&, reader = PageReader(machine.file(), buffer, extent)]() mutable {
        std::string pages;
        if (!reader.append_to(pages) && !reader.damage().empty())
          recording.note_damage(machine.name + ": " + reader.damage());
        return pages;
      };
      buffers.back().cpus.push_back({extent.cpu, std::move(next_pages)});
    }
  }
  write_trace(output, header, buffers);
}

}  // namespace

void resync(const Recording& recording, const std::vector<File>& outputs) {
  if (recording.host() == nullptr || recording.guests().empty()) {
    fail("resync needs a host's file and a guest's; name the recording's folder, or both files");
  }
  std::vector<Repair> repairs;
  for (const Machine* guest : recording.guests()) repairs.push_back(repair(recording, *guest));

  TraceHeader host = recording.host()->header();
  if (host.trace_id == 0) host.trace_id = unguessable_number();
  for (const Machine* guest : recording.guests()) {
    Repair& repaired = repairs[guest->index - 1];
    TraceHeader header = guest->header();
    if (header.trace_id == 0) header.trace_id = unguessable_number();
    header.host_trace_id = host.trace_id;
    header.time_shift = repaired.map.time_shift(0);
    header.scale = host.scale;
    header.offset_ns = host.offset_ns;
    header.date_us = host.date_us;
    if (!header.annex) header.annex = Annex{.is_guest = true, .name = guest->name};
    header.annex->sync_method = repaired.map.method();
    header.annex->fitted = true;
    header.annex->notes = repaired.map.notes();
    std::erase_if(host.guests, [&](const GuestEntry& entry) { return entry.trace_id == header.trace_id; });
    repaired.threads.resize(header.cpu_count);
    host.guests.push_back({guest->name, header.trace_id, repaired.threads});
    copy_with(recording, *guest, std::move(header), outputs.at(guest->index));
  }
  copy_with(recording, *recording.host(), std::move(host), outputs.at(0));
}

}  // namespace tsync
