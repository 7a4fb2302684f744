#include "host/timeline/census.h"

#include "common/base/units.h"
#include "host/timeline/timeline.h"

namespace tsync {

Census Census::take(const Recording& recording) {
  Census census(recording);
  Timeline(recording).for_each([&](const Event& event) { census.add(event); });
  return census;
}

void Census::add(const Event& event) {
  Counts& counts = machines_[event.machine().index];
  if (event.is_missed()) {
    const std::int64_t count = event.format->fields[0].integer(event.payload());
    ++counts.gaps;
    count == kUncountedLoss ? ++counts.uncounted_gaps : counts.lost += static_cast<std::uint64_t>(count);
    return;
  }
  ++counts.events;
  counts.first = std::min(counts.first, event.ts);
  counts.last = std::max(counts.last, event.ts);
  if (event.format->index >= counts.formats.size()) counts.formats.resize(event.format->index + 1);
  auto& [format, count] = counts.formats[event.format->index];
  format = event.format;
  ++count;
  if (!event.machine().has_bounds()) return;
  if (const auto error = event.error()) counts.bounds.add(*error);
}

std::map<std::string, std::uint64_t> Census::Counts::by_event() const {
  std::map<std::string, std::uint64_t> named;
  for (const auto& [format, count] : formats) {
    if (count > 0) named[format->system + ":" + format->name] += count;
  }
  return named;
}

std::string Census::Counts::describe_losses() const {
  if (gaps == 0) return "0";
  const std::string where = fmt::format("{} {}", format_count(gaps), gaps == 1 ? "gap" : "gaps");
  if (uncounted_gaps == gaps) return "some in " + where;
  return fmt::format("{}{} in {}", uncounted_gaps > 0 ? "over " : "", format_count(lost), where);
}

}  // namespace tsync
