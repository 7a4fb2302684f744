#include "common/ftrace/tripwires.h"

#include <fcntl.h>

#include "common/base/text.h"

namespace tsync {

Tripwires::Tripwires(const TraceSpec& spec, const EnabledEvents& events, const Instance& instance)
    : instance_(instance) {
  constexpr std::size_t kMostWires = 64;  // each is polled
  for (const auto& [event, choice] : events) {
    const auto slash = event.find('/');
    std::vector<std::string> filters;
    for (const EventChoice& trigger : spec.trigger_events) {
      // Without a filter, a trigger would fire while tracing is off too.
      if (trigger.selects(event.substr(0, slash), event.substr(slash + 1)))
        filters.push_back(trigger.filter.empty() ? "common_pid >= 0" : "(" + trigger.filter + ")");
    }
    if (!filters.empty())
      wires_.push_back(
          {"events/" + event + "/trigger", join(filters, " || "), "the event " + event.substr(slash + 1)});
  }
  if (wires_.size() > kMostWires) fail("--trigger-event names more than {} events; name fewer", kMostWires);

  std::vector<std::string> globs;
  for (const std::string& text : spec.trigger_markers) globs.push_back(fmt::format("buf ~ \"*{}*\"", text));
  if (!globs.empty()) wires_.push_back({"events/ftrace/print/trigger", join(globs, " || "), "a marker"});
  for (const Wire& wire : wires_) arm(wire);
}

void Tripwires::arm(const Wire& wire) const {
  try {
    instance_.append(wire.file, "stacktrace:1 if " + wire.filter);
  } catch (const Error&) {
    fail("the kernel refuses the trigger '{}' for {}; the event's format file lists its fields", wire.filter,
         wire.description);
  }
}

bool Tripwires::has_fired(const Wire& wire) const {
  return instance_.read(wire.file).starts_with("stacktrace:count=0");
}

std::optional<std::string> Tripwires::fired() const {
  for (const Wire& wire : wires_) {
    if (has_fired(wire)) return wire.description;
  }
  return std::nullopt;
}

void Tripwires::rearm() const {
  for (const Wire& wire : wires_) {
    if (!has_fired(wire)) continue;
    instance_.open(wire.file, O_WRONLY | O_APPEND).write("!stacktrace");
    arm(wire);
  }
}

}  // namespace tsync
