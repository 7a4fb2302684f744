
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "host/cli/arguments.h"
#include "host/cli/commands.h"
#include "host/cli/help.h"
#include "host/render/registry.h"

namespace tsync {
namespace {

// Declares the command line, and keeps what it says.
class CommandLine {
 public:
  CommandLine() {
    app_.footer(help::kProgramFooter);
    app_.set_version_flag("--version", std::string("tsync-host ") + kRelease);
    app_.get_formatter()->column_width(32);
    command("key", "Print this host's public key, making the pair if there is none", key_command)
        .footer(help::kKeyFooter);
    add_survey(command("list", "Show the VMs on this host, and whether an agent answers",
                       [this] { return list_command(survey_); }));
    CLI::App& doctor = command("doctor", "Tell what works here, what does not, and the fix",
                               [this] { return doctor_command(survey_); });
    each(doctor, "-g,--guest", "G", "Examine this guest too",
         [this](auto& name) { survey_.guests.push_back(name); });
    add_survey(doctor);
    declare("top", "Show all VMs live, the worst first, with the cause", declare_top);
    declare("watch", "Stay on, and save each stall as an incident", declare_watch);
    declare("incidents", "List the incidents that watch has saved", declare_incidents);
    add_record();
    add_why();
    add_compare();
    add_readers();
    CLI::App& recover = command("recover", "Finish a recording whose recorder was killed",
                                [this] { return recover_command(output_.path, input_.json); });
    recover.add_option("DIR", output_.path, "The recording's folder")->required()->type_name("");
    add_json(recover, input_.json);
  }

  int run(std::vector<std::string> words) {
    if (!words.empty() && words[0] == "record") {
      const auto dashes = std::find(words.begin(), words.end(), "--");
      if (dashes != words.end()) record_.command.assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
    if (words.empty()) {
      std::cerr << app_.help();
      return kWrongUsage;
    }
    const std::string first = words[0];
    if (first == "help")
      words =
          words.size() > 1 ? std::vector<std::string>{words[1], "--help"} : std::vector<std::string>{"--help"};
    std::reverse(words.begin(), words.end());
    try {
      app_.parse(words);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      if (!actions_.contains(first))
        fail<UsageError>("'{}' is not a command; 'tsync-host --help' lists them", first);
      const bool stray = first == "record" && dynamic_cast<const CLI::ExtrasError*>(&error) != nullptr;
      fail<UsageError>("{}; {}see 'tsync-host {} --help'", error.what(),
                       stray ? "a command to run goes after --; " : "", first);
    }
    if (!actions_.contains(first))
      fail<UsageError>("a command must come first; 'tsync-host --help' lists them");
    log::init("tsync-host", verbose_);
    return actions_[first]();
  }

 private:
  CLI::App& command(const std::string& name, const std::string& description, std::function<int()> action) {
    actions_[name] = std::move(action);
    CLI::App& made = *app_.add_subcommand(name, description);
    made.footer("");
    made.add_flag("-v,--verbose", verbose_, "Log each step, with its time");
    return made;
  }

  void declare(const std::string& name, const std::string& description,
               std::function<int()> (*flags)(CLI::App&)) {
    actions_[name] = flags(command(name, description, {}));
  }

  void add_gate(CLI::App& app) {
    each(app, "-g,--guest", "NAME", "Ask about this VM alone", [this](auto& name) { analyze_.guest = name; });
    each(app, "--fail-over", "TIME", "End with status 4 if a stall was longer than this",
         [this](auto& text) { analyze_.fail_over_ns = parse_duration(text); });
  }

  void add_compare() {
    CLI::App& app = command("compare", "Set two recordings side by side: did the fix work?",
                            [this] { return compare_command(input_, analyze_); });
    app.footer(help::kCompareFooter);

    for (const char* side : {"BEFORE", "AFTER"})
      app.add_option_function<std::string>(
             side, [this](const std::string& path) { input_.paths.push_back(path); },
             "A recording's folder, or an incident's")
          ->required()
          ->type_name("");
    add_gate(app);
    add_json(app, input_.json);
  }

  void add_survey(CLI::App& app) {
    each(app, "--timeout", "TIME", "How long a silent guest is waited for (default 3s)",
         [this](auto& text) { survey_.timeout_ns = parse_duration(text); });
    app.add_option("--port", survey_.port, "The agents' vsock port (default 824)")->type_name("PORT");
    add_json(app, survey_.json);
  }

  void add_record() {
    CLI::App& app = command("record", "Record the host and its guests: record [OPTIONS] [-- COMMAND...]",
                            [this] { return record_command(record_, input_.json); });
    app.footer(help::kRecordFooter);
    app.add_option("--config", record_.config_path,
                   "Settings as JSON, as libtsync takes them; flags add to those")
        ->type_name("FILE");
    add_json(app, input_.json);
    constexpr std::array kHeadings = {"Options", "Clocks", "What to trace", "Flight recorder"};
    for (const Setting& setting : all_settings()) {
      const auto note = [this, &setting](const std::string& text) {
        record_.settings.emplace_back(&setting, text);
      };
      CLI::Option* option = setting.value != nullptr
                                ? each(app, setting.flags, setting.value, setting.help, note)
                                : app.add_flag_callback(
                                         setting.flags, [note] { note({}); }, setting.help)
                                      ->trigger_on_parse();
      option->group(kHeadings[static_cast<std::size_t>(setting.group)]);
    }
  }

  CLI::App& reader(const std::string& name, const std::string& description, std::function<int()> action) {
    CLI::App& app = command(name, description, std::move(action));
    if (name == "analyze") {
      // Checked as it is read, or a missing KIND would be reported as a missing INPUT.
      app.add_option_function<std::string>(
             "KIND", [this](const std::string& kind) { analysis_named(analyze_.kind = kind); },
             analysis_names())
          ->required()
          ->type_name("")
          ->trigger_on_parse();
    }
    app.add_option("INPUT,-i", input_.paths, "A recording's folder, or trace.dat files")
        ->required()
        ->type_name("");
    app.add_option("--ts2secs", input_.tick_rate, "The rate of a clock that counts bare cycles")
        ->type_name("HZ");
    each(app, "--threads", "[GUEST=]TIDS", "A guest's vCPU threads, if the host's file lacks them",
         [this](auto& list) { input_.threads.push_back(list); });
    return app;
  }

  void add_time_range(CLI::App& app) {
    app.footer(help::kSelectionFooter);
    app.option_defaults()->group("Selecting");
    app.add_option("--from", selection_.from, "Start at this time")->type_name("WHEN");
    app.add_option("--to", selection_.to, "End at this time")->type_name("WHEN");
  }

  void add_selection(CLI::App& app) {
    add_time_range(app);
    each(app, "--machine", "NAMES", "Only these machines, host or guests; all others get pseudonyms",
         [this](auto& list) { selection_.machines.push_back(list); });
    each(app, "--cpu", "LIST", "Only these CPUs, as in 0-1,4",
         [this](auto& list) { selection_.cpus.push_back(list); });
    each(app, "--task", "TASKS", "Only these tasks, by pid or by name with wildcards",
         [this](auto& list) { selection_.tasks.push_back(list); });
    each(app, "-e,--event", "EVENTS", "Only these events, named as for record",
         [this](auto& list) { selection_.events.push_back(list); });
  }

  void add_why() {
    CLI::App& app = reader("why", "Name the cause of each stall, the costliest first", [this] {
      analyze_.kind = "why";
      return analyze_command(input_, selection_, analyze_);
    });
    add_gate(app);
    each(app, "--task", "TASKS", "Only what these guest tasks lost, by pid or by name",
         [this](auto& list) { selection_.tasks.push_back(list); });
    app.add_option("--at", analyze_.at, "Only what went on at this moment, as a log gives it")
        ->type_name("WHEN");
    add_analysis_options(app);
    app.footer(std::string(help::kWhyFooter) + help::kSelectionFooter);
  }

  void add_analysis_options(CLI::App& app) {
    app.add_option("--top", analyze_.top, "How many of the worst to show (default 10)")
        ->check(CLI::Range(1, 100000).description(""))
        ->type_name("N");
    add_json(app, input_.json);
    add_time_range(app);
    each(app, "--machine", "NAMES", "Only these machines; all others get pseudonyms",
         [this](auto& list) { selection_.machines.push_back(list); });
  }

  void add_readers() {
    CLI::App& info = reader("info", "Show machines, clocks, event counts, losses and sync",
                            [this] { return info_command(input_, list_events_); });
    info.add_flag("--events", list_events_, "Count each kind of event too");
    add_json(info, input_.json);

    CLI::App& report = reader("report", "Print the merged timeline",
                              [this] { return report_command(input_, selection_, report_); });
    report.add_flag("--guest-symbols", report_.guest_functions, "Name the guest function of each kvm_exit");
    report.add_flag("--bounds", report_.bounds, "End each guest event with its error bound");
    report.add_flag("-t,-N")->description("As for trace-cmd; both are always in force");
    add_selection(report);

    CLI::App& check =
        reader("check", "Tell whether the sync can be trusted", [this] { return check_command(input_); });
    check.footer(help::kCheckFooter);
    add_json(check, input_.json);

    CLI::App& resync = reader("resync", "Write a copy with the sync repaired from the events",
                              [this] { return resync_command(input_, output_); });
    resync.footer(help::kResyncFooter);
    resync.add_option("-o,--output", output_.path, "The folder to create")->required()->type_name("DIR");
    resync.add_flag("--force", output_.force, "Replace a recording that is in that folder");
    add_json(resync, input_.json);

    CLI::App& exporter = reader("export", "Write the timeline for Perfetto, a database or a browser",
                                [this] { return export_command(input_, selection_, output_); });
    exporter.add_option("-o,--output", output_.path, "The file to write, or - for standard output")
        ->required()
        ->type_name("FILE");
    exporter
        .add_option("--format", output_.format, "perfetto, jsonl, csv, html or folded (default: by extension)")
        ->type_name("FORMAT");
    add_selection(exporter);

    CLI::App& analyze = reader("analyze", "Tell where each vCPU's time went, and who took it",
                               [this] { return analyze_command(input_, selection_, analyze_); });
    add_analysis_options(analyze);
    each(analyze, "--task", "TASKS", "For wakeups: only these guest tasks, by pid or by name",
         [this](auto& list) { selection_.tasks.push_back(list); });
    std::string kinds = "\nKinds:\n";
    for (const AnalysisKind& kind : all_analyses()) kinds += fmt::format("  {:9}{}\n", kind.name, kind.summary);
    analyze.footer(kinds + help::kSelectionFooter);
  }

  CLI::App app_{help::kProgram, "tsync-host"};
  std::map<std::string, std::function<int()>> actions_;
  bool verbose_ = false;
  SurveyOptions survey_;
  RecordOptions record_;
  InputOptions input_;
  SelectionOptions selection_;
  OutputOptions output_;
  ReportOptions report_;
  AnalyzeOptions analyze_;
  bool list_events_ = false;
};

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  tsync::normalise_process();
  tsync::keep_freed_memory();
  tsync::log::init("tsync-host", false);
  try {
    return tsync::CommandLine().run({argv + 1, argv + argc});
  } catch (const tsync::UsageError& error) {
    tsync::log::error(error.what());
    return tsync::kWrongUsage;
  } catch (const std::bad_alloc&) {
    tsync::log::error("out of memory" + tsync::ulimit_advice());
    return tsync::kFailed;
  } catch (const std::exception& error) {
    tsync::log::error(error.what());
    return tsync::kFailed;
  }
}
