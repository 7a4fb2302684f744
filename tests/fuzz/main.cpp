// libFuzzer's entry. TSYNC_FUZZ names the target; scripts/fuzz sets it.
#include <cstdint>
#include <cstdlib>

#include "common/base/error.h"
#include "common/base/log.h"
#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto run = [] {
    tsync::log::silence();
    const char* name = getenv("TSYNC_FUZZ");
    for (const tsync::fuzz::Target& target : tsync::fuzz::kTargets) {
      if (name != nullptr && target.name == name) return target.run;
    }
    std::abort();
  }();
  try {
    run({reinterpret_cast<const char*>(data), size});
  } catch (const tsync::Error&) {
    // Refusing the input is a right answer.
  }
  return 0;
}
