#include "common/tracedat/writer.h"

#include <zstd.h>

#include <map>

#include "common/tracedat/compression.h"
#include "common/tracedat/options.h"

namespace tsync {
namespace {

using namespace tracedat;

constexpr std::string_view kDescription = "tsync";  // string 0, shared by all sections

struct Extent {
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
};

struct BufferPlace {
  std::uint64_t section = 0;
  std::vector<Extent> cpus;
};

class Writer {
 public:
  Writer(const File& file, const TraceHeader& header, const std::vector<BufferSource>& buffers)
      : file_(file), header_(header), buffers_(buffers) {
    for (const auto& buffer : buffers) places_.push_back({0, std::vector<Extent>(buffer.cpus.size())});
  }

  void write() {
    end_ = file_start(0).size();
    write_metadata();
    append(section_header(kStrings, 0, kDescription.size() + 1) + bytes().c_string(kDescription).str());

    const std::uint64_t options = end_;
    end_ += options_section(options).size();  // its size does not depend on the offsets still missing
    for (std::size_t i = 0; i < buffers_.size(); ++i) write_buffer(buffers_[i], places_[i]);
    file_.write_at(options, options_section(options));
    file_.write_at(0, file_start(options));
  }

 private:
  ByteWriter bytes() const { return ByteWriter(header_.layout.big_endian); }

  std::string file_start(std::uint64_t options_at) const {
    return bytes()
        .bytes(kMagic)
        .c_string("7")
        .put<std::uint8_t>(header_.layout.big_endian)
        .put<std::uint8_t>(header_.layout.long_size)
        .put<std::uint32_t>(header_.layout.size)
        .c_string("zstd")
        .c_string(ZSTD_versionString())
        .put<std::uint64_t>(options_at)
        .str();
  }

  void append(std::string_view data) {
    file_.write_at(end_, data);
    end_ += data.size();
  }

  std::string section_header(Id id, std::uint16_t flags, std::uint64_t size) const {
    return bytes()
        .put<std::uint16_t>(id)
        .put<std::uint16_t>(flags)
        .put<std::uint32_t>(0)
        .put<std::uint64_t>(size)
        .str();
  }

  std::string with_sizes(const Chunk& chunk) const {
    return bytes()
        .put<std::uint32_t>(chunk.packed.size())
        .put<std::uint32_t>(chunk.plain_size)
        .bytes(chunk.packed)
        .str();
  }

  void write_block(Id id, const ByteWriter& body) { write_packed_block(id, compress_zstd(body.str())); }

  void write_packed_block(Id id, const std::string& frame) {
    blocks_[id] = end_;
    const std::string packed =
        with_sizes({frame, static_cast<std::uint32_t>(size_within_zstd(frame).value_or(0))});
    append(section_header(id, kSectionCompressed, packed.size()));
    append(packed);
  }

  void write_metadata() {
    write_block(kHeaderInfo, bytes()
                                 .c_string("header_page")
                                 .blob<std::uint64_t>(header_.header_page)
                                 .c_string("header_event")
                                 .blob<std::uint64_t>(header_.header_event));
    std::map<std::string, std::vector<std::string_view>> systems;
    for (const auto& format : header_.formats) systems[format.system].push_back(format.text);
    const auto put_formats = [](ByteWriter& out, const std::vector<std::string_view>& texts) {
      out.put<std::uint32_t>(texts.size());
      for (const auto text : texts) out.blob<std::uint64_t>(text);
    };
    ByteWriter ftrace = bytes();
    put_formats(ftrace, systems["ftrace"]);
    write_block(kFtraceEvents, ftrace);
    systems.erase("ftrace");
    ByteWriter others = bytes().put<std::uint32_t>(systems.size());
    for (const auto& [system, texts] : systems) put_formats(others.c_string(system), texts);
    write_block(kEventFormats, others);
    header_.packed_symbols.empty() ? write_block(kKallsyms, bytes().blob<std::uint32_t>(header_.symbols))
                                   : write_packed_block(kKallsyms, header_.packed_symbols);
    write_block(kPrintk, bytes().blob<std::uint32_t>(header_.printk));
    write_block(kCmdlines, bytes().blob<std::uint64_t>(header_.task_names));
  }

  std::string options_section(std::uint64_t at) const {
    ByteWriter out = bytes();
    for (const auto& [id, offset] : blocks_) write_option(out, id, bytes().put<std::uint64_t>(offset).str());
    write_options(out, header_);
    for (std::size_t i = 0; i < buffers_.size(); ++i) {
      const BufferSource& buffer = buffers_[i];
      ByteWriter option = bytes();
      option.put<std::uint64_t>(places_[i].section).c_string(buffer.name).c_string(buffer.clock);
      option.put<std::uint32_t>(buffer.page_size).put<std::uint32_t>(buffer.cpus.size());
      for (std::size_t k = 0; k < buffer.cpus.size(); ++k) {
        const Extent& extent = places_[i].cpus[k];
        option.put<std::uint32_t>(buffer.cpus[k].cpu)
            .put<std::uint64_t>(extent.offset)
            .put<std::uint64_t>(extent.size);
      }
      write_option(out, kBuffer, option.str());
    }
    write_option(out, kDone, bytes().put<std::uint64_t>(0).str());
    ByteWriter sealed = bytes();
    write_option(sealed, kSeal, Seal::over(file_start(at), at, out.str()).payload(header_.layout.big_endian));
    sealed.bytes(out.str());
    return section_header(kDone, 0, sealed.str().size()) + sealed.str();
  }

  void write_buffer(const BufferSource& buffer, BufferPlace& place) {
    place.section = end_;
    end_ += kSectionHeaderSize;
    for (std::size_t i = 0; i < buffer.cpus.size(); ++i)
      place.cpus[i] = write_cpu(buffer.cpus[i], buffer.page_size);
    file_.write_at(place.section,
                   section_header(kBuffer, kSectionCompressed, end_ - place.section - kSectionHeaderSize));
  }

  Extent write_cpu(const CpuSource& source, std::uint32_t page_size) {
    const std::uint64_t start = (end_ + page_size - 1) / page_size * page_size;
    end_ = start + 4;

    std::uint32_t chunks = 0;
    for (; const auto chunk = source.next_chunk(); ++chunks) append(with_sizes(*chunk));
    file_.write_at(start, bytes().put<std::uint32_t>(chunks).str());
    return {start, end_ - start};
  }

  const File& file_;
  const TraceHeader& header_;
  const std::vector<BufferSource>& buffers_;
  std::map<Id, std::uint64_t> blocks_;
  std::vector<BufferPlace> places_;
  std::uint64_t end_ = 0;
};

}  // namespace

ChunkSource packed(PageSource pages, const PageLayout& layout, std::size_t chunk_bytes) {
  return [pages = std::move(pages), layout, size = std::max<std::size_t>(chunk_bytes, layout.size),
          pending = std::string(), at = std::size_t{0}, more = true]() mutable -> std::optional<Chunk> {
    while (more && pending.size() - at < size) {
      const std::string next = pages();
      more = !next.empty();
      pending.erase(0, std::exchange(at, 0)).append(next);
    }
    const std::string_view plain = std::string_view(pending).substr(at, size);
    at += plain.size();
    return plain.empty() ? std::nullopt
                         : std::optional(Chunk::pack(plain, ChunkSummary::of(plain, layout).kinds));
  };
}

void write_trace(const File& file, const TraceHeader& header, const std::vector<BufferSource>& buffers) {
  Writer(file, header, buffers).write();
}

}  // namespace tsync
