#include <fmt/format.h>

#include <map>

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/cause_words.h"
#include "host/render/phrases.h"
#include "host/render/story.h"
#include "host/render/words.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

std::string describe_link(const why::Link& link, TimeUnit unit) {
  const std::string start = name_of(link.task);
  const std::string length = describe_length(link.length, unit);
  if (link.kind == Wait::Kind::kVcpuStalled)
    return fmt::format("{} stood still for {} with its vCPU", start, length);
  if (link.kind == Wait::Kind::kRunnable)
    return fmt::format("{} waited {} for CPU {}{}", start, length, link.cpu,
                       link.other.comm ? ", which ran " + name_of(link.other) : "");
  return fmt::format("{} {} for {}{}{}", start, link.kind == Wait::Kind::kBlocked ? "was blocked" : "slept",
                     length,
                     link.memory_work.empty() ? "" : " (" + describe_memory_work(link.memory_work) + ")",
                     link.other.comm ? ", until " + name_of(link.other) + " woke it" : "");
}

void add_links(why::Finding& finding, const CauseWords& words, const why::Detail& detail, TimeUnit unit) {
  finding.chain.push_back({.machine = words.machine, .text = words.what});
  for (const why::Link& link : detail.waits) finding.chain.emplace_back(link).text = describe_link(link, unit);
}

void word_finding(why::Finding& finding, TimeUnit unit) {
  CauseWords words = describe_cause(finding.detail, finding.guest, finding.root ? finding.root->vcpu : 0);
  add_links(finding, words, finding.detail, unit);
  const why::Detail& last = finding.root ? *finding.root : finding.detail;
  if (finding.root) {
    const CauseWords root = describe_cause(last, finding.guest);
    add_links(finding, root, last, unit);
    words = {{}, words.what + ", and " + root.what, root.advice};
  }
  const std::string who =
      finding.victim ? fmt::format("{} in {}", name_of(finding.victim->task), finding.guest) : finding.guest;
  finding.text = fmt::format(
      "{} lost {}{} {}", printable(who), describe_length(finding.lost, unit),
      finding.detail.cause == why::Cause::kUnknown ? " to an unknown cause:" : " because", words.what);
  if (!last.candidates.empty()) finding.text += "; it may be " + join(last.candidates, " or ");
  finding.advice = words.advice;
}

std::string describe_when(const why::Finding& finding, TimeUnit unit) {
  const why::Finding::Worst& worst = finding.worst;
  std::string text = (worst.wall_ns ? format_wall_clock(*worst.wall_ns, 3) + ", " : "") + "at " +
                     describe_instant(worst.time.first, unit) + " in the trace";
  if (worst.guest_wall_ns)
    text +=
        fmt::format("; {} by {}'s clock", format_wall_clock(*worst.guest_wall_ns, 3).substr(11), finding.guest);
  if (worst.guest_log_ns)
    text += fmt::format(", [{}] in its dmesg", format_time({*worst.guest_log_ns}, unit, 3));
  return text;
}

std::string describe_extent(const why::Finding& finding, TimeUnit unit) {
  const auto& peak = *std::max_element(finding.episodes.begin(), finding.episodes.end(),
                                       [](auto& a, auto& b) { return a.peak_share < b.peak_share; });
  const std::string episodes = finding.episodes.size() == 1
                                   ? "over " + describe_length(peak.time.length(), unit)
                                   : fmt::format("in {} episodes", format_count(finding.episode_count));
  const std::string worst = ", the longest " + describe_length(finding.worst.lost, unit);
  return fmt::format("{} times {}{}; up to {:.0f} % of the time", format_count(finding.count), episodes, worst,
                     100 * peak.peak_share);
}

Findings::Case as_case(const why::Finding& finding, TimeUnit unit) {
  Findings::Case told{fmt::format("{}: {}", why::kCauseKeys[raw(finding.detail.cause)], finding.text),
                      finding.worst_vcpu, finding.worst.time};
  told.details.push_back("When:  " + describe_when(finding, unit));
  if (finding.count > 1) told.details.push_back("Seen:  " + describe_extent(finding, unit));
  for (const why::Link& link : finding.chain) {
    if (link.task.comm) told.details.push_back("Chain: " + link.text);
  }
  if (finding.logged) told.details.push_back("Log:   " + printable(*finding.logged));
  told.details.push_back("Try:   " + finding.advice);
  told.story = story_of(finding, unit);
  return told;
}

std::string nothing_found(const why::Result& result, TimeUnit unit) {
  if (result.vcpus == 0) return "Nothing could be looked at: the trace shows no vCPU";
  if (result.unseen > result.span / 2)
    return "Nothing found, but for most of the time the trace does not show what a vCPU did";
  const std::string whom = result.tasks.empty() ? "" : " for " + join(result.tasks, " or ");
  return printable(
      fmt::format("Nothing found{} in {} of {} ({} {}): no cause took {} at once, or a fifth of the time. The "
                  "longest stall of a vCPU was {}",
                  whom, describe_length(result.span, unit), join(result.guests, ", "), result.vcpus,
                  result.vcpus == 1 ? "vCPU" : "vCPUs", describe_length(result.threshold, unit),
                  describe_length(result.longest_stall, unit)));
}

}  // namespace

Findings put_in_words(why::Result& result, TimeUnit unit) {
  Findings findings;
  for (why::Finding& finding : result.findings) {
    word_finding(finding, unit);
    findings.cases.push_back(as_case(finding, unit));
  }
  if (result.findings.empty()) findings.headline = nothing_found(result, unit);
  if (result.left_out > 0)
    findings.notes.push_back(
        fmt::format("{} smaller findings are left out; --top shows more", result.left_out));
  if (result.unexplained.count > 0)
    findings.notes.push_back(describe_length(result.unexplained, unit) + " of stalls has no known cause");
  if (result.unseen > result.span / 10)
    findings.notes.push_back(fmt::format("{} of a vCPU's time could not be seen, and may hold a stall",
                                         describe_share(result.unseen, result.span)));
  findings.plain_notes = findings.notes;
  std::vector<std::string> blind;
  std::vector<std::string> plainly;
  for (const why::BlindSpot& spot : result.blind_spots) {
    if (contains(blind, why::kCauseKeys[raw(spot.cause)])) continue;
    blind.emplace_back(why::kCauseKeys[raw(spot.cause)]);
    plainly.emplace_back(plain_name_of(spot.cause));
  }
  if (blind.empty()) return findings;
  findings.notes.push_back(printable(
      fmt::format("this recording cannot show, or only in part: {}. For one, {}; --json has every reason",
                  join(blind, ", "), result.blind_spots[0].why)));
  findings.plain_notes.push_back("this recording cannot show, or only in part: " + join(plainly, "; "));
  return findings;
}

}  // namespace tsync
