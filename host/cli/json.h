#pragma once

#include "common/base/file.h"
#include "common/base/histogram.h"
#include "host/cli/table.h"
#include "host/format/json.h"

namespace tsync {

inline void print_json(const Json& json) { print_text(json_text(json, 2) + "\n"); }

inline Json bound_json(const Histogram* bounds) {
  return bounds == nullptr || bounds->count() == 0 ? Json()
                                                   : Json{{"median", bounds->median()}, {"max", bounds->max()}};
}

}  // namespace tsync
