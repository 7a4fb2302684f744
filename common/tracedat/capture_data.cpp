#include "common/tracedat/capture_data.h"

#include "common/base/framing.h"
#include "common/base/text.h"

namespace tsync {

bool EventChoice::selects(const std::string& system, const std::string& event) const {
  const auto separator = pattern.find_first_of(":/");
  if (separator == std::string::npos)
    return pattern == "all" || glob_matches(pattern, system) || glob_matches(pattern, event);
  const std::string wanted = pattern.substr(separator + 1);
  return glob_matches(pattern.substr(0, separator), system) && (wanted.empty() || glob_matches(wanted, event));
}

std::string pages_frame_head(std::uint32_t cpu, std::size_t data_size) {
  std::string fields = codec::encode(Pages{cpu, {}});
  fields.pop_back();  // the length of the data, which comes last
  protozero::add_varint_to_buffer(&fields, data_size);
  return framing::header_for(Pages::kKind, fields.size() + data_size) + fields;
}

}  // namespace tsync
