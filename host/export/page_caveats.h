#pragma once

#include "host/format/json.h"
#include "host/model/model.h"
#include "host/timeline/census.h"

namespace tsync {

// What a reader of the page must know before trusting it. Adds "banners", for the top, and to "about" the
// figures behind them.
void add_caveats(const Model& model, const Selection& selection, const Census& census, Json& page);

}  // namespace tsync
