#include "host/timeline/stacks.h"

#include "common/base/text.h"

namespace tsync {

void stack_addresses(const Event& event, std::vector<std::uint64_t>& addresses, std::uint32_t long_size) {
  addresses.clear();
  const std::string_view payload = event.payload();
  if (!is_stack(*event.format)) return addresses.push_back(event.format->field("caller")->bits(payload));
  if (long_size == 0) long_size = event.stream->buffer->layout.long_size;
  const std::uint64_t all_ones = ~std::uint64_t{0} >> (64 - 8 * long_size);
  // The format declares 8 frames whatever the record holds. Old kernels give no count.
  const Field* count = event.format->field("size");
  const std::uint64_t most =
      count != nullptr && count->bits(payload) != 0 ? count->bits(payload) : payload.size();
  for (std::size_t at = event.format->field("caller")->offset;
       at + long_size <= payload.size() && addresses.size() < most; at += long_size) {
    const std::uint64_t address = load_sized(payload.data() + at, long_size, event.stream->big_endian);
    if (address == 0 || address == all_ones) break;
    addresses.push_back(address);
  }
}

void write_kernel_function(const MachineFile& file, std::uint64_t address, TextBuffer& out) {
  const Symbol* symbol = file.symbols().find(address);
  symbol != nullptr ? out.put(symbol->name) : out.put_address(address);
}

FrameNames::FrameNames(const MachineFile& file) : file_(file) {
  for (const std::string& text : file.header().process_maps) {
    const auto lines = split(text, "\n");  // "pid count name", then "start end path", all in hexadecimal
    const auto pid =
        lines.empty() ? std::nullopt : parse_integer<std::int32_t>(lines[0].substr(0, lines[0].find(' ')), 16);
    if (!pid) continue;
    std::vector<Mapping> mappings;
    std::unordered_map<std::string_view, std::uint64_t> file_starts;
    for (std::size_t i = 1; i < lines.size(); ++i) {
      const auto words = split(lines[i], " ");
      if (words.size() < 3) continue;
      const auto start = parse_integer<std::uint64_t>(words[0], 16);
      const auto end = parse_integer<std::uint64_t>(words[1], 16);
      if (start && end)
        mappings.push_back({*start, *end, file_starts.try_emplace(words[2], *start).first->second, words[2]});
    }
    std::sort(mappings.begin(), mappings.end(), [](auto& a, auto& b) { return a.start < b.start; });
    processes_[*pid] = std::move(mappings);
  }
}

void FrameNames::write(const Event& stack, std::uint64_t address, TextBuffer& out) const {
  if (stack.format->kind != EventFormat::Kind::kUserStack) return write_kernel_function(file_, address, out);
  const Field* tgid = stack.format->field("tgid");
  const auto process = processes_.find(tgid != nullptr ? static_cast<std::int32_t>(tgid->bits(stack.payload()))
                                                       : raw(stack.pid()));
  if (process != processes_.end()) {
    const auto& mappings = process->second;
    const auto after =
        std::partition_point(mappings.begin(), mappings.end(), [&](auto& m) { return m.start <= address; });
    if (after != mappings.begin() && address < after[-1].end) {
      out.put(after[-1].path);
      out.put('+');
      address -= after[-1].file_start;
    }
  }
  out.put_address(address);
}

}  // namespace tsync
