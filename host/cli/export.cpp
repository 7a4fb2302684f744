#include <unistd.h>

#include <filesystem>

#include "common/base/error.h"
#include "common/base/text.h"
#include "host/cli/output_file.h"
#include "host/cli/reading.h"
#include "host/export/exports.h"

namespace tsync {
namespace {

struct Format {
  std::string_view name;
  std::string_view extensions;
  decltype(&write_jsonl) write;
};

constexpr auto kFormats =
    std::to_array<Format>({{"perfetto", ".pftrace .perfetto-trace .perfetto .pb", write_perfetto},
                           {"jsonl", ".jsonl .ndjson", write_jsonl},
                           {"csv", ".csv", write_csv},
                           {"html", ".html .htm", write_html},
                           {"folded", ".folded .collapsed", write_folded}});

const Format& format_of(const OutputOptions& output) {
  std::string asked =
      output.format.empty() ? std::filesystem::path(output.path).extension().string() : output.format;
  for (char& c : asked) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  for (const Format& format : kFormats) {
    if (trim(asked) == format.name || contains(split(format.extensions, " "), asked)) return format;
  }
  if (!output.format.empty())
    fail<UsageError>("'{}' is not a format; use perfetto, jsonl, csv, html or folded", output.format);
  fail<UsageError>(
      "the name '{}' tells no format; end it in .pftrace, .jsonl, .csv, .html or .folded, or add --format",
      output.path);
}

}  // namespace

int export_command(const InputOptions& input, const SelectionOptions& options, const OutputOptions& asked) {
  const Format& format = format_of(asked);
  std::vector<InputFile> inputs = open_inputs(input.paths);
  for (const auto& [file, in_folder] : inputs) {
    std::error_code missing;
    if (std::filesystem::equivalent(file.name(), asked.path, missing))
      fail<UsageError>("{} is the input; choose another name with -o", asked.path);
  }
  OutputFile output(asked.path);
  const bool to_terminal = isatty(output.file().descriptor()) != 0;
  if (to_terminal && format.write == write_perfetto)
    fail<UsageError>("a Perfetto trace is not for a terminal; name a file with -o");
  InputOptions opening = input;
  opening.shows_progress = leaves_screen_free(output.file());
  const int status = with_recording(opening, std::move(inputs), [&](const Recording& recording) {
    recording.require_one_timeline();
    const Selection selection = parse_selection(options, recording);
    warn_if_empty(selection, recording);

    try {
      format.write(recording, selection, output.file());
    } catch (const ClosedPipe&) {
      if (!output.is_standard_output()) throw;  // there, `| head` has what it wanted
    }

    return kDone;
  });
  output.keep();
  return status;
}

}  // namespace tsync
