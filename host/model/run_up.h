#pragma once

#include "host/model/model.h"

namespace tsync {

// From when a model must read so as to know, in its range, what it would from the very start. It tries ever
// longer run-ups until nothing in the range rests on what came before. HostTime::min() if that saves too
// little.
HostTime run_up_for(const Model& model);

}  // namespace tsync
