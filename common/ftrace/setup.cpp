#include "common/ftrace/setup.h"

#include <fcntl.h>

#include <algorithm>
#include <cctype>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/ftrace/buffer_size.h"
#include "common/ftrace/kprobes.h"

namespace tsync {
namespace {

constexpr std::size_t kMaxItems = 1024;
constexpr std::size_t kMaxName = 128;
constexpr std::size_t kMaxFilter = 4000;  // the kernel takes less than a page

void require_name(const std::string& name, std::string_view what, std::string_view punctuation) {
  const bool well_formed =
      !name.empty() && name.size() <= kMaxName && std::all_of(name.begin(), name.end(), [&](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 ||
               punctuation.find(c) != std::string_view::npos;
      });
  if (!well_formed)
    fail<UsageError>("'{}' is not {} name; use letters, digits and {}", name.substr(0, kMaxName), what,
                     punctuation);
}

// As with the kernel's own filter on a system, events that lack a field stay unfiltered.
void apply_filter(const EventChoice& choice, const EnabledEvents& events, const Instance& instance) {
  std::string refusal;
  bool accepted = false;
  for (const auto& [event, decider] : events) {
    if (decider != &choice) continue;
    const std::string file = "events/" + event + "/filter";
    if (instance.try_write(file, choice.filter)) {
      accepted = true;
      continue;
    }
    const std::string answer = instance.read(file);
    const auto reason = answer.find("parse_error: ");
    refusal = reason == std::string::npos ? "refused" : trim(answer.substr(reason + 13));
    instance.try_write(file, "0");
  }
  if (!accepted && !refusal.empty()) {
    fail("bad filter '{}' for {}: {}; the event's format file lists its fields", choice.filter, choice.pattern,
         refusal);
  }
}

void apply_tracer(const TraceSpec& spec, const Instance& instance) {
  if (spec.tracer.empty() || spec.tracer == "nop") return;
  if (!contains(split(instance.read("available_tracers"), " \n"), spec.tracer)) {
    fail("this kernel cannot run the {} tracer in an instance; {}", spec.tracer,
         spec.tracer == "function_graph" ? "that takes Linux 6.11, so try -p function"
                                         : "it needs CONFIG_FUNCTION_TRACER");
  }
  if (!spec.functions.empty()) {
    for (const std::string& function : spec.functions) {
      try {
        instance.append("set_ftrace_filter", function + "\n");
      } catch (const Error&) {
        fail("no function matches '{}'; available_filter_functions in tracefs lists them", function);
      }
    }
  }
  instance.write("current_tracer", spec.tracer);
}

}  // namespace

void validate(const TraceSpec& spec) {
  if (std::max({spec.events.size(), spec.functions.size(), spec.pids.size(), spec.trigger_events.size(),
                spec.trigger_markers.size()}) > kMaxItems) {
    fail<UsageError>("more than {} events, functions, pids or triggers are named; use wildcards", kMaxItems);
  }
  for (const auto* choices : {&spec.events, &spec.trigger_events}) {
    for (const EventChoice& choice : *choices) {
      require_name(choice.pattern, "an event", "_-:/*?");
      if (choice.filter.size() > kMaxFilter || printable(choice.filter) != choice.filter) {
        fail<UsageError>("the filter for {} must be one line of at most {} characters", choice.pattern,
                         kMaxFilter);
      }
    }
  }
  for (const std::string& text : spec.trigger_markers) {
    if (text.empty() || text.size() > kMaxName || printable(text) != text ||
        text.find_first_of("\"\\") != std::string::npos)
      fail<UsageError>("a marker's text must be 1 to {} characters, with no \" or \\; ? matches those",
                       kMaxName);
  }
  // A colon would make the name a command to the kernel, such as :traceoff.
  for (const std::string& function : spec.functions) require_name(function, "a function", "_.*?");
  const bool traces_functions = spec.tracer == "function" || spec.tracer == "function_graph";
  if (!traces_functions && !spec.tracer.empty() && spec.tracer != "nop") {
    fail<UsageError>("unknown tracer '{}'; use function or function_graph", spec.tracer.substr(0, kMaxName));
  }
  if (!traces_functions && !spec.functions.empty())
    fail<UsageError>("-l needs a tracer; add -p function or -p function_graph");
  if (!std::is_sorted(spec.cpus.begin(), spec.cpus.end()) ||
      (!spec.cpus.empty() && spec.cpus.back() >= kMaxCpus)) {
    fail<UsageError>("the CPU mask is malformed");
  }
  for (const auto pid : spec.pids) {
    if (pid < 0) fail<UsageError>("{} is not a pid", pid);
  }
}

EnabledEvents match_events(const std::vector<EventChoice>& choices, const std::string& available) {
  std::vector<std::pair<std::string, std::string>> all;
  for (const auto line : split(available, "\n")) {
    if (!line.starts_with(fmt::format("{}_", Kprobes::kSystem)))
      all.emplace_back(line.substr(0, line.find(':')), line.substr(line.find(':') + 1));
  }
  EnabledEvents enabled;
  for (const EventChoice& choice : choices) {
    bool matched = false;
    for (const auto& [system, event] : all) {
      if (!choice.selects(system, event)) continue;
      enabled[fmt::format("{}/{}", system, event)] = &choice;
      matched = true;
    }
    if (!matched && !choice.optional)
      fail("unknown event '{}'; available_events in tracefs lists them", choice.pattern);
  }
  return enabled;
}

EnabledEvents apply(const TraceSpec& spec, const Instance& instance,
                    const std::vector<std::string>& own_probes) {
  validate(spec);
  EnabledEvents events =
      match_events(spec.events, read_file(require_tracefs() + "/available_events").value_or(""));
  for (const EventChoice& choice : spec.events) {
    for (const std::string& probe : own_probes) {
      if (choice.selects(std::string(Kprobes::kSystem), probe.substr(probe.find('/') + 1)))
        events[probe] = &choice;
    }
  }
  for (const EventChoice& choice : spec.events) {
    if (!choice.filter.empty()) apply_filter(choice, events, instance);
  }
  require_events_can_be_enabled();
  if (!spec.cpus.empty()) {
    if (const CpuList possible = possible_cpus(); spec.cpus.back() > possible.back()) {
      fail("the CPU mask names CPU {}, but the last one is {}", spec.cpus.back(), possible.back());
    }
    instance.write("tracing_cpumask", format_cpu_mask(spec.cpus));
  }
  if (!spec.pids.empty()) {
    std::string pids;
    for (const auto pid : spec.pids) pids += fmt::format("{} ", pid);
    instance.write("set_event_pid", pids);
    if (!spec.tracer.empty()) instance.write("set_ftrace_pid", pids);
  }
  // A new instance copies its options from the top one.
  instance.write("options/stacktrace", spec.kernel_stacks ? "1" : "0");
  instance.write("options/userstacktrace", spec.user_stacks ? "1" : "0");
  instance.write("options/overwrite", "1");  // only then do pages tell where events were lost
  apply_tracer(spec, instance);
  for (auto event = events.begin(); event != events.end();) {
    // A wildcard also takes in the few events that the kernel will not enable.
    const bool wildcard = event->second->optional || event->second->pattern == "all";
    if (instance.try_write("events/" + event->first + "/enable", "1")) {
      ++event;
    } else if (wildcard) {
      event = events.erase(event);
    } else {
      fail("the kernel will not enable {}: {}", event->first, errno_text());
    }
  }
  return events;
}

}  // namespace tsync
