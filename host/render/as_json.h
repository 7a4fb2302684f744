#pragma once

#include <optional>

#include "common/clock/time.h"
#include "host/format/json.h"
#include "host/render/findings.h"

namespace tsync {

// Of a result, or of any part of one.
template <class T>
Json as_json(const T& value) {
  if constexpr (requires { T::fields(value, [](const char*, const auto&) {}); }) {
    Json object = Json::object();
    T::fields(value, [&](const char* name, const auto& member) {
      *name == '\0' ? object.update(as_json(member)) : void(object[name] = as_json(member));
    });
    return object;
  } else if constexpr (std::is_same_v<T, HostTime> || std::is_same_v<T, HostDuration>) {
    return value.count;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? as_json(*value) : Json();
  } else if constexpr (requires { value.capacity(); } && !std::is_same_v<T, std::string>) {
    Json list = Json::array();
    for (const auto& item : value) list.push_back(as_json(item));
    return list;
  } else {
    return value;
  }
}

// For a result with no words of its own: a table of each of its lists. Members named "ns" or "..._ns" are
// lengths.
Findings tables_of(const Json& result, TimeUnit unit);

}  // namespace tsync
