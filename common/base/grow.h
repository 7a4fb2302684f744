#pragma once

#include <cstddef>

namespace tsync {

// The item at `index`, which is made if the container is shorter than that.
template <class Container>
auto& grown_to(Container& items, std::size_t index) {
  if (index >= items.size()) items.resize(index + 1);
  return items[index];
}

}  // namespace tsync
