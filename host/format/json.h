#pragma once

#include <nlohmann/json.hpp>

namespace tsync {

using Json = nlohmann::ordered_json;

// In ASCII, so that no name can drive a terminal. Invalid UTF-8 becomes U+FFFD.
inline std::string json_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace);
}

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

}  // namespace tsync
