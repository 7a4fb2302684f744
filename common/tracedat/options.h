#pragma once

#include <string>
#include <string_view>

#include "common/tracedat/header.h"

// The options and metadata blocks of trace.dat, both ways. docs/files.md lists what is written.
namespace tsync::tracedat {

inline constexpr std::string_view kMagic = "\x17\x08\x44tracing";
inline constexpr std::size_t kSectionHeaderSize = 16;
inline constexpr std::uint16_t kSectionCompressed = 1;

// Options and sections share these.
enum Id : std::uint16_t {
  kDone = 0,  // as a section: options
  kDate = 1,
  kCpuStat = 2,
  kBuffer = 3,
  kTraceClock = 4,
  kUname = 5,
  kHook = 6,
  kOffset = 7,
  kCpuCount = 8,
  kVersion = 9,
  kProcMaps = 10,
  kTraceId = 11,
  kTimeShift = 12,
  kGuest = 13,
  kTsc2Nsec = 14,
  kStrings = 15,
  kHeaderInfo = 16,
  kFtraceEvents = 17,
  kEventFormats = 18,
  kKallsyms = 19,
  kPrintk = 20,
  kCmdlines = 21,
  kBufferText = 22,
  kBtfFile = 23,
  kLastBootInfo = 24,
  kModulesFile = 25,
  kAnnex = 0x7473,   // ours
  kBounds = 0x7474,  // ours; belongs to kTimeShift
  kSeal = 0x7475,    // ours; the first option
};

// Applies an option that holds no file offset. False if its id is unknown; throws if it is malformed.
bool read_option(std::uint16_t id, std::string_view payload, TraceHeader& header);

void write_option(ByteWriter& out, std::uint16_t id, std::string_view payload);
void write_options(ByteWriter& out, const TraceHeader& header);

// A checksum of what zstd's do not cover: the start of the file, and the options that follow the seal.
// It names its own place, since trace-cmd moves options, and changes the offsets in them, when it copies a
// file.
struct Seal {
  static constexpr std::size_t kSize = 16;

  std::uint64_t options_at = 0;
  std::uint32_t checksum = 0;

  static Seal over(std::string_view file_start, std::uint64_t options_at, std::string_view options);
  std::string payload(bool big_endian) const;
};

}  // namespace tsync::tracedat
