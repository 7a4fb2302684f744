#pragma once

#include <cstdint>
#include <type_traits>

// Numbers that name something, and so must not be mixed up or added.
namespace tsync {

// A thread's id on its own machine. The kernel gives it out again, so it names no task for long.
enum class Pid : std::int32_t { kUnknown = -1, kIdle = 0 };
// A CPU of one machine, as that machine's kernel numbers them.
enum class CpuId : std::uint32_t {};

template <class Id>
requires std::is_enum_v<Id>
constexpr auto raw(Id id) { return static_cast<std::underlying_type_t<Id>>(id); }

}  // namespace tsync
