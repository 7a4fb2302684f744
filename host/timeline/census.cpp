#include "host/timeline/census.h"

#include "common/base/grow.h"
#include "common/base/units.h"
#include "host/timeline/timeline.h"
#include "host/timeline/unmarked_loss.h"

namespace tsync {

Census Census::take(const Recording& recording) {
  Census census(recording);
  Timeline timeline(recording, {.any_clock = true});
  census.read(recording, timeline, [](const Batch&) {});
  return census;
}

void Census::read(const Recording& recording, Timeline& timeline,
                  const std::function<void(const Batch&)>& take) {
  for (Batch batch; timeline.next(batch); take(batch)) {
    for (const Event& event : batch.events) add(event);
  }
  for (const Stream* stream : timeline.streams_at_gaps()) {
    Counts& counts = machines_[stream->file->machine().index];
    ++counts.gaps;
    ++counts.uncounted_gaps;
  }
  add_unmarked_losses(recording);
}

void Census::add_unmarked_losses(const Recording& recording) {
  for (const Machine* machine : recording.machines())
    machines_[machine->index].unmarked = unmarked_loss(*machine);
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
  if (event.stream->shares_timeline()) {
    counts.first = std::min(counts.first, event.ts);
    counts.last = std::max(counts.last, event.ts);
  }
  auto& [format, count] = grown_to(
      grown_to(counts.formats, event.file().index() - event.machine().files[0]->index()), event.format->index);
  format = event.format;
  ++count;
  if (!event.of_guest()) return;
  if (const auto error = event.error()) counts.bounds.add(error->count);
}

std::map<std::string, std::uint64_t> Census::Counts::by_event() const {
  std::map<std::string, std::uint64_t> named;
  for (const auto& of_file : formats) {
    for (const auto& [format, count] : of_file) {
      if (count > 0) named[format->system + ":" + format->name] += count;
    }
  }
  return named;
}

std::string Census::Counts::describe_losses() const {
  const std::string elsewhere = unmarked > 0 ? format_count(unmarked) + " at unknown places" : "";
  if (gaps == 0) return unmarked > 0 ? elsewhere : "0";
  const std::string where = fmt::format("{} {}{}{}", format_count(gaps), gaps == 1 ? "gap" : "gaps",
                                        unmarked > 0 ? ", and " : "", elsewhere);
  if (uncounted_gaps == gaps) return "some in " + where;
  return fmt::format("{}{} in {}", uncounted_gaps > 0 ? "over " : "", format_count(lost), where);
}

}  // namespace tsync
