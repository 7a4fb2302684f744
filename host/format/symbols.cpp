#include "host/format/symbols.h"

#include <algorithm>

#include "common/base/text.h"

namespace tsync {

void Symbols::load() const {
  text_ = read_();
  for (const std::string_view line : split(text_, "\n")) {  // "address type name\t[module]"
    const auto space = line.find(' ');
    if (space == std::string_view::npos || space + 3 >= line.size()) continue;
    const auto address = parse_integer<std::uint64_t>(line.substr(0, space), 16);
    std::string_view name = line.substr(space + 3);
    name = name.substr(0, name.find('\t'));
    // Absolute symbols and Arm's mapping symbols name no code.
    if (!address || *address == 0 || name.empty() || name[0] == '$' || (line[space + 1] | 0x20) == 'a')
      continue;
    text_[static_cast<std::size_t>(name.data() - text_.data()) + name.size()] = '\0';
    symbols_.push_back({*address, name});
  }
  std::stable_sort(symbols_.begin(), symbols_.end(), [](auto& a, auto& b) { return a.address < b.address; });
  // Of several names for one address, the first listed stands, as in the kernel's own output.
  symbols_.erase(
      std::unique(symbols_.begin(), symbols_.end(), [](auto& a, auto& b) { return a.address == b.address; }),
      symbols_.end());
}

const Symbol* Symbols::find(std::uint64_t address) const {
  std::call_once(loaded_, [this] { load(); });
  const auto after =
      std::partition_point(symbols_.begin(), symbols_.end(), [&](auto& s) { return s.address <= address; });
  if (after == symbols_.begin() || (after == symbols_.end() && after[-1].address != address)) return nullptr;
  return &after[-1];
}

}  // namespace tsync
