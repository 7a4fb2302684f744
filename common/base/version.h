#pragma once

namespace tsync {

inline constexpr const char* kRelease = "0.2.0";  // CMakeLists.txt reads it from here

}  // namespace tsync
