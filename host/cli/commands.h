#pragma once

#include <optional>
#include <string>
#include <vector>

#include "host/session/settings.h"

// One function for each subcommand. Each returns the exit status, or throws.
namespace tsync {

enum ExitStatus { kDone = 0, kFailed = 1, kWrongUsage = 2, kIncomplete = 3, kStalled = 4 };

struct InputOptions {
  std::vector<std::string> paths;
  std::string tick_rate;             // --ts2secs
  std::vector<std::string> threads;  // [GUEST=]TID,TID...
  bool find_threads = true;          // which may take a pass over the host's file
  bool shows_progress = true;
  bool json = false;
};

struct SelectionOptions {
  std::string from;
  std::string to;
  std::vector<std::string> machines;
  std::vector<std::string> cpus;
  std::vector<std::string> tasks;
  std::vector<std::string> events;
};

struct SurveyOptions {
  std::vector<std::string> guests;
  std::uint32_t port = wire::kAgentPort;
  std::int64_t timeout_ns = 3 * kNsPerSecond;
  bool json = false;
};

struct RecordOptions {
  std::string config_path;
  std::vector<std::pair<const Setting*, std::string>> settings;  // in the order typed
  std::vector<std::string> command;
};

struct ReportOptions {
  bool guest_functions = false;
  bool bounds = false;
};

struct OutputOptions {
  std::string path;
  std::string format;
  bool force = false;
};

struct AnalyzeOptions {
  std::string kind;
  std::size_t top = 10;
  // For `why` and `compare`.
  std::string guest;
  std::string at;
  std::optional<std::int64_t> fail_over_ns;
};

int key_command();
int list_command(const SurveyOptions& options);
int doctor_command(const SurveyOptions& options);
int record_command(const RecordOptions& options, bool json);
int recover_command(const std::string& folder, bool json);
int info_command(const InputOptions& input, bool list_events);
int report_command(const InputOptions& input, const SelectionOptions& selection, const ReportOptions& options);
int check_command(const InputOptions& input);
int resync_command(const InputOptions& input, const OutputOptions& output);
int export_command(const InputOptions& input, const SelectionOptions& selection, const OutputOptions& output);
int analyze_command(const InputOptions& input, const SelectionOptions& selection,
                    const AnalyzeOptions& options);

int compare_command(const InputOptions& input, const AnalyzeOptions& options);
int incidents_command(const std::string& folder, const std::string& guest, bool json);

// The status that --fail-over gives for that stall.
int gate(std::int64_t worst_ns, const AnalyzeOptions& options);
// Removes the instances and probes of tsync processes that are gone.
void clear_tracefs();
// What record and recover end with.
int print_summary(const std::string& folder, bool json);

}  // namespace tsync
