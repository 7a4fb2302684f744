#include "host/timeline/vcpu_threads.h"

#include <map>

#include "common/base/text.h"
#include "host/timeline/timeline.h"

namespace tsync {

std::vector<ThreadSet> find_vcpu_threads(const Recording& recording) {
  const Machine* host = recording.host();
  const EventFormat* entry = host != nullptr ? host->catalog().by_name("kvm_entry") : nullptr;
  if (entry == nullptr) return {};
  const Field* id = entry->field("vcpu_id");
  std::map<std::int32_t, std::uint64_t> ids;
  Timeline(recording, {.machines = {"host"}}).for_each([&](const Event& event) {
    if (event.format == entry && event.pid() > 0)
      ids.try_emplace(event.pid(), id != nullptr ? id->bits(event.payload()) : 0);
  });

  // A VMM starts its vCPU threads in order, so a number that does not rise begins another VM.
  std::vector<ThreadSet> sets;
  std::uint64_t previous = 0;
  for (const auto& [thread, kvm_id] : ids) {
    const auto named = qemu_vcpu_number(host->task_name(thread));  // KVM's ids may skip some
    const std::uint64_t number = named.value_or(kvm_id);
    if (sets.empty() || number <= previous) sets.emplace_back();
    previous = number;
    if (named && *named > sets.back().size()) sets.back().resize(*named);
    sets.back().push_back(thread);
  }
  return sets;
}

bool threads_known(const Machine& guest) {
  return std::any_of(guest.vcpu_threads.begin(), guest.vcpu_threads.end(),
                     [](std::int32_t thread) { return thread != 0; });
}

std::vector<ThreadSet> candidate_threads(const Recording& recording, const Machine& guest,
                                         const std::vector<ThreadSet>& all) {
  std::vector<ThreadSet> candidates;
  for (const ThreadSet& set : all) {
    bool possible = set.size() <= guest.header().cpu_count;
    for (const GuestEntry& other : recording.host()->header().guests) {
      possible =
          possible && (other.trace_id == guest.header().trace_id || !contains(other.threads, set.back()));
    }
    if (possible) candidates.push_back(set);
  }
  // A vCPU that wrote events has run.
  std::size_t active = 0;
  for (const Stream& stream : streams_of(guest)) active = std::max<std::size_t>(active, stream.cpu + 1);
  const auto too_few = [&](const ThreadSet& set) { return set.size() < active; };
  if (!std::all_of(candidates.begin(), candidates.end(), too_few)) std::erase_if(candidates, too_few);
  return candidates;
}

void infer_vcpu_threads(const Recording& recording) {
  std::optional<std::vector<ThreadSet>> all;
  for (Machine* guest : recording.guests()) {
    if (threads_known(*guest) || recording.host() == nullptr) continue;
    if (!all) all = find_vcpu_threads(recording);
    if (const auto candidates = candidate_threads(recording, *guest, *all); candidates.size() == 1)
      guest->vcpu_threads = candidates[0];
  }
}

}  // namespace tsync
