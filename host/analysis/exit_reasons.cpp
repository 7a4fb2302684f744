#include "host/analysis/exit_reasons.h"

#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::size_t kMostReasons = 1024;
constexpr std::size_t kLongestReason = 48;

std::string_view between(std::string_view text, std::string_view before, std::string_view after) {
  const auto at = text.find(before);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + before.size());
  return text.substr(0, text.find(after));
}

bool is_halt(bool arm, std::uint32_t code, std::uint32_t kind) {
  constexpr std::uint32_t kIntel = 1;
  constexpr std::uint32_t kAmd = 2;
  constexpr std::uint32_t kArmTrap = 2;
  if (arm) return kind == kArmTrap && code == 1;  // WFI or WFE
  // Kernels before 2.6.38 have no `isa`. AMD's 0xa6 is a halt with no interrupt pending.
  return (kind != kAmd && (code & 0xffff) == 12) || (kind != kIntel && (code == 0x78 || code == 0xa6));
}

}  // namespace

std::uint32_t ExitReasons::of(const Event& exit, const Meaning& meaning) {
  const auto code = static_cast<std::uint32_t>(meaning.number(exit, 0));
  const auto kind = static_cast<std::uint32_t>(meaning.number(exit, 1));
  const std::uint64_t key = std::uint64_t{kind} << 32 | code;
  if (const auto found = numbers_.find(key); found != numbers_.end()) return found->second;
  if (reasons_.size() >= kMostReasons) return kUnknown;

  TextBuffer buffer;
  exit.machine().catalog().write(*exit.format, exit.payload(), buffer);
  const std::string_view text = buffer.view();
  const bool arm = meaning.fields[0]->name == "esr_ec";
  std::string_view name = trim(between(text, "reason ", " rip"));
  if (arm) name = text.starts_with("TRAP") ? between(text, "(", ")") : between(text, "", ":");
  reasons_.push_back({name.empty() ? fmt::format("{:#x}", code) : printable(name.substr(0, kLongestReason)),
                      is_halt(arm, code, kind)});
  return numbers_[key] = static_cast<std::uint32_t>(reasons_.size() - 1);
}

}  // namespace tsync
