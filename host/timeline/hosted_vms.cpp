#include "host/timeline/hosted_vms.h"

#include <algorithm>

#include "common/base/cpus.h"
#include "common/base/grow.h"
#include "common/base/text.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

// A GUEST option may list only some of a VM's vCPUs.
ThreadSet completed(ThreadSet listed, const std::vector<ThreadSet>& found) {
  for (const ThreadSet& set : found) {
    bool shares = false;
    bool agrees = true;
    for (std::size_t cpu = 0; cpu < std::min(set.size(), listed.size()); ++cpu) {
      if (listed[cpu] == Pid::kIdle || set[cpu] == Pid::kIdle) continue;
      (listed[cpu] == set[cpu] ? shares : agrees) = listed[cpu] == set[cpu];
    }
    for (std::size_t cpu = 0; shares && agrees && cpu < set.size(); ++cpu) {
      if (set[cpu] != Pid::kIdle) grown_to(listed, cpu) = set[cpu];
    }
  }
  return listed;
}

bool lacks_threads(const Host& host, const std::deque<Guest>& guests) {
  std::size_t parts = 0;
  for (const Guest& guest : guests) {
    for (const Guest::Part& part : guest.parts) {
      ++parts;
      for (const Stream& stream : streams_of(*part.file)) {
        if (raw(stream.cpu) >= part.threads.size() || part.threads[raw(stream.cpu)] == Pid::kIdle) return true;
      }
    }
  }
  const bool ours = !host.file().annex().vms.empty();
  return !ours && (parts == 0 || parts < host.file().header().guests.size());
}

class VmLister {
 public:
  explicit VmLister(Host& host) : host_(host) {}

  HostedVm& named(std::string_view name, std::int32_t id) {
    constexpr std::size_t kLongestName = 64;
    const std::string shown =
        name.empty() ? fmt::format("vm@{}", id) : printable(guest_name_in(name).substr(0, kLongestName));
    HostedVm*& vm = by_name_[shown];
    if (vm == nullptr) vm = &host_.vms.emplace_back(HostedVm{shown});
    return *vm;
  }

  // That of its first thread which has one.
  HostedVm* owner_of(const ThreadSet& threads) {
    for (const Pid thread : threads) {
      if (const ThreadOwner* owner = host_.owner_of(thread)) return by_name_[owner->vm->name];
    }
    return nullptr;
  }

  void add_vcpus(HostedVm& vm, const ThreadSet& threads) {
    for (std::uint32_t cpu = 0; cpu < threads.size(); ++cpu) {
      if (threads[cpu] > Pid::kIdle &&
          host_.owners.try_emplace(threads[cpu], ThreadOwner{&vm, CpuId{cpu}}).second)
        vm.vcpus.emplace_back(CpuId{cpu}, threads[cpu]);
    }
  }

  void add_recorded(std::string_view name, const ThreadSet& threads) {
    const auto first =
        std::find_if(threads.begin(), threads.end(), [](Pid thread) { return thread > Pid::kIdle; });
    if (first == threads.end()) return;
    HostedVm* vm = name.empty() ? owner_of(threads) : nullptr;
    if (vm == nullptr && host_.owner_of(*first) != nullptr) vm = owner_of(threads);
    if (vm == nullptr) vm = &named(name, raw(*first));
    vm->recorded = true;
    add_vcpus(*vm, threads);
  }

 private:
  Host& host_;
  std::map<std::string, HostedVm*> by_name_;
};

}  // namespace

ThreadSet as_threads(const std::vector<std::int32_t>& numbers) {
  ThreadSet threads(numbers.size());
  std::transform(numbers.begin(), numbers.end(), threads.begin(),
                 [](std::int32_t number) { return Pid{number}; });
  return threads;
}

std::vector<std::int32_t> as_numbers(const ThreadSet& threads) {
  std::vector<std::int32_t> numbers(threads.size());
  std::transform(threads.begin(), threads.end(), numbers.begin(), raw<Pid>);
  return numbers;
}

std::vector<ThreadSet> find_vcpu_threads(const Host& host) {
  const MachineFile& file = host.file();
  std::map<Pid, std::uint64_t> ids;
  if (const EventFormat* entry = file.catalog().by_name("kvm_entry")) {
    const Field* id = entry->field("vcpu_id");
    Timeline(streams_of(file)).for_each([&](const Event& event) {
      if (event.format == entry && event.pid() > Pid::kIdle)
        ids.try_emplace(event.pid(), id != nullptr ? id->bits(event.payload()) : 0);
    });
  }
  const bool none_enters = ids.empty();
  for (const auto& [thread, name] : file.task_names()) {
    if (none_enters && thread > Pid::kIdle && vcpu_number_in(name)) ids[thread];
  }
  // A VMM starts its vCPU threads in order, so a number that does not rise begins another VM.
  std::vector<ThreadSet> sets;
  std::uint64_t previous = 0;
  for (const auto& [thread, kvm_id] : ids) {
    const auto named = vcpu_number_in(file.task_name(thread));  // KVM's ids may skip some
    const std::uint64_t number = named.value_or(kvm_id);
    if (sets.empty() || number <= previous) sets.emplace_back();
    previous = number;
    if (named && *named > sets.back().size()) sets.back().resize(*named);
    sets.back().push_back(thread);
  }
  return sets;
}

std::vector<ThreadSet> candidate_threads(const Host& host, const MachineFile& guest,
                                         const std::vector<ThreadSet>& all) {
  std::vector<ThreadSet> candidates;
  for (const ThreadSet& set : all) {
    bool possible = set.size() <= guest.header().cpu_count;
    for (const GuestEntry& other : host.file().header().guests)
      possible =
          possible && (other.trace_id == guest.header().trace_id || !contains(other.threads, raw(set.back())));
    if (possible) candidates.push_back(set);
  }
  // A vCPU that wrote events has run.
  std::size_t active = 0;
  for (const Stream& stream : streams_of(guest)) active = std::max<std::size_t>(active, raw(stream.cpu) + 1);
  const auto too_few = [&](const ThreadSet& set) { return set.size() < active; };
  if (!std::all_of(candidates.begin(), candidates.end(), too_few)) std::erase_if(candidates, too_few);
  return candidates;
}

void settle_hosted_vms(Host& host, std::deque<Guest>& guests, bool find) {
  const auto found = find && lacks_threads(host, guests) ? find_vcpu_threads(host) : std::vector<ThreadSet>();
  VmLister lister(host);
  for (Guest& guest : guests) {
    HostedVm& vm = lister.named(guest.name, 0);
    vm.guest = &guest;
    vm.recorded = true;
    for (Guest::Part& part : guest.parts) {
      const auto candidates = part.knows_threads() ? std::vector<ThreadSet>{completed(part.threads, found)}
                                                   : candidate_threads(host, *part.file, found);
      if (candidates.size() == 1) part.threads = candidates[0];
      lister.add_vcpus(vm, part.threads);
    }
  }
  for (const GuestEntry& entry : host.file().header().guests)
    lister.add_recorded(entry.name, completed(as_threads(entry.threads), found));
  for (const VmThreads& listed : host.file().annex().vms) {
    HostedVm* vm = lister.owner_of(as_threads(listed.vcpus));
    if (vm == nullptr) vm = &lister.named(listed.name, listed.pid);
    vm->process = Pid{listed.pid};
    if (!listed.no_agent.empty() && vm->guest == nullptr) {
      vm->recorded = true;
      vm->no_agent = printable(listed.no_agent.substr(0, 200));
    }
    lister.add_vcpus(*vm, as_threads(listed.vcpus));
    for (const Pid helper : as_threads(listed.helpers)) {
      if (helper > Pid::kIdle) host.owners.try_emplace(helper, ThreadOwner{vm});
    }
  }
  for (const ThreadSet& set : found) lister.add_recorded("", set);
}

}  // namespace tsync
