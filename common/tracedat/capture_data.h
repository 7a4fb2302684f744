#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "common/clock/arithmetic.h"

// What a machine is asked to record, and what it yields. These cross the wire and are stored.
namespace tsync {

struct EventChoice {
  std::string pattern;  // "system", "event" or "system:event", with wildcards
  std::string filter;
  bool optional = false;  // one of our defaults, which a kernel may lack

  bool selects(const std::string& system, const std::string& event) const;

  static void fields(auto& self, auto&& field) {
    field(1, self.pattern);
    field(2, self.filter);
    field(3, self.optional);
  }
};

struct TraceSpec {
  std::vector<EventChoice> events;  // of two that name one event, the later decides its filter
  std::string tracer;
  std::vector<std::string> functions;
  bool kernel_stacks = false;
  bool user_stacks = false;
  std::uint64_t buffer_kb = 0;      // for each CPU; 0 keeps the kernel's default
  std::vector<std::uint32_t> cpus;  // ascending; empty for all
  std::vector<std::int32_t> pids;   // empty for all
  bool markers = false;             // wanted even if that takes the top buffer
  bool hold = false;                // pages stay in the kernel until they are asked for
  std::vector<EventChoice> trigger_events;
  std::vector<std::string> trigger_markers;

  static void fields(auto& self, auto&& field) {
    field(1, self.events);
    field(2, self.tracer);
    field(3, self.functions);
    field(4, self.kernel_stacks);
    field(5, self.user_stacks);
    field(6, self.buffer_kb);
    field(7, self.cpus);
    field(8, self.pids);
    field(9, self.markers);
    field(10, self.hold);
    field(11, self.trigger_events);
    field(12, self.trigger_markers);
  }
};

// A piece of text that describes the trace. Pieces of symbols and of kPrintk are joined in order.
struct Metadata {
  static constexpr std::uint16_t kKind = 5;
  enum class Type : std::uint8_t {
    kHeaderPage,
    kHeaderEvent,
    kFormat,   // `name` is the system
    kSymbols,  // in the journals of release 0.1.0
    kPrintk,
    kTaskNames,  // lines of saved_cmdlines; later ones win
    kCpuStats,
    kProcessMaps,    // `name` is the pid
    kOfflineCpu,     // `name` is a CPU that went offline while it was traced
    kNote,           // for the user
    kPackedSymbols,  // TraceHeader::packed_symbols
  };

  Type type = Type::kHeaderPage;
  std::string name;
  std::string text;

  // Sent once, before tracing starts.
  bool is_fixed() const { return type <= Type::kPrintk || type == Type::kPackedSymbols; }

  static void fields(auto& self, auto&& field) {
    field(1, self.type);
    field(2, self.name);
    field(3, self.text);
  }
};

// Whole ring-buffer pages of one CPU.
struct Pages {
  static constexpr std::uint16_t kKind = 6;
  std::uint32_t cpu = 0;
  std::string data;

  static void fields(auto& self, auto&& field) {
    field(1, self.cpu);
    field(2, self.data);
  }
};

// What stands before the data in a frame of Pages. With it, the bulk of a trace is framed without a copy.
std::string pages_frame_head(std::uint32_t cpu, std::size_t data_size);

// One instant on a machine's clocks.
struct Anchor {
  std::int64_t trace = 0;  // raw
  std::int64_t monotonic_ns = 0;
  std::int64_t wall_ns = 0;
  std::int64_t log_ns = 0;  // as dmesg prints it; 0 if it is not known

  static void fields(auto& self, auto&& field) {
    field(1, self.trace);
    field(2, self.monotonic_ns);
    field(3, self.wall_ns);
    field(4, self.log_ns);
  }
};

// Whether two clocks moved alike between two anchors, as far as NTP's slewing and reading them allow.
inline bool ticks_alike(Wide one_ns, Wide other_ns) {
  constexpr Wide kJitter = 2'000'000;
  const auto size = [](Wide value) { return value < 0 ? -value : value; };
  return size(one_ns - other_ns) <= kJitter + size(one_ns) / 1000;
}

}  // namespace tsync
