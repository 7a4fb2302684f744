#include "host/sync/check.h"

#include "host/cli/json.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/timeline/hosted_vms.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

void print_as_json(const Recording& recording, const std::vector<SyncCheck>& checks) {
  Json json = {{"unit", recording.unit().is_nanosecond() ? "ns" : "cycles"}};
  for (const SyncCheck& check : checks) {
    json["guests"].push_back(
        {{"name", check.guest->name},
         {"method", check.guest->files[0]->sync_method()},
         {"verdict", name_of(check.verdict)},
         {"fitted", check.fitted()},
         {"inside", check.inside},
         {"outside", check.outside},
         {"unjudged", check.unjudged},
         {"bound_ns", bound_json(check.bound())},
         {"bound_from",
          check.bound() == nullptr ? Json() : Json(check.bound() == &check.stated ? "file" : "containment")},
         {"slack_ns", bound_json(check.outside == 0 ? &check.slack : nullptr)},
         {"worst_miss_ns", check.worst_miss.count},
         {"outside_bound", check.outside_bound},
         {"vcpu_threads", as_numbers(check.threads)},
         {"reason", text_or_null(check.reason)}});
  }
  print_json(json);
}

void explain(const Recording& recording, const SyncCheck& check) {
  const auto say = [&](const std::string& text) { print_line(check.guest->name + ": " + text); };
  if (!check.reason.empty()) say(check.reason);
  if (check.outside > 0) {
    say(fmt::format(
        "{:.1f} % of the judged events are outside, the worst by {}",
        100.0 * static_cast<double>(check.outside) / static_cast<double>(check.outside + check.inside),
        describe_length(check.worst_miss, recording.unit())));
    if (check.stated.count() > 0) {
      say(check.outside_bound == 0
              ? "all of those are within their stated bound of a run"
              : fmt::format("{} of them break the stated bound", format_count(check.outside_bound)));
    }
  } else if (check.inside > 0 && check.verdict != SyncCheck::Verdict::kViolated) {
    say(fmt::format("the map could move by {} before an event showed it",
                    describe_length({check.slack.median()}, recording.unit())));
  }
  if (check.fitted()) say("the map was fitted to these same events, so they are no independent judge of it");
}

}  // namespace

int check_command(const InputOptions& input) {
  return with_recording(input, [&](const Recording& recording) {
    if (recording.guests().empty())
      fail("there is no guest's file to check; name the recording's folder, or both files");
    const std::vector<SyncCheck> checks = check_sync(recording);
    if (input.json) {
      print_as_json(recording, checks);
    } else {
      Table table({"GUEST", "METHOD", "VERDICT", ">INSIDE", ">OUTSIDE", ">UNJUDGED", "BOUND"});
      for (const SyncCheck& check : checks) {
        table.add({check.guest->name, check.guest->files[0]->sync_method(), std::string(name_of(check.verdict)),
                   format_count(check.inside), format_count(check.outside), format_count(check.unjudged),
                   describe_bound(check.bound(), recording.unit())});
      }
      table.print();
      for (const SyncCheck& check : checks) explain(recording, check);
    }
    return std::any_of(checks.begin(), checks.end(),
                       [](auto& check) { return check.verdict == SyncCheck::Verdict::kViolated; })
               ? kFailed
               : kDone;
  });
}

}  // namespace tsync
