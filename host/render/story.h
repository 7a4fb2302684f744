#pragma once

#include "host/render/findings.h"
#include "host/why/result.h"

namespace tsync {

// Of a finding that has its words.
Findings::Story story_of(const why::Finding& finding, TimeUnit unit);

// "a CPU quota"
std::string_view plain_name_of(why::Cause cause);

}  // namespace tsync
