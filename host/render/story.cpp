#include "host/render/story.h"

#include <boost/algorithm/string/replace.hpp>

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/cause_words.h"
#include "host/render/phrases.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

using why::Cause;

bool lies_in_guest(Cause cause) {
  return cause == Cause::kGuestCpu || cause == Cause::kGuestIrqsOff || cause == Cause::kDisk;
}

// From where the vCPU stood still, down to whatever held it.
void add_steps(const why::Finding& finding, const why::Detail& detail, const CauseWords& words,
               std::span<const why::Link> worded, std::vector<Findings::Step>& steps) {
  const auto add = [&](std::string text, std::string machine, std::uint32_t cpu, bool is_state) {
    steps.push_back({std::move(text), std::move(machine), cpu, is_state, finding.example});
  };
  const bool is_on_host_cpu = detail.cause == Cause::kHostCpu || detail.cause == Cause::kHostIrq ||
                              detail.cause == Cause::kRtThrottle || detail.cause == Cause::kHelperThread;
  if (is_on_host_cpu) {
    add(fmt::format("vCPU {} {}", detail.vcpu,
                    detail.cause == Cause::kHelperThread ? "waited for a device" : "could not run"),
        finding.guest, detail.vcpu, true);
    add(words.what +
            (detail.cause == Cause::kHostIrq ? "; a task that is drawn there was only interrupted" : ""),
        "host", detail.cpu, false);
  } else if (lies_in_guest(detail.cause)) {
    add(words.what, finding.guest, detail.vcpu, detail.cause == Cause::kDisk);
    if (detail.cause != Cause::kDisk)
      add(fmt::format("the host let vCPU {} run", detail.vcpu), finding.guest, detail.vcpu, true);
  } else {
    add(words.what, finding.guest, detail.vcpu, true);
  }
  for (const why::Link& link : worded) steps.push_back({link.text, link.machine, link.cpu, false, link.span});
}

}  // namespace

std::string_view plain_name_of(Cause cause) {
  constexpr std::array kNames = {"another task on the host's CPU",
                                 "the host's interrupts",
                                 "a CPU quota",
                                 "the host's limit on real-time tasks",
                                 "the host's memory",
                                 "the program that runs the VM",
                                 "a pause",
                                 "too many exits to the host",
                                 "another of its own vCPUs",
                                 "a starved helper thread",
                                 "a slow disk",
                                 "another task in the guest",
                                 "interrupts being off in the guest",
                                 "an unknown cause"};
  static_assert(kNames.size() == why::kCauseKeys.size());
  return kNames[raw(cause)];
}

Findings::Story story_of(const why::Finding& finding, TimeUnit unit) {
  const auto& peak = *std::max_element(finding.episodes.begin(), finding.episodes.end(),
                                       [](auto& a, auto& b) { return a.peak_share < b.peak_share; });
  const auto own = std::find_if(finding.episodes.begin(), finding.episodes.end(), [&](auto& each) {
    return each.time.first <= finding.example.last && each.time.last >= finding.example.first;
  });
  Findings::Story story{
      printable(fmt::format("{} lost {} to {}", finding.guest, describe_length(finding.lost, unit),
                            plain_name_of((finding.root ? *finding.root : finding.detail).cause))),
      finding.text.substr(0, finding.text.rfind("; it may be ")),
      {},
      {},
      own != finding.episodes.end() ? own->time : peak.time};
  std::vector<std::string> candidates;
  for (const std::string& key : (finding.root ? *finding.root : finding.detail).candidates)
    candidates.emplace_back(plain_name_of(static_cast<Cause>(
        std::find(why::kCauseKeys.begin(), why::kCauseKeys.end(), key) - why::kCauseKeys.begin())));
  story.text += candidates.empty() ? "." : ". It may be " + join(candidates, ", or ") + ".";
  if (finding.count > 1)
    story.text += fmt::format(" That is {} stalls of at most {}, which took up to {:.0f} % of the time.",
                              format_count(finding.count), describe_length(finding.worst.lost, unit),
                              100 * peak.peak_share);
  if (finding.logged) story.lines.push_back("The guest's kernel logged: " + printable(*finding.logged));
  story.lines.push_back("What to try: " + finding.advice);

  const why::Detail& detail = finding.detail;
  if (finding.example_victim)
    story.steps.push_back(
        {fmt::format("{} was held up in {}", name_of(finding.example_victim->task), finding.guest),
         finding.guest, detail.vcpu, false, finding.example});
  // The chain has a link for each cause, and after each the waits behind it.
  const std::span links(finding.chain);
  add_steps(finding, detail, describe_cause(detail, finding.guest, finding.root ? finding.root->vcpu : 0),
            links.subspan(1, detail.waits.size()), story.steps);
  if (const auto& root = finding.root)
    add_steps(finding, *root, describe_cause(*root, finding.guest), links.last(root->waits.size()),
              story.steps);
  const auto gloss = [](std::string& text) {
    boost::replace_first(text, "answer an IPI", "answer a call (an IPI)");
  };
  gloss(story.text);
  boost::replace_first(story.text, "the VMM", "the VMM (the program that runs the VM)");
  for (Findings::Step& step : story.steps) gloss(step.text);
  return story;
}

}  // namespace tsync
