// The flags of top, watch and incidents.

#include "common/base/log.h"
#include "host/cli/arguments.h"
#include "host/cli/commands.h"
#include "host/cli/help.h"
#include "host/session/session.h"
#include "host/top/top.h"
#include "host/watch/metrics.h"
#include "host/watch/service.h"

namespace tsync {
namespace {

// "20" and "20 %" are both a fifth.
double parse_percent(const std::string& text) {
  char* rest = nullptr;
  const double percent = std::strtod(text.c_str(), &rest);
  if (rest == text.c_str() || (!trim(rest).empty() && trim(rest) != "%") || !(percent > 0 && percent <= 100))
    fail<UsageError>("'{}' is not a percentage above 0 and up to 100; write it like 20 or 2.5%", text);
  return percent / 100;
}

template <class Integer>
Integer parse_count(const std::string& text) {
  const auto count = parse_integer<Integer>(text);
  if (!count) fail<UsageError>("'{}' is not a count", text);
  return *count;
}

void add_watching(CLI::App& app, WatchSettings& settings) {
  each(app, "--trigger-stall", "TIME", "Trip on one stall this long (default 100ms)", [&](auto& text) {
    if ((settings.levels.stall_ns = parse_duration(text)) < 20 * kNsPerMs)
      fail<UsageError>("counters tell no stall under 20ms; for those, use 'record --flight-recorder'");
  });
  each(app, "--trigger-share", "PERCENT", "Trip when a vCPU loses this much of a second (default 20)",
       [&](auto& text) {
         if ((settings.levels.share = parse_percent(text)) < 0.01 && !text.ends_with('%'))
           fail<UsageError>("'{0}' may be a fraction or a percentage; write it like 20 or {0}%", text);
       });
  each(app, "--budget", "PERCENT", "The CPU time that it may cost (default 1)",
       [&](auto& text) { settings.budget = parse_percent(text); });
  each(app, "-b,--buffer-size", "KB", "The ring of each CPU, in KiB or as in 16M (default 1408)",
       [&](auto& text) { settings.buffer_kb = static_cast<std::uint64_t>(parse_size(text, 1024)) / 1024; });
  app.add_flag("--no-agent", settings.no_agent, "Never connect to an agent");
  app.add_option("--port", settings.port, "The agents' vsock port (default 824)")->type_name("PORT");
}

}  // namespace

std::function<int()> declare_top(CLI::App& app) {
  const auto options = std::make_shared<TopOptions>();
  app.footer(help::kTopFooter);
  each(app, "-d,--delay", "INTERVAL", "Time between tables (default 1s)",
       [options](auto& text) { options->interval_ns = parse_duration(text); });
  each(app, "-n,--iterations", "N", "Print this many tables, and end", [options](auto& text) {
    if ((options->iterations = parse_count<std::uint32_t>(text)) == 0)
      fail<UsageError>("it takes 1 or more; leave it out to go on for ever");
  });
  app.add_flag("--json", options->json, "Print a line of JSON for each interval");
  add_watching(app, options->watch);
  return [options] {
    run_top(this_kernel(), *options);
    return kDone;
  };
}

std::function<int()> declare_watch(CLI::App& app) {
  const auto options = std::make_shared<WatchOptions>();
  const auto cleans_up = std::make_shared<bool>(false);
  WatchSettings& settings = options->settings;
  app.footer(help::kWatchFooter);
  each(app, "-o,--output", "DIR", fmt::format("Where incidents go (default {})", kIncidentsFolder),
       [&](auto& path) {
         if ((settings.folder = path).empty()) fail<UsageError>("it needs a folder's name");
       });
  add_watching(app, settings);
  each(app, "-m,--max-size", "SIZE", "The disk that incidents may take (default 4G); a bare number is KiB",
       [&](auto& text) {
         if ((settings.limits.bytes = static_cast<std::uint64_t>(parse_size(text, 1024))) < (256 << 10))
           fail<UsageError>("no incident fits in {}; write it like 500M", format_size(settings.limits.bytes));
       });
  each(app, "--max-age", "TIME", "Remove incidents older than this (default 14d)", [&](auto& text) {
    if (parse_integer<std::int64_t>(text) || (settings.limits.age_ns = parse_duration(text)) == 0)
      fail<UsageError>("it removes evidence, so it needs a length and its unit, as in 14d or 12h");
  });
  each(app, "--saves-per-hour", "N", "For each VM (default 12); 0: no limit",
       [&](auto& text) { settings.saves_per_hour = parse_count<std::uint32_t>(text); });
  each(app, "--hook", "COMMAND", "Run this for each incident, with its folder as the last argument",
       [options](auto& command) { options->hook = command; });
  each(app, "--listen", "[ADDRESS:]PORT", "Serve Prometheus metrics, on loopback unless ADDRESS is given",
       [options](auto& text) { options->listen = parse_listen_address(text); });
  app.add_flag("--clean-up", *cleans_up, "Only remove the tracing state of a watch that was killed");
  return [options, cleans_up, &app] {
    if (getenv("JOURNAL_STREAM") != nullptr && isatty(STDERR_FILENO) == 0 && getppid() == 1)
      log::init("tsync-host", app.count("--verbose") > 0, true);
    *cleans_up ? clear_tracefs() : run_watch(this_kernel(), *options);
    return kDone;
  };
}

std::function<int()> declare_incidents(CLI::App& app) {
  struct Asked {
    std::string folder = kIncidentsFolder;
    std::string guest;
    bool json = false;
  };
  const auto asked = std::make_shared<Asked>();
  app.add_option("DIR", asked->folder, fmt::format("As watch was given it (default {})", kIncidentsFolder))
      ->type_name("");
  each(app, "-g,--guest", "NAME", "Only this VM's", [asked](auto& name) { asked->guest = name; });
  add_json(app, asked->json);
  return [asked] { return incidents_command(asked->folder, asked->guest, asked->json); };
}

}  // namespace tsync
