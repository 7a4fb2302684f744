#pragma once

namespace tsync {

// page/page.html with its style and scripts put in, on either side of its data. The build makes them.
extern const char* const kPageBeforeData;
extern const char* const kPageAfterData;

}  // namespace tsync
