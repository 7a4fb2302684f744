#include "host/compare/compare.h"

#include "host/cli/commands.h"
#include "host/cli/findings.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"

namespace tsync {

int compare_command(const InputOptions& input, const AnalyzeOptions& options) {
  std::vector<InputFile> earlier = open_inputs({input.paths.at(0)});
  const auto profile = [&](const Recording& recording, const std::string& path) {
    try {
      return profile_of(recording, options.guest);
    } catch (const UsageError& error) {
      fail<UsageError>("{}: {}", path, error.what());
    } catch (const Error& error) {
      fail("{}: {}", path, error.what());
    }
  };
  return with_recording(input, open_inputs({input.paths.at(1)}), [&](const Recording& later) {
    const Recording first(std::move(earlier), open_options(input));
    const Profile before = profile(first, input.paths[0]);
    const Profile after = profile(later, input.paths[1]);
    const Comparison comparison = compare(before, after);
    if (input.json) print_text(comparison.json + "\n");
    for (std::size_t i = 0; !input.json && i < comparison.vms.size(); ++i) {
      if (i > 0) print_line();
      print(comparison.vms[i]);
    }
    const int status = gate(after.worst.count, options);
    return tell_shortfalls(first) && status == kDone ? kIncomplete : status;
  });
}

}  // namespace tsync
