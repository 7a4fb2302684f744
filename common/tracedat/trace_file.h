#pragma once

#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/tracedat/compression.h"
#include "common/tracedat/header.h"

namespace tsync {

struct CpuExtent {
  std::uint32_t cpu = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct TraceBuffer {
  std::string name;  // empty for the top buffer
  std::string clock;
  PageLayout layout;
  Compression compression = Compression::kNone;
  std::vector<CpuExtent> cpus;
};

// An untrusted trace.dat file of version 6 or 7. Const members are safe from any thread.
class TraceFile {
 public:
  explicit TraceFile(File file);

  const File& file() const { return file_; }
  int version() const { return version_; }
  const TraceHeader& header() const { return header_; }
  const std::vector<TraceBuffer>& buffers() const { return buffers_; }
  const std::vector<std::string>& warnings() const { return warnings_; }
  bool cut_short() const { return cut_short_; }
  // Its options fail their checksum, so its clock map and its list of CPUs cannot be trusted.
  bool seal_broken() const { return seal_broken_; }
  std::string read_symbols() const;

 private:
  class Input;

  void read_start(Input& in);
  void read_version6(Input& in);
  void read_cpu_table6(Input& in, const std::string& name, bool has_clock);
  void read_version7(Input& in);
  void check_seal(std::uint64_t start_size, std::uint64_t options_at, std::string_view body);
  void settle_options();
  void read_options7(std::string_view body, std::uint64_t& next);
  void read_buffer7(ByteReader in);
  void read_block(std::uint16_t id, Input& in);
  void apply_option(std::uint16_t id, std::string_view payload);
  void salvage_pages(std::uint64_t first_section);
  std::string read_section(std::uint64_t offset, std::uint16_t id) const;
  void add_buffer(TraceBuffer buffer);

  File file_;
  std::uint64_t size_;
  int version_ = 0;
  Compression compression_ = Compression::kNone;
  TraceHeader header_;
  std::vector<TraceBuffer> buffers_;
  std::uint64_t symbols_at_ = 0;
  std::uint32_t blocks_read_ = 0;  // a bit for each id
  std::size_t streams_ = 0;
  std::vector<std::string> warnings_;
  bool cut_short_ = false;
  bool sealed_ = false;
  bool seal_broken_ = false;
  std::string bounds_;  // that option, which waits for all the others
};

}  // namespace tsync
