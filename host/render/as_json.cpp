#include "host/render/as_json.h"

#include "common/base/text.h"
#include "host/timeline/time_text.h"

namespace tsync {

Findings tables_of(const Json& result, TimeUnit unit) {
  Findings findings;
  for (const Json& list : result) {
    if (!list.is_array() || list.empty() || !list[0].is_object()) continue;
    Findings::Table& table = findings.tables.emplace_back();
    for (const auto& [name, cell] : list[0].items())
      table.headings.push_back((cell.is_number() ? ">" : "") + name);
    for (const Json& entry : list) {
      auto& row = table.rows.emplace_back();
      for (const auto& [name, cell] : entry.items()) {
        const bool is_length = cell.is_number_integer() && (name == "ns" || name.ends_with("_ns"));
        row.push_back(is_length          ? describe_length({cell.get<std::int64_t>()}, unit)
                      : cell.is_string() ? printable(cell.get<std::string>())
                                         : json_text(cell));
      }
    }
  }
  return findings;
}

}  // namespace tsync
