#pragma once

#include "host/render/findings.h"

namespace tsync {

void print(const Findings& findings);

}  // namespace tsync
