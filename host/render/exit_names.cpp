// The names that AMD, Intel and arm64 give to exits, in words.

#include <boost/algorithm/string/case_conv.hpp>

#include "common/base/text.h"
#include "host/render/phrases.h"

namespace tsync {

std::string describe_exit(std::string_view reason) {
  constexpr auto kMeanings = std::to_array<std::pair<const char*, const char*>>({
      {"npf dabt_low", "a page fault or a device's memory"},
      {"ept_violation iabt_low pf*", "a page fault"},
      {"ept_misconfig", "a device's memory"},
      {"pml_full", "the log of written pages"},
      {"io io_instruction", "port I/O"},
      {"hlt idle?halt wfx wfi", "a halt"},
      {"pause pause_instruction wfe", "a wait for a lock"},
      {"vintr interrupt_window pending_interrupt nmi_window iret", "an interrupt that was due in the guest"},
      {"interrupt external_interrupt irq nmi", "an interrupt of the host"},
      {"preemption_timer", "a timer"},
      {"exception_nmi *excp", "an exception"},
      {"msr msr_* sys64", "a system register"},
      {"cr_access dr_access read_[cd]r* write_[cd]r* xsetbv", "a control register"},
      {"apic_* avic_* eoi_induced tpr_*", "the interrupt controller"},
      {"cpuid", "a question about the CPU"},
      {"hypercall vmcall vmmcall hvc64 smc64", "a call to the hypervisor"},
      {"*probe*", "tsync's own measurement"},
  });
  if (reason.empty() || reason.find("unknown") != std::string_view::npos) return "an exit of an unknown kind";
  const std::string name = boost::to_lower_copy(std::string(reason));
  for (const auto& [patterns, meaning] : kMeanings) {
    for (const std::string_view pattern : split(patterns, " ")) {
      if (glob_matches(std::string(pattern), name)) return fmt::format("{} ('{}')", meaning, reason);
    }
  }
  return fmt::format("work that only the host may do ('{}')", reason);
}

}  // namespace tsync
