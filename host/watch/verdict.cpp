#include "host/watch/verdict.h"

#include "common/base/confine.h"
#include "host/format/json.h"
#include "host/render/registry.h"
#include "host/timeline/inputs.h"

namespace tsync {
namespace {

using why::Cause;

class StallLengths : public Observer {
 public:
  StallLengths(std::string vm, TimeUnit unit) : vm_(std::move(vm)), unit_(unit) {}

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    constexpr std::size_t kMost = 1 << 16;
    if (unit_.reaches(stall.time.length(), std::chrono::milliseconds(1)) && !stall.harmless() &&
        vcpu.vm->name == vm_ && all.size() < kMost)
      all.push_back(stall.time.length().count);
  }

  std::vector<std::int64_t> all;

 private:
  std::string vm_;
  TimeUnit unit_;
};

Json ask_why(const std::string& folder, const std::string& vm) {
  std::vector<InputFile> files = open_inputs({folder});
  Question question{.cpu_seconds = 120};
  for (const InputFile& input : files) question.descriptors.push_back(input.file.descriptor());
  const auto work = [&] {
    const Recording recording(std::move(files));
    const AnalysisKind& kind = analysis_named("why");
    if (const std::string lack = kind.lack_in(recording); !lack.empty()) throw Error(lack);
    Model model(recording);
    StallLengths stalls(vm, model.unit());
    const AnalysisKind::Started why = kind.start(model, {.guest = vm});
    model.run({why.observer.get(), &stalls});
    return json_text({{"why", Json::parse(why.render().json)}, {"stalls", stalls.all}});
  };
  return Json::parse(ask_confined(work, question));
}

// Another may be our own doing, or the everyday work of a VM that tripped for some other reason.
bool accounts_for(Cause cause, Symptoms symptoms) {
  const auto has = [&](auto... wanted) { return (symptoms[static_cast<std::size_t>(wanted)] || ...); };
  using enum Symptom;
  switch (cause) {
    case Cause::kHostCpu:
    case Cause::kCpuQuota:
    case Cause::kRtThrottle:
      return (symptoms & kCpuWaits).any() || has(kHelperWaiting);
    case Cause::kHostMemory:
    case Cause::kVmm:
    case Cause::kExitStorm:
      return has(kBlocked, kOverhead, kSwapping);
    case Cause::kPaused:
      return has(kBlocked);
    case Cause::kHelperThread:
      return has(kHelperWaiting);
    case Cause::kDisk:
    case Cause::kGuestCpu:
    case Cause::kGuestIrqsOff:
      return false;
    default:
      return true;
  }
}

Cause cause_named(const std::string& key) {
  const auto* found = std::find(why::kCauseKeys.begin(), why::kCauseKeys.end(), key);
  return found == why::kCauseKeys.end() ? Cause::kUnknown : static_cast<Cause>(found - why::kCauseKeys.begin());
}

std::optional<Verdict::Finding> as_answer(const Json& found, const Complaint& complaint,
                                          const TriggerLevels& levels) {
  constexpr std::size_t kLongestText = 1000;
  const auto text_at = [&](const char* place) {
    const Json::json_pointer pointer(place);
    return found.contains(pointer) && found[pointer].is_string()
               ? printable(found[pointer].get<std::string>().substr(0, kLongestText))
               : "";
  };
  const Json& worst = found.at("worst");
  Verdict::Finding finding{
      cause_named(text_at("/cause")),
      found.at("ns"),
      worst.at("ns"),
      worst.at("wall_ns").is_number() ? worst["wall_ns"].get<std::int64_t>() : complaint.since_wall_ns,
      {},
      text_at("/culprit/vm"),
      text_at("/detail/demand_rose"),
      text_at("/text")};
  for (const char* place : {"/detail/cgroup", "/culprit/comm", "/culprit/vm"}) {
    if (!text_at(place).empty()) finding.culprit = text_at(place);
  }
  // What a close look took itself stays in why.json, but is no answer, and must not lead to another look.
  if (text_at("/culprit/comm") == "tsync-host" || text_at("/culprit/comm") == "tsync-guest")
    return std::nullopt;
  double share = 0;
  bool is_recent = false;
  for (const Json& episode : found.at("episodes")) {
    share = std::max(share, episode.at("peak_share").get<double>());
    is_recent = is_recent || Wide{finding.wall_ns} + episode.at("to").get<std::int64_t>() -
                                     worst.at("ts").get<std::int64_t>() >=
                                 complaint.since_wall_ns;
  }
  // The counters' sum may be of several findings, or of more than was recorded.
  const bool passes =
      finding.worst >= levels.stall_ns ||
      (share >= levels.share && static_cast<double>(finding.lost) >= levels.share * kNsPerSecond / 2);
  const bool has_root = found.contains("root_cause");
  const Json suspects = found.at(has_root ? "root_detail" : "detail")
                            .value("candidates", Json::array({found.at(has_root ? "root_cause" : "cause")}));
  const bool accounts = std::any_of(suspects.begin(), suspects.end(), [&](const Json& key) {
    return accounts_for(cause_named(key), complaint.symptoms);
  });
  return is_recent && passes && accounts ? std::optional(std::move(finding)) : std::nullopt;
}

}  // namespace

Verdict judge(const std::string& folder, const Complaint& complaint, const TriggerLevels& levels) {
  try {
    const Json answer = ask_why(folder, complaint.vm);
    Verdict verdict{.stalls = answer.at("stalls"), .json = json_text(answer.at("why"))};
    for (const Json& found : answer["why"].at("findings")) {
      if (auto finding = as_answer(found, complaint, levels)) verdict.findings.push_back(std::move(*finding));
    }
    // But a known cause does not speak for an unknown one that took far more.
    const auto weight = [](const Verdict::Finding& each) {
      return each.cause == Cause::kUnknown ? each.lost / 2 : each.lost;
    };
    std::stable_sort(verdict.findings.begin(), verdict.findings.end(),
                     [&](auto& a, auto& b) { return weight(a) > weight(b); });
    return verdict;
  } catch (const Json::exception& error) {
    fail("the reader's answer is unusable: {}", error.what());
  }
}

}  // namespace tsync
