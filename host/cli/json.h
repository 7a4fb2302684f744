#pragma once

#include <nlohmann/json.hpp>

#include "common/base/file.h"
#include "common/base/histogram.h"

namespace tsync {

using Json = nlohmann::ordered_json;

// In ASCII, so that no name can drive the terminal.
inline void print_json(const Json& json) {
  standard_output().write(json.dump(2, ' ', true, Json::error_handler_t::replace) + "\n");
}

inline Json bound_json(const Histogram* bounds) {
  return bounds == nullptr || bounds->count() == 0 ? Json()
                                                   : Json{{"median", bounds->median()}, {"max", bounds->max()}};
}

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace tsync
