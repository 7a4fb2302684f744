#include "host/model/exit_reasons.h"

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

enum Isa : std::uint32_t { kIntel = 1, kAmd = 2, kArm };

struct KnownExit {
  Isa isa;
  std::uint32_t code;
  ExitKind kind;
};

// AMD's 0xa6 is a halt with no interrupt pending. Only Intel tells an access to a device from a fault.
using enum ExitKind;
constexpr auto kKnownExits = std::to_array<KnownExit>(
    {{kIntel, 0, kException},  {kIntel, 1, kInterrupt},  {kIntel, 12, kHalt},      {kIntel, 18, kHypercall},
     {kIntel, 30, kPort},      {kIntel, 31, kMsr},       {kIntel, 32, kMsr},       {kIntel, 40, kSpin},
     {kIntel, 48, kPageFault}, {kIntel, 49, kDevice},    {kIntel, 52, kInterrupt}, {kIntel, 62, kPageFault},
     {kAmd, 0x60, kInterrupt}, {kAmd, 0x77, kSpin},      {kAmd, 0x78, kHalt},      {kAmd, 0x7b, kPort},
     {kAmd, 0x7c, kMsr},       {kAmd, 0x81, kHypercall}, {kAmd, 0xa6, kHalt},      {kAmd, 0x400, kPageFault},
     {kArm, 0x01, kHalt},      {kArm, 0x16, kHypercall}, {kArm, 0x18, kMsr},       {kArm, 0x20, kPageFault},
     {kArm, 0x24, kPageFault}});

ExitKind kind_of_exit(bool arm, std::uint32_t code, std::uint32_t isa) {
  constexpr std::uint32_t kArmTrap = 2;
  if (arm && isa != kArmTrap) return isa == 0 ? kInterrupt : kOther;
  for (const KnownExit& known : kKnownExits) {
    // Kernels before 2.6.38 have no `isa`.
    const bool same_isa = arm ? known.isa == kArm : known.isa != kArm && (isa == 0 || isa == known.isa);
    if (same_isa && known.code == (code & 0xffff)) return known.kind;
  }
  return kOther;
}

}  // namespace

ExitId ExitReasons::of(const Event& exit, const Meaning& meaning) {
  const auto code = static_cast<std::uint32_t>(meaning.number(exit, 0));
  const auto kind = static_cast<std::uint32_t>(meaning.number(exit, 1));
  const std::uint64_t key = std::uint64_t{kind} << 32 | code;
  if (const auto found = ids_.find(key); found != ids_.end()) return found->second;
  if (reasons_.size() >= kMostReasons) return ExitId::kUnknown;

  TextBuffer buffer;
  exit.file().catalog().write(*exit.format, exit.payload(), buffer);
  const std::string_view text = buffer.view();
  const bool arm = meaning.fields[0]->name == "esr_ec";
  std::string_view name = trim(between(text, "reason ", " rip"));
  if (arm) name = text.starts_with("TRAP") ? between(text, "(", ")") : between(text, "", ":");
  reasons_.push_back({name.empty() ? fmt::format("{:#x}", code) : printable(name.substr(0, kLongestReason)),
                      kind_of_exit(arm, code, kind)});
  return ids_[key] = static_cast<ExitId>(reasons_.size() - 1);
}

// KVM sets reserved bits in the entries for a device's pages.
bool ExitReasons::faults_on_device(const Event& exit, const Meaning& meaning) {
  return meaning.number(exit, 1) == kAmd && (meaning.number(exit, 3) & 8) != 0;
}

bool ExitReasons::writes_protected_page(const Event& exit, const Meaning& meaning) {
  constexpr std::int64_t kPageLogFull = 62;
  const std::int64_t write_and_present = meaning.number(exit, 1) == kAmd ? 0b11 : 0b1010;
  return (meaning.number(exit, 3) & write_and_present) == write_and_present ||
         meaning.number(exit, 0) == kPageLogFull;
}

}  // namespace tsync
