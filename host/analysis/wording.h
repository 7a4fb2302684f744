#pragma once

#include <nlohmann/json_fwd.hpp>

#include "common/base/histogram.h"
#include "host/analysis/vcpu_model.h"

// How the analyses and the exports name things.
namespace tsync {

std::string share_of(std::int64_t part, std::int64_t whole);                  // "12.5 %"
std::string describe_instant(const Recording& recording, std::int64_t time);  // "12.031 s"

// "in guest", "exit: hlt", "preempted by backup-2044"
std::string describe_span(const VcpuModel& model, const StateSpan& span);
// Equal for spans that describe_span() tells alike.
inline std::uint64_t description_key(const StateSpan& span) {
  const std::uint32_t detail = is_runnable(span.state)                ? static_cast<std::uint32_t>(span.holder)
                               : span.state == VcpuState::kHypervisor ? span.reason
                                                                      : 0;
  return std::uint64_t{detail} << 8 | static_cast<std::uint8_t>(span.state);
}

// Its largest causes: "host CPU 2 ran backup-2044 (46.9 ms)".
std::string describe_causes(const VcpuModel& model, const Stall& stall);

std::string guest_task_label(const VcpuModel& model, const Vcpu& vcpu, std::int32_t task);

nlohmann::ordered_json histogram_json(const Histogram& times);
nlohmann::ordered_json vcpu_json(const Vcpu& vcpu);
nlohmann::ordered_json state_times_json(const StateTimes& times);
nlohmann::ordered_json host_task_json(const VcpuModel& model, std::int32_t task, std::int64_t ns);
nlohmann::ordered_json guest_task_json(const VcpuModel& model, const Vcpu& vcpu, std::int32_t task);

}  // namespace tsync
