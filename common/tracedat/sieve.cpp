#include "common/tracedat/sieve.h"

#include <algorithm>
#include <cstring>

#include "common/base/text.h"

namespace tsync {

std::size_t Sieve::apply(std::span<char> pages, const PageLayout& layout, bool& dropped_last) const {
  char* end = pages.data();
  std::vector<RawRecord> kept;
  for (std::size_t at = 0; at + layout.size <= pages.size(); at += layout.size) {
    const char* page = pages.data() + at;
    PageCursor cursor(page, layout);
    bool whole = true;
    kept.clear();
    for (RawRecord record; cursor.next(record);) {
      const auto id = load<std::uint16_t>(record.payload.data(), layout.big_endian);
      const auto thread = load<std::int32_t>(record.payload.data() + 4, layout.big_endian);
      if (!contains(stacks, id))
        dropped_last = contains(events, id) && !std::binary_search(threads.begin(), threads.end(), thread);
      dropped_last ? void(whole = false) : kept.push_back(record);
    }
    if (!whole && kept.empty() && cursor.lost() == 0) continue;
    const std::string rewritten =
        whole ? "" : make_page(kept, cursor.lost(), load<std::int64_t>(page, layout.big_endian), layout);
    if (!whole || end != page) std::memmove(end, whole ? page : rewritten.data(), layout.size);
    end += layout.size;
  }
  return static_cast<std::size_t>(end - pages.data());
}

}  // namespace tsync
