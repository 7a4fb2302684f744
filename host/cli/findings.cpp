#include "host/cli/findings.h"

#include <utility>

#include "host/cli/table.h"

namespace tsync {

void print(const Findings& findings) {
  bool first = true;
  const auto begin_paragraph = [&] {
    if (!std::exchange(first, false)) print_line();
  };
  for (const Findings::Table& source : findings.tables) {
    if (source.rows.empty()) continue;
    Table table(source.headings);
    for (const auto& row : source.rows) table.add(row);
    begin_paragraph();
    table.print();
  }
  for (const Findings::Case& each : findings.cases) {
    if (&each == findings.cases.data() || !each.details.empty()) begin_paragraph();
    print_line(each.text);
    for (const std::string& detail : each.details) print_line("  " + detail);
  }
  if (!findings.headline.empty() || !findings.notes.empty()) begin_paragraph();
  if (!findings.headline.empty()) print_line(findings.headline);
  for (const std::string& note : findings.notes) print_line("Note: " + note);
}

}  // namespace tsync
