#include "common/tracedat/trace_file.h"

#include <algorithm>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/tracedat/options.h"
#include "common/tracedat/salvage.h"

namespace tsync {
namespace {

using namespace tracedat;

constexpr std::uint64_t kMaxBlock = 256 << 20;
constexpr std::uint32_t kMaxFormats = 65536;  // event ids have 16 bits
constexpr std::size_t kMaxOptions = 1 << 20;
constexpr std::size_t kMaxOptionSections = 1024;
constexpr std::size_t kMaxStreams = 2 * kMaxCpus;
constexpr std::size_t kMaxWarnings = 32;

class CutShort : public Error {
 public:
  CutShort() : Error("it is cut short") {}
};

}  // namespace

// Reads on from a place in the file, or through a section that is already in memory.
class TraceFile::Input {
 public:
  Input(const TraceFile& owner, std::uint64_t at) : owner_(owner), at_(at) {}
  Input(const TraceFile& owner, std::string section) : owner_(owner), section_(std::move(section)) {}

  std::uint64_t position() const { return at_; }

  void skip(std::uint64_t size) {
    const std::uint64_t end = section_ ? section_->size() : owner_.size_;
    if (at_ > end || size > end - at_) throw CutShort();
    at_ += size;
  }
  std::string bytes(std::uint64_t size) {
    if (size > kMaxBlock) fail("a block of {} bytes is past the limit of {}", size, kMaxBlock);
    skip(size);
    return section_ ? section_->substr(at_ - size, size) : owner_.file_.read_at(at_ - size, size);
  }
  template <class T>
  T get() {
    return ByteReader(bytes(sizeof(T)), owner_.header_.layout.big_endian).get<T>();
  }
  template <class Length>
  std::string blob() {
    return bytes(get<Length>());
  }
  std::string c_string() {
    constexpr std::size_t kLongest = 256;
    const std::string ahead = section_ ? section_->substr(at_, kLongest) : owner_.file_.read_at(at_, kLongest);
    std::string text = ahead.substr(0, ahead.find('\0'));
    if (text.size() == kLongest) fail("a name has no end");
    skip(text.size() + 1);
    return text;
  }

 private:
  const TraceFile& owner_;
  std::optional<std::string> section_;
  std::uint64_t at_ = 0;
};

TraceFile::TraceFile(File file) : file_(std::move(file)), size_(file_.size()) {
  try {
    Input in(*this, 0);
    read_start(in);
    version_ == 6 ? read_version6(in) : read_version7(in);
    settle_options();
  } catch (const CutShort&) {
    fail("cannot read {}: it is cut short before its first event; copy it again", file_.name());
  } catch (const Error& error) {
    fail("cannot read {}: {}", file_.name(), error.what());
  }
  if (header_.annex && header_.annex->version > kRecordingVersion) {
    fail("cannot read {}: it has recording format {} and this release knows {}; upgrade tsync", file_.name(),
         header_.annex->version, kRecordingVersion);
  }
}

// What rests on several options, which may come in any order.
void TraceFile::settle_options() {
  if (!bounds_.empty()) apply_option(kBounds, std::string(bounds_));
  std::string().swap(bounds_);
  for (TraceBuffer& buffer : buffers_) {
    if (buffer.name.empty() && !buffer.clock.empty()) header_.clock = buffer.clock;
    for (const CpuExtent& extent : buffer.cpus) header_.cpu_count = std::max(header_.cpu_count, extent.cpu + 1);
    buffer.layout.long_size = header_.layout.long_size;
  }
  for (TraceBuffer& buffer : buffers_) {
    if (buffer.clock.empty()) buffer.clock = header_.clock;
  }
}

void TraceFile::read_start(Input& in) {
  const std::string magic = file_.read_at(0, kMagic.size());
  if (magic.starts_with("\x1f\x8b")) fail("it is gzipped; unpack it with gunzip first");
  if (magic != kMagic) fail("it is not a trace.dat file");
  in.skip(magic.size());
  const std::string version = in.c_string();
  if (version != "6" && version != "7") fail("it has version '{}', and only 6 and 7 are known", version);
  version_ = version[0] - '0';
  header_.layout.big_endian = in.get<std::uint8_t>() != 0;
  in.skip(1);  // the size of a user-space long; the kernel's is in header_page
  header_.layout.size = in.get<std::uint32_t>();
}

void TraceFile::read_block(std::uint16_t id, Input& in) {
  const auto read_formats = [&](const std::string& system) {
    for (auto count = in.get<std::uint32_t>(); count > 0; --count) {
      if (header_.formats.size() == kMaxFormats) fail("it has more than {} event formats", kMaxFormats);
      header_.formats.push_back({system, in.blob<std::uint64_t>()});
    }
  };
  if (id == kHeaderInfo) {
    in.c_string();
    header_.header_page = in.blob<std::uint64_t>();
    in.c_string();
    header_.header_event = in.blob<std::uint64_t>();
    header_.layout.long_size = PageLayout::describe(header_.header_page, header_.layout.big_endian).long_size;
  } else if (id == kFtraceEvents) {
    read_formats("ftrace");
  } else if (id == kEventFormats) {
    const auto systems = in.get<std::uint32_t>();
    if (systems > kMaxFormats) fail("it has more than {} event systems", kMaxFormats);
    for (std::uint32_t i = 0; i < systems; ++i) read_formats(in.c_string());
  } else if (id == kKallsyms) {
    symbols_at_ = in.position();
    in.skip(in.get<std::uint32_t>());
  } else if (id == kPrintk) {
    header_.printk = in.blob<std::uint32_t>();
  } else {
    header_.task_names = in.blob<std::uint64_t>();
  }
}

std::string TraceFile::read_symbols() const {
  if (symbols_at_ == 0) return {};
  Input in = version_ == 6 ? Input(*this, symbols_at_) : Input(*this, read_section(symbols_at_, kKallsyms));
  return in.blob<std::uint32_t>();
}

void TraceFile::apply_option(std::uint16_t id, std::string_view payload) {
  if (header_.cpu_stats.size() + header_.process_maps.size() + header_.guests.size() > kMaxOptions) {
    fail("it has more than {} options", kMaxOptions);
  }
  std::string warning;
  try {
    if (!read_option(id, payload, header_)) warning = fmt::format("option {} is unknown and was skipped", id);
  } catch (const Error& error) {
    warning = fmt::format("option {} was skipped: {}", id, error.what());
  }
  if (!warning.empty() && warnings_.size() < kMaxWarnings && !contains(warnings_, warning))
    warnings_.push_back(warning);
}

void TraceFile::add_buffer(TraceBuffer buffer) {
  if (!buffer.layout.valid()) fail("its page size of {} bytes is impossible", buffer.layout.size);
  std::erase_if(buffer.cpus, [](const CpuExtent& extent) { return extent.size == 0; });
  streams_ += std::max<std::size_t>(buffer.cpus.size(), 1);
  if (streams_ > kMaxStreams) fail("it has more than {} per-CPU buffers", kMaxStreams);
  for (const CpuExtent& extent : buffer.cpus) {
    if (extent.cpu >= kMaxCpus) fail("CPU {} is past the limit of {}", extent.cpu, kMaxCpus);
    if (extent.offset > size_ || extent.size > size_ - extent.offset) cut_short_ = true;
  }
  std::stable_sort(buffer.cpus.begin(), buffer.cpus.end(), [](auto& a, auto& b) { return a.cpu < b.cpu; });
  const auto place = buffer.name.empty() ? buffers_.begin() : buffers_.end();
  buffers_.insert(place, std::move(buffer));
}

void TraceFile::read_version6(Input& in) {
  for (std::uint16_t id = kHeaderInfo; id <= kCmdlines; ++id) read_block(id, in);
  const auto cpus = in.get<std::uint32_t>();
  if (cpus > kMaxCpus) fail("{} CPUs are past the limit of {}", cpus, kMaxCpus);

  std::vector<std::pair<std::uint64_t, std::string>> instances;
  bool has_clock = false;
  if (file_.read_at(in.position(), 7) == "options") {
    in.skip(10);
    for (std::uint16_t id; (id = in.get<std::uint16_t>()) != kDone;) {
      const std::string payload = in.blob<std::uint32_t>();
      has_clock = has_clock || id == kTraceClock;
      if (id != kBuffer) {
        id == kBounds ? void(bounds_ = payload) : apply_option(id, payload);
        continue;
      }
      ByteReader option(payload, header_.layout.big_endian);
      const auto offset = option.get<std::uint64_t>();
      instances.emplace_back(offset, option.c_string());
    }
  }
  header_.cpu_count = cpus;
  read_cpu_table6(in, "", has_clock);
  for (const auto& [offset, name] : instances) {
    try {
      Input table(*this, offset);
      read_cpu_table6(table, name, has_clock);
    } catch (const CutShort&) {
      cut_short_ = true;
    }
  }
}

void TraceFile::read_cpu_table6(Input& in, const std::string& name, bool has_clock) {
  const std::string label = in.bytes(10);
  if (label.starts_with("latency")) fail("it holds a latency tracer's text, not events; use trace-cmd report");
  if (!label.starts_with("flyrecord")) fail("its table of CPUs is missing");
  TraceBuffer buffer{.name = name, .layout = header_.layout};
  for (std::uint32_t cpu = 0; cpu < header_.cpu_count; ++cpu) {
    buffer.cpus.push_back({cpu, in.get<std::uint64_t>(), in.get<std::uint64_t>()});
  }
  if (has_clock) {
    constexpr std::uint64_t kLongestList = 4096;  // some writers left the list out
    const auto length = in.get<std::uint64_t>();
    TraceHeader own;
    if (length > 0 && length < kLongestList) read_option(kTraceClock, in.bytes(length), own);
    if (printable(own.clock) == own.clock) buffer.clock = own.clock;
  }
  add_buffer(std::move(buffer));
}

std::string TraceFile::read_section(std::uint64_t offset, std::uint16_t id) const {
  Input in(*this, offset);
  if (in.get<std::uint16_t>() != id) fail("section {} is not where it should be", id);
  // The seal does not cover this flag, and we compress all but the options.
  const bool compressed = (in.get<std::uint16_t>() & kSectionCompressed) != 0 || (sealed_ && id != kDone);
  in.skip(4);
  const auto size = in.get<std::uint64_t>();
  if (!compressed) return in.bytes(size);
  const auto packed_size = in.get<std::uint32_t>();
  const auto plain_size = in.get<std::uint32_t>();
  if (plain_size > kMaxBlock) fail("a block of {} bytes is past the limit of {}", plain_size, kMaxBlock);
  const std::string packed = in.bytes(packed_size);
  std::string plain(plain_size, '\0');
  decompress(compression_, packed, plain.data(), plain.size());
  return plain;
}

void TraceFile::read_version7(Input& in) {
  compression_ = compression_named(in.c_string());
  in.c_string();
  auto next = in.get<std::uint64_t>();
  try {
    std::uint64_t total = 0;
    for (std::size_t count = 0; next != 0; ++count) {
      if (count == kMaxOptionSections || total > kMaxBlock) fail("its options never end");
      const std::string body = read_section(next, kDone);
      total += body.size();
      if (count == 0) check_seal(in.position(), next, body);
      read_options7(body, next);
    }
  } catch (const CutShort&) {
    if (header_.header_page.empty()) throw;
    cut_short_ = true;
    if (buffers_.empty()) salvage_pages(in.position());
  }
  if (header_.header_page.empty()) fail("it has no header section; was its recorder interrupted?");
}

void TraceFile::check_seal(std::uint64_t start_size, std::uint64_t options_at, std::string_view body) {
  constexpr std::size_t kOptionHeaderSize = 6;
  constexpr std::size_t kChecksumSize = 4;
  if (body.size() < kOptionHeaderSize + Seal::kSize) return;
  const std::string due =
      Seal::over(file_.read_at(0, start_size), options_at, body.substr(kOptionHeaderSize + Seal::kSize))
          .payload(header_.layout.big_endian);
  const std::string_view found = body.substr(kOptionHeaderSize, Seal::kSize);
  sealed_ = found.starts_with(std::string_view(due).substr(0, Seal::kSize - kChecksumSize));
  seal_broken_ = sealed_ && found != due;
}

void TraceFile::read_options7(std::string_view body, std::uint64_t& next) {
  for (ByteReader in(body, header_.layout.big_endian);;) {
    const auto id = in.get<std::uint16_t>();
    const std::string_view payload = in.bytes(in.get<std::uint32_t>());
    ByteReader option(payload, header_.layout.big_endian);
    if (id == kDone) {
      next = option.get<std::uint64_t>();
      return;
    }
    if (id == kBufferText) fail("it holds a latency tracer's text, not events; use trace-cmd report");
    if (id == kBuffer) {
      read_buffer7(option);
    } else if (id == kKallsyms) {
      symbols_at_ = option.get<std::uint64_t>();
    } else if (id == kBounds) {
      bounds_ = payload;
    } else if (id < kHeaderInfo || id > kCmdlines) {
      apply_option(id, payload);
    } else if ((blocks_read_ >> id & 1) == 0) {
      blocks_read_ |= 1U << id;
      Input block(*this, read_section(option.get<std::uint64_t>(), id));
      read_block(id, block);
    }
  }
}

void TraceFile::read_buffer7(ByteReader in) {
  const auto section_at = in.get<std::uint64_t>();
  TraceBuffer buffer{
      .name = std::string(in.c_string()), .clock = std::string(in.c_string()), .layout = header_.layout};
  const auto page_size = in.get<std::uint32_t>();
  if (page_size != 0) buffer.layout.size = page_size;
  for (auto count = in.get<std::uint32_t>(); count > 0; --count) {
    buffer.cpus.push_back({in.get<std::uint32_t>(), in.get<std::uint64_t>(), in.get<std::uint64_t>()});
  }
  Input section(*this, section_at);
  section.skip(2);
  if ((section.get<std::uint16_t>() & kSectionCompressed) != 0 || sealed_) buffer.compression = compression_;
  add_buffer(std::move(buffer));
}

void TraceFile::salvage_pages(std::uint64_t first_section) {
  TraceBuffer buffer{.clock = header_.clock, .layout = header_.layout, .compression = compression_};
  if (!buffer.layout.valid()) return;
  buffer.cpus = find_unlisted_cpus(file_, first_section, buffer);
  if (buffer.cpus.empty()) return;
  warnings_.emplace_back("its list of CPUs is lost, so they are numbered from 0 in the order found");
  add_buffer(std::move(buffer));
}

}  // namespace tsync
