// The small deciders: whom the agent serves, with how much memory, and when a stall trips a save.
#include <gtest/gtest.h>

#include <cstring>

#include "common/ftrace/description.h"
#include "common/ftrace/task_names.h"
#include "common/tracedat/page.h"
#include "common/tracedat/sieve.h"
#include "guest/agent/admission.h"
#include "guest/agent/buffer_budget.h"
#include "host/session/stall_detector.h"
#include "host/spool/disk_floor.h"
#include "tests/support/fake_guest.h"

namespace tsync {
namespace {

TEST(Admission, ServesOnlyATrustedKeyForThisConnectionAndOnlySoMany) {
  const wire::HostKey trusted(std::string(32, 't'));
  std::vector<wire::PublicKey> keys;
  Admission admission([&] { return keys; }, 1);
  const wire::Challenger challenger;
  const wire::Proof proof = wire::prove(trusted, challenger.challenge(), 3).proof;
  EXPECT_TRUE(admission.judge(challenger, proof, 3).refusal);
  keys = {trusted.public_key()};
  EXPECT_TRUE(admission
                  .judge(challenger,
                         wire::prove(wire::HostKey(std::string(32, 's')), challenger.challenge(), 3).proof, 3)
                  .refusal);
  EXPECT_THROW(admission.judge(wire::Challenger(), proof, 3), Error);
  EXPECT_THROW(admission.judge(challenger, proof, 4), Error);
  const Admission::Verdict first = admission.judge(challenger, proof, 3);
  EXPECT_FALSE(first.refusal);
  EXPECT_TRUE(admission.judge(challenger, proof, 3).refusal);
}

TEST(DiskFloor, IsInProportionUpToALimit) {
  EXPECT_EQ(floor_of(std::uint64_t{20} << 30), std::uint64_t{1} << 30);
  EXPECT_EQ(floor_of(std::uint64_t{20} << 40), std::uint64_t{16} << 30);
}

TEST(ReportedNames, StayBoundedAndEachNewOneIsTold) {
  ReportedNames names;
  for (std::size_t pid = 1; pid < 2 * ReportedNames::kMost; pid += 2)
    ASSERT_FALSE(names.take_fresh(fmt::format("{} a\n{} b\n", pid, pid + 1)).empty());
  EXPECT_LE(names.size(), ReportedNames::kMost + 2);
}

TEST(Sieve, LetsOnlyItsThreadsEventsThrough) {
  for (const std::int32_t thread : {1, 2}) {
    std::string pages = FakeGuest::page(0, 1000).data;
    bool dropped_last = false;
    pages.resize(Sieve{.events = {7}, .threads = {thread}}.apply(pages, {}, dropped_last));
    PageTally tally;
    tally.add(pages, {});
    EXPECT_EQ(tally.events, thread == 1 ? FakeGuest::kEventsPerPage : 0);
  }
}

TEST(BufferBudget, IsSharedAndGivenBack) {
  BufferBudget budget(1000);
  auto first = budget.take(300, 2);
  EXPECT_THROW((void)budget.take(300, 2), Error);
  EXPECT_THROW((void)budget.take(std::uint64_t{1} << 63, 2), Error);
  first.reset();
  EXPECT_NO_THROW((void)budget.take(500, 2));
}

class Stalling : public testing::Test {
 protected:
  Stalling() { detector.follow({5, 6, 7}); }
  void leaves(int thread, std::int64_t time, int state) {
    detector.on_switch({time}, CpuId{}, Pid{thread}, state, Pid{99});
  }
  void runs(int thread, std::int64_t time) { detector.on_switch({time}, CpuId{}, Pid{99}, 0, Pid{thread}); }
  StallDetector detector{{100}};
};

TEST_F(Stalling, ALongWaitIsToldOnceAndWhileItLasts) {
  leaves(5, 1000, 0);
  EXPECT_TRUE(detector.take({1100}).empty());
  const StallDetector::Stall stall = detector.take({1101}).at(0);
  EXPECT_TRUE(stall.length.count == 101 && detector.goes_on(stall));
  runs(5, 2000);
  EXPECT_TRUE(detector.take({3000}).empty() && !detector.goes_on(stall));
}

TEST_F(Stalling, OneThatEndedBetweenTwoLooksIsTold) {
  leaves(5, 0, 1);
  detector.on_wakeup({1000}, CpuId{}, Pid{5});
  runs(5, 1200);
  EXPECT_EQ(detector.take({5000}).at(0).length.count, 200);
}

TEST_F(Stalling, SleepAndLostEventsAreNoStall) {
  leaves(7, 0, 0);
  detector.forget();
  leaves(5, 0, 1);
  leaves(9, 0, 0);
  detector.on_wakeup({10}, CpuId{}, Pid{6});  // which turns out to have been running
  EXPECT_TRUE(detector.take({5000}).empty());
  leaves(6, 6000, 1);
  EXPECT_TRUE(detector.take({7000}).empty());
}

TEST(TaskNames, ComeFromSwitchesAndOnlyAStrangerSendsForTheKernelsList) {
  std::string told;
  TaskNames names(TaskNames::SwitchFormat{7, {24, 44}, {8, 28}},
                  [&](const Metadata& piece) { told += piece.text; });
  TaskNames::Memory memory;
  const auto log = [&](std::uint32_t id, std::int32_t pid, const std::string& name, std::int32_t next) {
    const auto padded = [](std::string text) { return text.append(16 - text.size(), '\0'); };
    const std::string payload = ByteWriter()
                                    .put<std::uint32_t>(id)
                                    .put<std::int32_t>(pid)
                                    .bytes(padded(name))
                                    .put<std::int32_t>(pid)
                                    .bytes(padded("cron"))
                                    .put<std::int32_t>(next)
                                    .str();
    names.learn_from(make_page(std::array{RawRecord{1, payload}}, 0, 1, {}), {}, memory);
  };
  log(7, 50, "sh", 60);
  log(7, 50, "sh", 60);
  log(9, 60, "", 0);
  log(7, 50, "two\nlines", 0);
  EXPECT_EQ(told, "50 sh\n60 cron\n50 two\n");
  EXPECT_FALSE(names.met_a_stranger());
  log(9, 70, "", 0);
  EXPECT_TRUE(names.met_a_stranger());
}

}  // namespace
}  // namespace tsync
