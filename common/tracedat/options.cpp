#include "common/tracedat/options.h"

#include <zlib.h>

#include <cstdlib>

#include "common/base/codec.h"
#include "common/base/cpus.h"
#include "common/base/grow.h"
#include "common/base/text.h"

namespace tsync::tracedat {
namespace {

constexpr std::string_view kPrivateMagic = "tsync";

using Samples = std::vector<std::vector<SyncSample>>;

// The error of each TIME_SHIFT sample. The digest ties it to those samples, since trace-cmd can
// replace them while it copies this option.
struct Bounds {
  std::uint64_t digest = 0;
  std::vector<std::int64_t> errors;

  static void fields(auto& self, auto&& field) {
    field(1, self.digest);
    field(2, self.errors);
  }
};

Bounds bounds_of(const TimeShift& shift) {
  constexpr std::uint64_t kPrime = 0x100000001b3;
  Bounds bounds;
  for (std::size_t cpu = 0; cpu < shift.vcpu_count(); ++cpu) {
    for (const SyncSample& sample : shift.samples(cpu)) {
      for (const auto value : {sample.time, sample.offset}) {
        bounds.digest = (bounds.digest ^ static_cast<std::uint64_t>(value)) * kPrime;
      }
      bounds.errors.push_back(sample.error);
    }
  }
  return bounds;
}

void read_bounds(std::string_view payload, TimeShift& shift) {
  const auto stored = codec::decode<Bounds>(payload);
  const Bounds present = bounds_of(shift);
  if (stored.digest != present.digest || stored.errors.size() != present.errors.size()) {
    fail("its error bounds belong to another clock map");
  }
  Samples vcpus(shift.vcpu_count());
  auto error = stored.errors.begin();
  for (std::size_t cpu = 0; cpu < vcpus.size(); ++cpu) {
    for (SyncSample sample : shift.samples(cpu)) {
      sample.error = *error++;
      vcpus[cpu].push_back(sample);
    }
  }
  shift = TimeShift(std::move(vcpus), shift.flags());
}

std::uint32_t read_cpu_count(ByteReader& in) {
  const auto count = in.get<std::uint32_t>();
  if (count > kMaxCpus) fail("{} CPUs are past the limit of {}", count, kMaxCpus);
  return count;
}

void read_time_shift(ByteReader& in, TraceHeader& header) {
  const auto host_id = in.get<std::uint64_t>();
  const auto flags = in.get<std::uint32_t>();
  Samples vcpus(read_cpu_count(in));
  for (auto& samples : vcpus) {
    const auto count = in.get<std::uint32_t>();
    if (count > in.remaining() / 24) fail("it counts more samples than it holds");
    samples.resize(count);
    for (auto& sample : samples) sample.time = in.get<std::int64_t>();
    for (auto& sample : samples) sample.offset = in.get<std::int64_t>();
    for (auto& sample : samples) sample.scaling = in.get<std::uint64_t>();
  }
  if (in.remaining() > 0) {
    for (auto& samples : vcpus) {
      for (auto& sample : samples) sample.fraction = in.get<std::uint64_t>();
    }
  }
  header.host_trace_id = host_id;
  header.time_shift = TimeShift(std::move(vcpus), flags);
}

std::string time_shift_payload(const TraceHeader& header) {
  const TimeShift& shift = header.time_shift;
  ByteWriter out(header.layout.big_endian);
  out.put<std::uint64_t>(header.host_trace_id)
      .put<std::uint32_t>(shift.flags())
      .put<std::uint32_t>(shift.vcpu_count());
  for (std::size_t cpu = 0; cpu < shift.vcpu_count(); ++cpu) {
    const auto samples = shift.samples(cpu);
    out.put<std::uint32_t>(samples.size());
    for (const auto& sample : samples) out.put<std::int64_t>(sample.time);
    for (const auto& sample : samples) out.put<std::int64_t>(sample.offset);
    for (const auto& sample : samples) out.put<std::uint64_t>(sample.scaling);
  }
  for (std::size_t cpu = 0; cpu < shift.vcpu_count(); ++cpu) {
    for (const auto& sample : shift.samples(cpu)) out.put<std::uint64_t>(sample.fraction);
  }
  return out.str();
}

GuestEntry read_guest(ByteReader& in) {
  GuestEntry guest{std::string(in.c_string()), in.get<std::uint64_t>(), {}};
  guest.threads.resize(read_cpu_count(in));
  for (std::size_t left = guest.threads.size(); left > 0; --left) {
    const auto cpu = in.get<std::uint32_t>();
    const auto thread = in.get<std::int32_t>();
    // Some list only the CPUs that they found, and then the count is not the highest number.
    if (cpu < kMaxCpus) grown_to(guest.threads, cpu) = std::max(thread, 0);
  }
  return guest;
}

std::string active_clock(std::string_view list) {
  const auto open = list.find('[');
  return std::string(open == std::string_view::npos ? trim(list)
                                                    : list.substr(open + 1, list.find(']', open) - open - 1));
}

std::int64_t wrapping_sum(std::int64_t total, const std::string& number) {
  return static_cast<std::int64_t>(Wide{total} + std::strtoll(number.c_str(), nullptr, 0));
}

}  // namespace

bool read_option(std::uint16_t id, std::string_view payload, TraceHeader& header) {
  ByteReader in(payload, header.layout.big_endian);
  const auto text = [&] { return std::string(payload.substr(0, payload.find('\0'))); };
  switch (id) {
    case kDate:
      header.date_us = wrapping_sum(header.date_us.value_or(0), text());
      return true;
    case kOffset:
      header.offset_ns = wrapping_sum(header.offset_ns, text());
      return true;
    case kCpuStat:
      header.cpu_stats.push_back(text());
      return true;
    case kProcMaps:
      header.process_maps.push_back(text());
      return true;
    case kTraceClock:
      header.clock = active_clock(text());
      return true;
    case kUname:
      header.uname = text();
      return true;
    case kVersion:
      header.writer = text();
      return true;
    case kCpuCount:
      if (payload.size() != 4) fail("it has {} bytes where a CPU count has 4", payload.size());
      header.cpu_count = std::max(header.cpu_count, read_cpu_count(in));
      return true;
    case kTraceId:
      header.trace_id = in.get<std::uint64_t>();
      return true;
    case kTimeShift:
      read_time_shift(in, header);
      return true;
    case kGuest:
      header.guests.push_back(read_guest(in));
      return true;
    case kTsc2Nsec: {
      const TickScale scale{in.get<std::uint32_t>(), in.get<std::uint32_t>(), in.get<std::uint64_t>()};
      if (scale.shift > 63) fail("it shifts by {} bits", scale.shift);
      header.scale = scale;
      return true;
    }
    case kAnnex:
    case kBounds:
      if (!payload.starts_with(kPrivateMagic)) return false;
      payload.remove_prefix(kPrivateMagic.size());
      if (id == kAnnex) header.annex = codec::decode<Annex>(payload);
      if (id == kBounds) read_bounds(payload, header.time_shift);
      return true;
    default:  // these say nothing about events or times
      return id == kSeal || id == kHook || id == kBtfFile || id == kLastBootInfo || id == kModulesFile;
  }
}

Seal Seal::over(std::string_view file_start, std::uint64_t options_at, std::string_view options) {
  uLong checksum = 0;
  for (const std::string_view part : {file_start, options})
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(part.data()), part.size());
  return {options_at, static_cast<std::uint32_t>(checksum)};
}

std::string Seal::payload(bool big_endian) const {
  return ByteWriter(big_endian).bytes("seal").put<std::uint64_t>(options_at).put<std::uint32_t>(checksum).str();
}

void write_option(ByteWriter& out, std::uint16_t id, std::string_view payload) {
  out.put<std::uint16_t>(id).blob<std::uint32_t>(payload);
}

void write_options(ByteWriter& out, const TraceHeader& header) {
  const auto payload = [&] { return ByteWriter(header.layout.big_endian); };
  const auto text = [&](Id id, std::string_view value) {
    if (!value.empty()) write_option(out, id, payload().c_string(value).str());
  };
  write_option(out, kCpuCount, payload().put<std::uint32_t>(header.cpu_count).str());
  write_option(out, kTraceId, payload().put<std::uint64_t>(header.trace_id).str());
  if (!header.clock.empty()) text(kTraceClock, "[" + header.clock + "]\n");
  text(kUname, header.uname);
  text(kVersion, header.writer);
  if (header.offset_ns != 0) text(kOffset, std::to_string(header.offset_ns));
  if (header.date_us) text(kDate, fmt::format("{:#x}", *header.date_us));
  for (const auto& stats : header.cpu_stats) text(kCpuStat, stats);
  for (const auto& maps : header.process_maps) text(kProcMaps, maps);
  if (const TickScale& scale = header.scale) {
    write_option(out, kTsc2Nsec,
                 payload()
                     .put<std::uint32_t>(scale.multiplier)
                     .put<std::uint32_t>(scale.shift)
                     .put<std::uint64_t>(scale.start)
                     .str());
  }
  for (const GuestEntry& guest : header.guests) {
    ByteWriter entry = payload();
    entry.c_string(guest.name).put<std::uint64_t>(guest.trace_id).put<std::uint32_t>(guest.threads.size());
    for (std::size_t cpu = 0; cpu < guest.threads.size(); ++cpu) {
      entry.put<std::uint32_t>(cpu).put<std::int32_t>(guest.threads[cpu]);
    }
    write_option(out, kGuest, entry.str());
  }
  if (header.time_shift.vcpu_count() > 0) {
    write_option(out, kTimeShift, time_shift_payload(header));
    write_option(out, kBounds, std::string(kPrivateMagic) + codec::encode(bounds_of(header.time_shift)));
  }
  if (header.annex) write_option(out, kAnnex, std::string(kPrivateMagic) + codec::encode(*header.annex));
}

}  // namespace tsync::tracedat
