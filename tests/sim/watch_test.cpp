// The real watcher, ring, reader and store, on a made-up host in made-up time.

#include <gtest/gtest.h>

#include <random>

#include "host/watch/metrics.h"
#include "tests/support/fleet.h"

namespace tsync::sim {
namespace {

constexpr std::int64_t kSecond = kNsPerSecond;

class Watching : public testing::Test {
 protected:
  void begin() {
    watcher.emplace(fleet, settings, [this](const Incident& incident) { incidents.push_back(incident); });
    wait(3 * kSecond);
  }
  void wait(std::int64_t length) { pass(fleet, watcher.value(), length); }
  void stall(std::int32_t vm, std::int64_t length, const std::string& hog = "backup") {
    starve(fleet, watcher.value(), vm + 1, length, hog);
  }
  WatchHealth health() const { return watcher.value().health(); }
  std::int64_t lost(std::size_t vm, why::Cause cause) const {
    return watcher.value().vms().at(vm)->lost[raw(cause)];
  }

  Fleet fleet;
  const std::int32_t db = fleet.start("db", 2);
  const std::int32_t web = fleet.start("web", 2);
  // Under a sanitizer, our real CPU time is large beside the made-up time.
  WatchSettings settings{.folder = fleet.root + "/incidents", .budget = 0.5, .looks_closely_at_waits = false};
  std::vector<Incident> incidents;
  std::optional<Watcher> watcher;
};

TEST_F(Watching, AQuietHostLeavesNothing) {
  begin();
  stall(db, 50 * kNsPerMs);
  wait(30 * kSecond);
  EXPECT_TRUE(incidents.empty());
  EXPECT_EQ(fleet.close_looks, 0);
  EXPECT_TRUE(health().has_ring);
}

TEST_F(Watching, ShortWaitsThatAddUpAreOneIncidentHoweverLongTheyGoOn) {
  begin();
  for (int burst = 0; burst < 150; ++burst) {
    stall(db, 50 * kNsPerMs);
    wait(100 * kNsPerMs);
  }
  wait(8 * kSecond);
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(std::tie(incidents[0].vm, incidents[0].cause, incidents[0].culprit),
            std::tuple("db", "host_cpu", "backup"));
  EXPECT_NEAR(static_cast<double>(lost(0, why::Cause::kHostCpu)), 150 * 50e6, 0.5e9);
  EXPECT_EQ(lost(1, why::Cause::kHostCpu), 0);
}

TEST_F(Watching, AnEpisodeThatGoesOnHidesNoLongStall) {
  begin();
  for (int burst = 0; burst < 200; ++burst) {
    burst == 120 ? stall(db, 500 * kNsPerMs, "indexer") : stall(db, 50 * kNsPerMs);
    wait(150 * kNsPerMs);
  }
  ASSERT_EQ(incidents.size(), 2);
  EXPECT_EQ(std::pair(incidents[0].culprit, incidents[1].culprit),
            (std::pair<std::string, std::string>("backup", "indexer")));
}

TEST_F(Watching, AStallThatNeverEndsIsSavedWhileItLasts) {
  begin();
  fleet.take_cpu(web + 2, "spinner");
  wait(60 * kSecond);
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(std::tie(incidents[0].vm, incidents[0].cause, incidents[0].culprit),
            std::tuple("web", "host_cpu", "spinner"));
  EXPECT_NEAR(static_cast<double>(lost(1, why::Cause::kHostCpu)), 60e9, 2e9);
}

TEST_F(Watching, AStallThatStraddlesASaveIsWholeInTheNext) {
  begin();
  stall(db, 300 * kNsPerMs);
  wait(4950 * kNsPerMs);
  stall(web, 400 * kNsPerMs, "indexer");
  wait(8 * kSecond);
  ASSERT_EQ(incidents.size(), 2);
  EXPECT_EQ(incidents[1].culprit, "indexer");
  EXPECT_NEAR(static_cast<double>(incidents[1].lost_ns), 400e6, 1e6);
}

TEST_F(Watching, AnIncidentHoldsNothingOfTheOneBefore) {
  begin();
  for (const char* hog : {"backup", "indexer"}) {
    stall(db, 300 * kNsPerMs, hog);
    wait(20 * kSecond);
  }
  ASSERT_EQ(incidents.size(), 2);
  EXPECT_EQ(read_file(incidents[1].folder + "/why.json").value_or("backup").find("backup"), std::string::npos);
}

TEST_F(Watching, WhatOnlyTheCountersClaimIsNoIncident) {
  begin();
  for (int poll = 0; poll < 10; ++poll, wait(100 * kNsPerMs)) fleet.count(db + 1, {kNsPerMs, 80 * kNsPerMs, 1});
  wait(8 * kSecond);
  EXPECT_TRUE(incidents.empty());
  EXPECT_EQ(health().unconfirmed, 1);
  EXPECT_EQ(lost(0, why::Cause::kUnknown), 0);
}

TEST_F(Watching, OneVmsSavesAreLimitedAndAnothersAreNot) {
  settings.saves_per_hour = 2;
  begin();
  for (const std::int32_t vm : {db, db, db, db, web}) {
    stall(vm, 300 * kNsPerMs);
    wait(8 * kSecond);
  }
  ASSERT_EQ(incidents.size(), 3);
  EXPECT_EQ(incidents[2].vm, "web");
  EXPECT_EQ(health().withheld, 2);
  EXPECT_NEAR(static_cast<double>(lost(0, why::Cause::kHostCpu)), 4 * 300e6, 10e6);
}

TEST_F(Watching, AVmIsFollowedThroughARestart) {
  begin();
  fleet.stop(db);
  const std::int32_t again = fleet.start("db", 4);
  wait(4 * kSecond);
  starve(fleet, watcher.value(), again + 4, 300 * kNsPerMs);
  wait(8 * kSecond);
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(incidents[0].vm, "db");
}

TEST_F(Watching, TheRingGoesWhileItIsTooDearAndACloseLookExplainsTheNextStall) {
  begin();
  fleet.switch_rate = 2'000'000;  // two events each, of a microsecond, and the budget is half a CPU
  wait(5 * kSecond);
  EXPECT_FALSE(health().has_ring);

  stall(db, 300 * kNsPerMs);
  wait(6 * kSecond);
  EXPECT_TRUE(incidents.empty());
  EXPECT_EQ(health().unseen, 1);
  EXPECT_NEAR(static_cast<double>(lost(0, why::Cause::kUnknown)), 300e6, 1e6);

  while (fleet.started < 2) std::this_thread::yield();
  wait(2 * kSecond);
  stall(db, 300 * kNsPerMs);
  wait(8 * kSecond);
  ASSERT_EQ(incidents.size(), 1);
  EXPECT_EQ(incidents[0].cause, "host_cpu");

  fleet.switch_rate = 100;
  wait(25 * kSecond);
  EXPECT_TRUE(health().has_ring);
}

TEST_F(Watching, OldIncidentsGoAndTheUsersFilesStay) {
  settings.limits.age_ns = 30 * kSecond;
  begin();
  fleet.put("/incidents/notes/why.json", "mine");
  stall(db, 300 * kNsPerMs);
  wait(8 * kSecond);
  EXPECT_EQ(list_incidents(settings.folder).size(), 1);
  wait(40 * kSecond);
  watcher.reset();
  EXPECT_EQ(list_folder(settings.folder), std::vector<std::string>{"notes"});
}

TEST(IncidentStore, NoFloodEvictsWhatAnotherVmHasWithinItsShare) {
  const Fleet fleet;
  const std::set<std::string> running = {"a", "b", "flood"};
  IncidentStore store(fleet.root + "/kept", {.bytes = 1 << 20});
  std::mt19937 random(19);
  std::map<std::string, std::set<std::string>> quiet;
  for (int number = 0; number < 80; ++number) {
    const std::string vm = number < 4        ? (number % 2 == 0 ? "a" : "b")
                           : number % 3 == 0 ? fmt::format("gone-{}", number)
                                             : "flood";
    const std::string draft = store.scratch_path();
    Folder::create(draft, false)
        .create_file("trace.dat")
        .write(std::string(number < 4 ? 100'000 : random() % 400'000, 'x'));
    try {
      const Incident kept = store.keep(draft, {.vm = vm, .wall_ns = number * kSecond}, "{}", running);
      if (number < 4) quiet[vm].insert(kept.folder);
    } catch (const Error& error) {
      EXPECT_NE(std::string(error.what()).find("raise -m"), std::string::npos);
    }
    std::uint64_t bytes = 0;
    std::map<std::string, std::set<std::string>> present;
    for (const Incident& each : list_incidents(fleet.root + "/kept")) {
      bytes += each.bytes;
      if (quiet.contains(each.vm)) present[each.vm].insert(each.folder);
    }
    ASSERT_LE(bytes, 1 << 20);
    ASSERT_EQ(present, quiet);
  }
  EXPECT_GT(store.evicted(), 20);
}

// One vCPU runs, halts and is blocked, for lengths of every size, and KVM counts each halt when it ends.
std::pair<std::int64_t, std::int64_t> blocked_and_told(unsigned seed, double blocked_chance) {
  Fleet fleet;
  const std::int32_t pid = fleet.start("vm", 1);
  const std::string halts = fmt::format("/sys/kernel/debug/kvm/{}-9/halt_wait_ns", pid);
  fleet.put(halts, "0\n");
  const VmDirectory host = fleet.vms();
  VmCounters counters(host, host.list().at(0), 0);
  std::mt19937 random(seed);
  std::int64_t now = 0, polls = 0, halted = 0, blocked = 0, told = 0;
  while (now < 30 * kSecond) {
    const bool blocks = std::bernoulli_distribution(blocked_chance)(random);
    const std::int64_t length = kNsPerMs << random() % (blocks ? 6 : seed % 2 == 0 ? 5 : 11);
    fleet.count(pid + 1, {kNsPerMs, 0, 1});
    for (now += kNsPerMs + length; (polls + 1) * 100 * kNsPerMs < now;) {
      const bool is_second = ++polls % 10 == 0;
      fleet.pose(pid + 1, blocks ? 'D' : 'S');
      fleet.put(halts, fmt::format("{}\n", halted));
      counters.poll(polls * 100 * kNsPerMs, is_second);
      if (is_second) told += counters.close_second(polls * 100 * kNsPerMs, {}).sum().blocked;
    }
    (blocks ? blocked : halted) += length;
  }
  return {blocked, told};
}

TEST(VmCounters, HaltsOfAnyLengthAreNeverTakenForBlocks) {
  for (unsigned seed = 0; seed < 4; ++seed) EXPECT_LE(blocked_and_told(seed, 0).second, 2 * kNsPerMs) << seed;
}

TEST(VmCounters, ALongHaltThatEndsInTheMiddleOfAReadingIsNoBlock) {
  for (const bool kvm_counts_first : {true, false}) {
    Fleet fleet;
    const std::int32_t pid = fleet.start("vm", 1);
    const std::string halts = fmt::format("/sys/kernel/debug/kvm/{}-9/halt_wait_ns", pid);
    fleet.put(halts, "0\n");
    const VmDirectory host = fleet.vms();
    VmCounters counters(host, host.list().at(0), 0);
    for (std::int64_t second = 1; second <= 8; ++second) {
      if (second > 5 || (second == 5 && !kvm_counts_first))
        fleet.count(pid + 1, {second > 5 ? kSecond : 0, 0, 1});
      counters.poll(second * kSecond, true);
      if (second == (kvm_counts_first ? 5 : 6)) fleet.put(halts, fmt::format("{}\n", 5 * kSecond));
      EXPECT_EQ(counters.close_second(second * kSecond, {}).sum().blocked, 0) << second;
    }
  }
}

TEST(VmCounters, BlocksTooShortForAnyPollAddUp) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    const auto [blocked, told] = blocked_and_told(seed, 0.8);
    EXPECT_LE(told, blocked) << seed;
    EXPECT_GE(told, blocked * 3 / 4) << seed;
  }
}

TEST(VmCounters, TicksThatKeepTimeWithAGuestAreBelievedOnlyAsFarAsItsExitsAllow) {
  for (const auto& [port_exits, overhead] : {std::pair(0, 100 * kNsPerMs), {50'000, 750 * kNsPerMs}}) {
    Fleet fleet;
    const std::int32_t pid = fleet.start("vm", 1);
    const VmDirectory host = fleet.vms();
    VmCounters counters(host, host.list().at(0), 0);
    VmSecond last;
    for (int second = 1; second <= 4; ++second) {
      for (const auto& [name, rate] :
           {std::pair("exits", 50'000), {"io_exits", port_exits}, {"mmio_exits", 0}, {"pf_fixed", 0}})
        fleet.put(fmt::format("/sys/kernel/debug/kvm/{}-9/{}", pid, name), fmt::format("{}\n", second * rate));
      std::vector<std::string> fields(48, "0");
      fields[11] = std::to_string(75 * second);  // stime
      fleet.put_thread(pid + 1, "stat", "1 (CPU 0/KVM) R " + join(fields, " ") + "\n");
      fleet.count(pid + 1, {800 * kNsPerMs});
      counters.poll(second * kSecond, true);
      last = counters.close_second(second * kSecond, {});
    }
    EXPECT_EQ(last.overhead, overhead);
  }
}

TEST(Listening, IsOnLoopbackUnlessToldOtherwise) {
  for (const char* typed : {"9824", " 9824 ", ":9824", "localhost:9824"})
    EXPECT_EQ(parse_listen_address(typed), "127.0.0.1:9824");
  EXPECT_EQ(parse_listen_address("*:9824"), "0.0.0.0:9824");
  EXPECT_EQ(parse_listen_address("[::1]:9824"), "[::1]:9824");
  for (const char* typed : {"", "0", "99999", "80,443s", "::1:80", "example.org:80", "10.0.0.5"})
    EXPECT_THROW(parse_listen_address(typed), UsageError) << typed;
}

}  // namespace
}  // namespace tsync::sim
