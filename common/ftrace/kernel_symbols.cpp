#include "common/ftrace/kernel_symbols.h"

#include <bit>
#include <fstream>
#include <mutex>

#include "common/base/bytes.h"
#include "common/base/text.h"
#include "common/tracedat/compression.h"

namespace tsync {
namespace {

constexpr const char* kKallsyms = "/proc/kallsyms";

// The list goes by address, so it need not be read to its end.
std::string marker_symbols() {
  std::ifstream all(kKallsyms);
  std::string wanted;
  for (std::string line; std::getline(all, line);) {
    if (!wanted.empty()) return wanted.append(line).append("\n");  // which shows where the function ends
    if (line.ends_with(" tracing_mark_write")) wanted = line + "\n";
  }
  return wanted;
}

std::string all_symbols() {
  const std::string all = read_file(kKallsyms).value_or("");
  std::string wanted;
  wanted.reserve(all.size());
  for (const std::string_view line : split(all, "\n")) {
    // A third of the list names the padding before functions, where no address in a trace points.
    const std::size_t name = line.find(' ') + 3;
    if (name < line.size() && !line.substr(name).starts_with("__pfx_")) wanted.append(line).push_back('\n');
  }
  return wanted;
}

std::string packed_section(std::string_view symbols) {
  return compress_zstd(ByteWriter(std::endian::native == std::endian::big).blob<std::uint32_t>(symbols).str());
}

// Which code lies where, apart from the kernel's own: each module's name, size and address.
std::string loaded_modules() {
  const std::string modules = read_file("/proc/modules").value_or("");
  std::string key;
  for (const std::string_view line : split(modules, "\n")) {
    const auto words = split(line, " ");
    if (words.size() > 5) key += fmt::format("{} {} {}\n", words[0], words[1], words[5]);
  }
  return key;
}

// A BPF program may be gone by the next session, and another be in its place.
std::string without_bpf_names(std::string_view symbols) {
  std::string lasting;
  lasting.reserve(symbols.size());
  for (const std::string_view line : split(symbols, "\n")) {
    line.ends_with("\t[bpf]") ? lasting.append(line.substr(0, line.find(' '))).append(" t bpf_program\t[bpf]")
                              : lasting.append(line);
    lasting.push_back('\n');
  }
  return lasting;
}

std::string lasting_symbols() {
  static std::mutex guard;
  static std::string modules;
  static std::string packed;
  const std::lock_guard lock(guard);
  const std::string now = loaded_modules();
  if (packed.empty() || modules != now) packed = packed_section(without_bpf_names(all_symbols()));
  modules = now;
  return packed;
}

}  // namespace

void describe_symbols(SymbolNeed need, const MetadataSink& sink) {
  constexpr std::size_t kPieceBytes = 256 << 10;
  if (need == SymbolNeed::kNone) return;
  const std::string packed = need == SymbolNeed::kLasting
                                 ? lasting_symbols()
                                 : packed_section(need == SymbolNeed::kAll ? all_symbols() : marker_symbols());
  for (std::size_t at = 0; at < packed.size(); at += kPieceBytes)
    sink({Metadata::Type::kPackedSymbols, {}, packed.substr(at, kPieceBytes)});
}

}  // namespace tsync
