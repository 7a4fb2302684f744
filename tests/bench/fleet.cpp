// tsync-fleet MODE FOLDER COUNT: top and watch themselves, on a made-up host.
//   top     on COUNT VMs of 4 vCPUs, of which vm-137 keeps stalling; FOLDER is `screen` or `json`
//   watch   the same into FOLDER, with a hook in $HOOK and metrics on $LISTEN
//   soak    COUNT incidents and as many restarts, in made-up time; prints what it holds after each tenth
//   poll    COUNT VMs whose vCPUs are real threads, so that /proc costs what it does; prints its share of a CPU

#include "tests/support/fleet.h"

#include <sys/prctl.h>
#include <sys/resource.h>

#include <csignal>

#include "common/base/log.h"
#include "common/base/process.h"
#include "host/top/top.h"
#include "host/watch/service.h"

namespace tsync::sim {
namespace {

constexpr int kVcpus = 4;

void nap(std::int64_t ns) { std::this_thread::sleep_for(std::chrono::nanoseconds(ns)); }

void live(const std::string& mode, const std::string& folder, int count) {
  Fleet fleet;
  fleet.is_live = true;
  std::vector<std::int32_t> pids;
  pids.reserve(count);
  for (int i = 0; i < count; ++i)
    pids.push_back(fleet.start(i == 7   ? "evil\x1b]0;\"{x}\n"
                               : i == 8 ? "a-very-long-name-of-a-tenants-database-0042"
                                        : fmt::format("vm-{:03}", i),
                               kVcpus));
  const File blocked = catch_signals({SIGINT, SIGTERM, SIGHUP, SIGWINCH});
  const std::jthread life([&](const std::stop_token& ending) {
    for (int tick = 0; !ending.stop_requested(); ++tick, nap(100 * kNsPerMs)) {
      fleet.count(pids.at(42) + 1, {90 * kNsPerMs, kNsPerMs, 10});
      if (tick % 70 == 10) fleet.take_cpu(pids.at(137) + 3, "back\x1b[2Jup");
      if (tick % 70 == 15) fleet.give_back();
    }
  });
  const auto variable = [](const char* name) { return getenv(name) != nullptr ? getenv(name) : ""; };
  if (mode == "top")
    return run_top(fleet, {.iterations = folder == "json" ? 6U : 0U, .json = folder == "json"});
  run_watch(fleet, {{.folder = folder, .calm_ns = kNsPerSecond}, variable("LISTEN"), variable("HOOK")});
}

void soak(const std::string& folder, int count) {
  Fleet fleet;
  std::vector<std::int32_t> pids(8);
  for (std::size_t i = 0; i < pids.size(); ++i) pids[i] = fleet.start(fmt::format("vm-{}", i), kVcpus);
  int incidents = 0;
  Watcher watcher(fleet,
                  {.folder = folder,
                   .limits = {.bytes = 1 << 20},
                   .budget = 0.2,
                   .saves_per_hour = 0,
                   .calm_ns = kNsPerSecond},
                  [&](const Incident&) { ++incidents; });
  for (int round = 1; round <= count; ++round) {
    std::int32_t& pid = pids[round % pids.size()];
    fleet.stop(pid);
    pid = fleet.start(round % 2 == 0 ? fmt::format("vm-{}", round % pids.size()) : fmt::format("job-{}", round),
                      kVcpus);
    pass(fleet, watcher, 3 * kNsPerSecond);
    starve(fleet, watcher, pid + 1, 200 * kNsPerMs);
    pass(fleet, watcher, 1500 * kNsPerMs);
    if (round % (count / 10) != 0) continue;
    while (fleet.tracers > 1) pass(fleet, watcher, kNsPerSecond);
    nap(100 * kNsPerMs);
    const std::string memory = read_file("/proc/self/statm").value_or("");
    fmt::print("{} {} {} {}\n", incidents, list_folder("/proc/self/fd").size(),
               parse_integer<int>(split(memory, " ").at(1)).value_or(0) * 4, watcher.health().disk_bytes);
    std::fflush(stdout);
  }
}

// Half wake 20 times a second, and half every two seconds, which costs more to follow.
// Their sleeps are halts, which the file counts as KVM would for a VM of them.
pid_t start_threads(int count, const Fleet& fleet, const std::string& halted) {
  const pid_t child = fork();
  if (child != 0) return child;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int i = 0; i < count; ++i) {
    std::thread([i] {
      for (nap(i * 7919 % 2000 * kNsPerMs);;) nap(i % 2 == 0 ? 50 * kNsPerMs : 2 * kNsPerSecond);
    }).detach();
  }
  for (const std::int64_t began = steady_ns();; nap(50 * kNsPerMs))
    fleet.put(halted, fmt::format("{}\n", kVcpus * (steady_ns() - began)));
}

void poll_real_threads(const std::string& folder, int count) {
  constexpr std::int64_t kLength = 60 * kNsPerSecond;  // which takes in one full listing
  Fleet fleet;
  fleet.is_live = true;
  const pid_t child = start_threads(count * kVcpus, fleet, "/halted");
  nap(3 * kNsPerSecond);
  std::vector<std::int32_t> real = VmDirectory().threads_of(child);
  std::erase(real, child);
  for (int i = 0; i < count; ++i) {
    const std::int32_t pid = fleet.start(fmt::format("vm-{}", i), kVcpus);
    std::filesystem::create_hard_link(
        fleet.root + "/halted", fmt::format("{}/sys/kernel/debug/kvm/{}-9/halt_wait_ns", fleet.root, pid));
    for (std::int32_t thread = pid + 1; thread <= pid + kVcpus; ++thread, real.pop_back()) {
      for (const char* name : {"schedstat", "stat"}) {
        const std::string path = fmt::format("{0}/proc/{1}/task/{1}/{2}", fleet.root, thread, name);
        std::filesystem::remove(path);
        std::filesystem::create_symlink(fmt::format("/proc/{}/task/{}/{}", child, real.back(), name), path);
      }
    }
  }
  Watcher watcher(fleet, {.folder = folder, .traces = false}, [](const Incident&) {});
  const auto run_for = [&](std::int64_t length) {
    const std::clock_t used = std::clock();
    for (const std::int64_t end = steady_ns() + length; steady_ns() < end; watcher.step())
      nap(watcher.next_step() - steady_ns());
    return static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC * kNsPerSecond /
           static_cast<double>(length);
  };
  run_for(5 * kNsPerSecond);
  fmt::print("{}\n", child);
  std::fflush(stdout);
  const double share = run_for(kLength);
  fmt::print("{} {} {}\n", share, watcher.health().poll_interval, watcher.vms().size());
}

}  // namespace
}  // namespace tsync::sim

int main(int argc, char** argv) {
  if (argc != 4) return 2;
  tsync::normalise_process();
  tsync::raise_descriptor_limit();
  tsync::log::init("tsync-fleet", getenv("VERBOSE") != nullptr);
  const std::string mode = argv[1];
  const int count = std::stoi(argv[3]);
  mode == "soak"   ? tsync::sim::soak(argv[2], count)
  : mode == "poll" ? tsync::sim::poll_real_threads(argv[2], count)
                   : tsync::sim::live(mode, argv[2], count);
}
