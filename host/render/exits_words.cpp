#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/phrases.h"
#include "host/render/words.h"

namespace tsync {

Findings put_in_words(ExitsResult& result, TimeUnit unit) {
  Findings::Table table{
      {"GUEST", "REASON", ">COUNT", ">TOTAL", ">MEDIAN", ">P99", ">MAX", "MOSTLY IN", "MOSTLY BY"}};
  std::uint64_t untimed = 0;
  for (const ExitsResult::Reason& each : result.exits) {
    untimed += each.count - each.handling.count;
    auto& row = table.rows.emplace_back(std::vector{each.guest, each.reason, format_count(each.count)});
    add_cells(each.handling, unit, row);
    row.push_back(
        fmt::format("{} {} %", printable(each.functions[0].name), 100 * each.functions[0].count / each.count));
    row.push_back(
        fmt::format("{} {} %", name_of(each.tasks[0].task.task), 100 * each.tasks[0].count / each.count));
  }
  Findings findings{.tables = {table}};
  if (result.includes_waits)
    findings.notes.emplace_back(
        "each exit is timed to its thread's next entry, so sleep and preemption are included");
  if (untimed > 0)
    findings.notes.push_back(
        fmt::format("{} exits are counted but not timed, as the trace hides their end", format_count(untimed)));
  return findings;
}

}  // namespace tsync
