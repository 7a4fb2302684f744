#pragma once

#include <cstddef>

#include "common/base/ids.h"

namespace tsync {

// The item at `index`, which is made if the container is shorter than that.
template <class Container>
auto& grown_to(Container& items, std::size_t index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

template <class Container, class Id>
requires std::is_enum_v<Id>
auto& grown_to(Container& items, Id id) { return grown_to(items, static_cast<std::size_t>(raw(id))); }

}  // namespace tsync
