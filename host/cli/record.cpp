#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <csignal>
#include <ctime>
#include <fstream>

#include "common/base/log.h"
#include "common/base/process.h"
#include "host/cli/commands.h"
#include "host/cli/json.h"
#include "host/cli/status_line.h"
#include "host/cli/table.h"
#include "host/cli/workload.h"
#include "host/session/session.h"

namespace tsync {
namespace {

using State = SessionStatus::State;

std::string dated_name() {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  std::array<char, 32> name{};
  strftime(name.data(), name.size(), "tsync-%Y%m%d-%H%M%S", localtime_r(&now, &fields));
  return name.data();
}

// It may be a pipe, so its size is not known beforehand.
std::string read_config(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLongestConfig + 1, '\0');
  file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (file.bad() || !file.is_open()) fail<UsageError>("cannot read it: {}", errno_text());
  text.resize(static_cast<std::size_t>(file.gcount()));
  return text;
}

SessionConfig config_from(const RecordOptions& options) {
  ConfigDraft draft;
  std::string source = options.config_path;
  try {
    if (!source.empty()) apply_json(read_config(source), draft);
    for (const auto& [setting, text] : options.settings) {
      source = split(setting->flags, ",").front();
      setting->apply(draft, text);
    }
  } catch (const UsageError& error) {
    fail<UsageError>("{}: {}", source, error.what());
  }
  if (draft.config.output.empty()) draft.config.output = dated_name();
  return draft.config;
}

std::string progress_text(const SessionStatus& status, bool flight, std::int64_t elapsed) {
  if (status.stopping) return "Finishing... (Ctrl-C again to stop waiting for the guests)";
  if (status.state == State::kConfigured) return "Ready; SIGUSR2 starts tracing";
  if (status.state != State::kTracing) return "Connecting and syncing clocks...";
  if (flight)
    return fmt::format("Watching {} s, {} saved | SIGUSR1 saves | Ctrl-C stops", elapsed / kNsPerSecond,
                       status.saves.size());
  std::string text = fmt::format("Recording {} s, {}", elapsed / kNsPerSecond, format_size(status.bytes));
  for (const auto& [machine, tally] : status.progress) {
    text += fmt::format(" | {} {}{}", machine, format_count(tally.events),
                        tally.gaps > 0 ? " (LOSING EVENTS)" : "");
  }
  return text + " | Ctrl-C stops";
}

struct Outcome {
  SessionStatus status;
  bool command_failed = false;
};

Outcome supervise(const SessionConfig& config, Workload& command) {
  constexpr int kRedrawMs = 200;
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP, SIGCHLD, SIGUSR1, SIGUSR2});
  const File news(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  Session session(config, [&](const SessionStatus&) { eventfd_write(news.descriptor(), 1); });
  StatusLine line;
  Outcome outcome;
  bool interrupted = false;
  std::size_t saves_told = 0;
  for (std::optional<std::int64_t> began; !(outcome.status = session.status()).over();) {
    if (outcome.status.state == State::kTracing && !began) {
      began = steady_ns();
      line.show({});
      if (config.flight.enabled)
        log::info(fmt::format("armed: a trigger, or 'kill -USR1 {}', saves into {}", getpid(), config.output));
      outcome.command_failed = !command.start();
      if (outcome.command_failed) session.stop();
    }
    for (const auto& saves = outcome.status.saves; saves_told < saves.size(); ++saves_told) {
      line.show({});
      const SessionStatus::Save& save = saves[saves_told];
      log::info(fmt::format("saved {}, after {}; it reaches back {}", save.folder, save.cause,
                            format_duration(save.reach_ns)));
    }
    line.show(progress_text(outcome.status, config.flight.enabled, began ? steady_ns() - *began : 0));
    std::array<pollfd, 2> waits = {{{signals.descriptor(), POLLIN, 0}, {news.descriptor(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), kRedrawMs);
    eventfd_t count = 0;
    eventfd_read(news.descriptor(), &count);
    while (const int signal = next_signal(signals)) {
      if (signal == SIGUSR1) {
        session.save("SIGUSR1");
      } else if (signal == SIGUSR2) {
        session.start_tracing();
      } else if (signal == SIGCHLD) {
        if (command.reap()) session.stop();
      } else {
        std::exchange(interrupted, true) && signal == SIGINT ? session.abandon_guests() : session.stop();
      }
    }
  }
  return outcome;
}

int print_saves(const std::vector<SessionStatus::Save>& saves, bool as_json) {
  Json json = {{"saves", Json::array()}};
  Table table({"SAVE", ">REACHES BACK", "TRIGGER"});
  for (const SessionStatus::Save& save : saves) {
    json["saves"].push_back({{"folder", save.folder},
                             {"trigger", save.cause},
                             {"incomplete", save.incomplete},
                             {"reach_ns", save.reach_ns}});
    table.add(
        {save.folder, format_duration(save.reach_ns), save.cause + (save.incomplete ? " (incomplete)" : "")});
  }
  if (as_json) {
    print_json(json);
  } else if (saves.empty()) {
    print_line("Nothing was saved, as no trigger fired. SIGUSR1 makes a flight recorder save.");
  } else {
    table.print();
    print_line();
    print_line("Next: tsync-host why " + shell_word(saves.back().folder));
  }
  return std::any_of(saves.begin(), saves.end(), [](auto& save) { return save.incomplete; }) ? kIncomplete
                                                                                             : kDone;
}

}  // namespace

int record_command(const RecordOptions& options, bool json) {
  const SessionConfig config = config_from(options);
  const std::string& folder = config.output;
  Workload command(options.command);
  raise_descriptor_limit();
  const auto [status, command_failed] = supervise(config, command);
  // A fault of the recording is no reason to cut the user's work short.
  if (status.message.empty()) command.terminate();
  if (status.wrong_usage) throw UsageError(status.message);
  if (status.state != State::kEnded) throw Error(status.message);
  if (!status.message.empty())
    log::info("stopped: " + status.message + (command.running() ? "; the command runs on" : ""));
  int result = status.incomplete ? kIncomplete : kDone;
  try {
    result =
        std::max(result, config.flight.enabled ? print_saves(status.saves, json) : print_summary(folder, json));
  } catch (const Error& error) {
    log::warn(fmt::format("the recording is in {}, but cannot be summed up: {}", folder, error.what()));
    result = kIncomplete;
  }
  return command_failed ? kFailed : result;
}

}  // namespace tsync
