#include "host/spool/finish.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>

#include "common/base/random.h"
#include "common/base/text.h"
#include "common/tracedat/writer.h"
#include "host/spool/disk_floor.h"
#include "host/spool/manifest.h"
#include "host/spool/old_recording.h"
#include "host/spool/reach.h"
#include "host/sync/tighten.h"
#include "host/timeline/hosted_vms.h"

namespace tsync {
namespace {

constexpr const char* kManifest = "tsync.json";

// Pages that compress badly outgrow the room that was set aside, and may then use only half of the floor.
void watch_room(const File& file) {
  constexpr off_t kBlock = 512;
  constexpr off_t kMargin = 64 << 10;
  struct stat status {};
  if (fstat(file.descriptor(), &status) == 0 && status.st_blocks * kBlock < status.st_size + kMargin)
    require_room(file, 0, 2);
}

StampSource stamps_of(const SpooledMachine& spool, std::uint32_t cpu) {
  return [pages = spool.pages(cpu), layout = spool.record.layout, stamps = std::vector<GuestStamp>(),
          next = std::size_t{0}]() mutable {
    for (std::string more; next == stamps.size() && !(more = pages()).empty(); next = 0) {
      stamps.clear();
      for_each_record(more, layout, [&](const RawRecord& record) { stamps.push_back({record.stamp}); });
    }
    return next < stamps.size() ? std::optional(stamps[next++]) : std::nullopt;
  };
}

// The pages of one CPU that belong to one epoch. The next epoch begins where the stamps go back, or
// where they fit it and no longer this one.
PageSource pages_in_epoch(const FinishedMachine& machine, std::uint32_t cpu, std::size_t wanted) {
  if (machine.map.epoch_count() <= 1) return machine.spool.pages(cpu);
  constexpr std::int64_t kJitter = 1 << 20;
  const auto& epochs = machine.map.fit_for(cpu).epochs;
  const std::size_t count = std::min(epochs.size(), GuestMap::kMaxEpochs);
  const auto fits = [&epochs](std::size_t epoch, std::int64_t stamp) {
    return stamp >= epochs[epoch].samples.front().time && stamp <= epochs[epoch].samples.back().time;
  };
  return [=, pages = machine.spool.pages(cpu), layout = machine.spool.record.layout, epoch = std::size_t{0},
          latest = std::int64_t{0}]() mutable {
    std::string kept;
    for (std::string more; kept.empty() && !(more = pages()).empty();) {
      for (std::size_t at = 0; at < more.size(); at += layout.size) {
        const std::string_view page = std::string_view(more).substr(at, layout.size);
        bool first = true;
        for_each_record(page, layout, [&](const RawRecord& record) {
          if (std::exchange(first, false) && epoch + 1 < count &&
              (Wide{record.stamp} + kJitter < latest ||
               (!fits(epoch, record.stamp) && fits(epoch + 1, record.stamp)))) {
            ++epoch;
          }
          latest = record.stamp;
        });
        if (epoch == wanted) kept += page;
      }
    }
    return kept;
  };
}

// A snapshot that is restored steps the clock back and ends the trace, so nothing follows the step.
void drop_empty_epochs(FinishedMachine& guest) {
  for (std::size_t count = guest.map.epoch_count(); count > 1; --count) {
    for (std::uint32_t cpu = 0; cpu < guest.map.vcpus.size(); ++cpu) {
      if (!pages_in_epoch(guest, cpu, count - 1)().empty()) return;
    }
    for (ClockFit& fit : guest.map.vcpus) fit.epochs.resize(std::min(fit.epochs.size(), count - 1));
  }
}

void measure_bounds(FinishedMachine& guest, std::size_t epoch) {
  const TraceHeader& header = guest.spool.header;
  for (std::uint32_t cpu = 0; cpu < header.cpu_count; ++cpu) {
    const PageSource pages = pages_in_epoch(guest, cpu, epoch);
    for (std::string more; !(more = pages()).empty();) {
      for_each_record(more, header.layout, [&](const RawRecord& record) {
        if (const auto error = header.time_shift.error(CpuId{cpu}, {record.stamp}))
          guest.bounds.add(header.scale.error_to_ns(error->count));
      });
    }
  }
}

bool is_exact_throughout(const FinishedMachine& guest) {
  for (std::uint32_t cpu = 0; cpu < guest.map.vcpus.size(); ++cpu) {
    const GuestRange range = guest.spool.ranges[cpu];
    if (range.first > range.last) continue;
    if (guest.map.vcpus[cpu].epochs.size() != 1) return false;
    const auto& samples = guest.map.vcpus[cpu].epochs[0].samples;  // of which the last only levels the end
    if (samples.front().time > range.first.count || samples.end()[-2].time < range.last.count ||
        std::any_of(samples.begin(), samples.end() - 1, [](const SyncSample& each) { return each.error != 0; }))
      return false;
  }
  return guest.map.epoch_count() == 1;
}

class Finisher {
 public:
  explicit Finisher(const Folder& folder) : folder_(folder) {
    const auto names = folder.names();
    while (contains(names, journal_name(machines_.size()))) {
      machines_.push_back({SpooledMachine(folder.open_file(journal_name(machines_.size())))});
    }
    if (machines_.empty()) fail("{} holds no unfinished recording", folder.path());
  }

  ~Finisher() {
    for (const std::string& name : written_) folder_.remove(draft_name(name));
  }

  Finished run() {
    FinishedMachine& host = machines_.front();
    host.files = {"trace.dat"};
    host.spool.header.trace_id = unguessable_number();
    for (std::size_t i = 1; i < machines_.size(); ++i) fit(machines_[i]);
    measure_reach(machines_);
    draw_room_from(0);
    write_host();
    tighten_by_containment();
    for (std::size_t i = 1; i < machines_.size(); ++i) {
      draw_room_from(i);
      write_guest(machines_[i]);
    }
    write(kManifest, [&](const File& file) { write_manifest(file, machines_); });
    release_room(room_holder_);
    for (const std::string& name : written_) {
      if (fdatasync(folder_.open_file(draft_name(name)).descriptor()) != 0)
        fail("cannot write {}: {}", name, errno_text());
    }
    replace_recording(folder_, written_);
    Finished result{.complete = true, .reach_ns = host.spool.record.annex.reach_ns};
    for (std::size_t i = 0; i < machines_.size(); ++i) {
      folder_.remove(journal_name(i));  // the host's first, without which the rest count for nothing
      const SpooledMachine& spool = machines_[i].spool;
      result.complete = result.complete && spool.record.annex.incomplete.empty();
      if (spool.tally.events > 0) result.reach_ns = std::min(result.reach_ns, spool.record.annex.reach_ns);
    }
    return result;
  }

 private:
  void draw_room_from(std::size_t machine) {
    if (room_holder_) release_room(room_holder_);
    room_holder_ = folder_.open_file(journal_name(machine), true);
  }

  void write(const std::string& name, const std::function<void(const File&)>& fill) {
    written_.push_back(name);
    const File file = folder_.create_file(draft_name(name));
    release_room(std::exchange(room_holder_, file.duplicate()), &file);
    fill(file);
    sync_file_range(file.descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);  // the disk works while the next is made
  }

  void fit(FinishedMachine& guest) {
    const SpooledMachine& spool = guest.spool;
    guest.map.cpus_agree = spool.record.cpus_agree;
    for (std::uint32_t cpu = 0; cpu < spool.record.cpu_count; ++cpu) {
      guest.map.vcpus.push_back(estimate(spool.evidence[cpu].evidence(), spool.model, spool.ranges[cpu]));
    }
    drop_empty_epochs(guest);
    for (std::size_t epoch = 0; epoch < std::max<std::size_t>(guest.map.epoch_count(), 1); ++epoch) {
      // No guest's own name holds a '+'.
      const std::size_t part = parts_[spool.record.annex.name]++;
      const std::string name = spool.record.annex.name + (part == 0 ? "" : fmt::format("+{}", part));
      guest.files.push_back(fmt::format("trace-{}.dat", name));
      guest.trace_ids.push_back(unguessable_number());
      machines_.front().spool.header.guests.push_back(
          {name, guest.trace_ids.back(), spool.record.vcpu_threads});
    }
  }

  // Always as the top buffer: trace-cmd applies TIME_SHIFT to no other.
  void write_trace_file(const std::string& name, const FinishedMachine& machine, std::size_t epoch) {
    const SpooledMachine& spool = machine.spool;
    BufferSource buffer{"", spool.record.clock, spool.record.layout.size};
    std::size_t all_cpus = 0;
    for (const FinishedMachine& each : machines_) all_cpus += each.spool.record.cpu_count;
    const std::size_t chunk_bytes = std::max<std::size_t>(Chunk::bytes_for(all_cpus), buffer.page_size);
    const bool is_split = machine.map.epoch_count() > 1;
    for (std::uint32_t cpu = 0; cpu < spool.record.cpu_count; ++cpu) {
      if (!spool.has_pages(cpu) || (is_split && pages_in_epoch(machine, cpu, epoch)().empty())) continue;
      ChunkSource chunks = is_split
                               ? packed(pages_in_epoch(machine, cpu, epoch), spool.record.layout, chunk_bytes)
                               : spool.chunks(cpu, chunk_bytes);
      buffer.cpus.push_back({cpu, [this, chunks = std::move(chunks)] {
                               watch_room(room_holder_);
                               return chunks();
                             }});
    }
    write(name, [&](const File& file) { write_trace(file, spool.header, {buffer}); });
  }

  void write_host() {
    SpooledMachine& host = machines_.front().spool;
    host.header.annex = host.record.annex;
    write_trace_file("trace.dat", machines_.front(), 0);
  }

  void tighten_by_containment() {
    std::vector<Tightening> wanted;
    std::vector<Annex*> annexes;
    for (FinishedMachine& guest : machines_) {
      SpooledMachine& spool = guest.spool;
      if (!spool.record.tighten || guest.map.epoch_count() != 1 || guest.map.method() == "kvm") continue;
      GuestEvents events{as_threads(spool.record.vcpu_threads), spool.ranges,
                         [&spool](std::uint32_t cpu) { return stamps_of(spool, cpu); }};
      if (std::all_of(events.threads.begin(), events.threads.end(),
                      [](Pid thread) { return thread == Pid::kIdle; }))
        continue;
      wanted.push_back({std::move(events), spool.model, spool.evidence, &guest.map});
      annexes.push_back(&spool.record.annex);
    }
    if (wanted.empty()) return;
    std::vector<InputFile> host_file;
    host_file.push_back({folder_.open_file(draft_name("trace.dat"))});
    const Recording host(std::move(host_file), {.parsing = FormatParsing::kInChild, .find_threads = false});
    tighten(host.required_host().file(), wanted);
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (const auto& note = wanted[i].note) annexes[i]->notes.push_back(*note);
    }
  }

  static void judge_by_held_out(FinishedMachine& guest, const TimeShift& shift, std::size_t epoch) {
    for (std::uint32_t cpu = 0; cpu < guest.spool.record.cpu_count; ++cpu) {
      const auto& epochs = guest.map.vcpus[cpu].epochs;
      for (const Bracket& probe : guest.spool.held_out[cpu]) {
        const auto started =
            std::count_if(epochs.begin(), epochs.end(), [&](auto& e) { return e.host_from <= probe.earliest; });
        const auto error = shift.error(CpuId{cpu}, probe.guest);
        if (!error || started != static_cast<std::ptrdiff_t>(epoch) + 1) continue;
        const HostStamp host = shift.to_host(CpuId{cpu}, probe.guest);
        ++guest.held_out_checked;
        if (host + *error >= probe.earliest && host - *error <= probe.latest) ++guest.held_out_agreeing;
      }
    }
  }

  void write_guest(FinishedMachine& guest) {
    SpooledMachine& spool = guest.spool;
    Annex& annex = spool.record.annex;
    annex.sync_method = guest.map.method();
    annex.fitted = annex.sync_method.ends_with(name_of(Source::kContainment));
    for (std::string& note : guest.map.notes()) annex.notes.push_back(std::move(note));
    for (std::size_t epoch = 0; epoch < guest.files.size(); ++epoch)
      judge_by_held_out(guest, guest.map.time_shift(epoch), epoch);
    if (guest.held_out_agreeing < guest.held_out_checked) {
      annex.notes.push_back(fmt::format("{} of {} probes that were kept out of the fit contradict its bound",
                                        guest.held_out_checked - guest.held_out_agreeing,
                                        guest.held_out_checked));
    }

    TraceHeader& header = spool.header;
    header.annex = annex;
    header.host_trace_id = machines_.front().spool.header.trace_id;
    for (std::size_t epoch = 0; epoch < guest.files.size(); ++epoch) {
      header.trace_id = guest.trace_ids[epoch];
      header.time_shift = guest.map.time_shift(epoch);
      write_trace_file(guest.files[epoch], guest, epoch);
      is_exact_throughout(guest) ? guest.bounds.add(0, spool.tally.events) : measure_bounds(guest, epoch);
    }
  }

  const Folder& folder_;
  std::deque<FinishedMachine> machines_;
  std::vector<std::string> written_;
  std::map<std::string, std::size_t> parts_;  // a guest has one for each epoch of each connection
  File room_holder_;                          // of the disk space that the next file gets
};

}  // namespace

bool has_journals(const Folder& folder) { return contains(folder.names(), journal_name(0)); }

Finished finish_recording(const Folder& folder) { return Finisher(folder).run(); }

}  // namespace tsync
