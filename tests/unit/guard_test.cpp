// The small deciders: whom the agent serves, with how much memory, and when a stall trips a save.
#include <gtest/gtest.h>

#include "guest/agent/admission.h"
#include "guest/agent/buffer_budget.h"
#include "host/session/stall_detector.h"

namespace tsync {
namespace {

using Change = StallDetector::Change;

TEST(Admission, ServesOnlyTheHostsRootAndOnlySoMany) {
  EXPECT_FALSE(Admission().objection_to({{}, 2, 1023}, 7));
  EXPECT_TRUE(Admission().objection_to({{}, 2, 1023}, 8));
  EXPECT_TRUE(Admission().objection_to({{}, 2, 1024}, 0));
  EXPECT_FALSE(Admission{true}.objection_to({{}, 2, 1024}, 0));
  for (const std::uint32_t cid : {0, 1, 3}) EXPECT_TRUE(Admission{true}.objection_to({{}, cid, 1}, 0));
}

TEST(BufferBudget, IsSharedAndGivenBack) {
  BufferBudget budget(1000);
  auto first = budget.take(300, 2);
  EXPECT_THROW((void)budget.take(300, 2), Error);
  EXPECT_THROW((void)budget.take(std::uint64_t{1} << 63, 2), Error);
  first.reset();
  EXPECT_NO_THROW((void)budget.take(500, 2));
}

TEST(StallDetector, TellsALongWaitOnceAndWhileItLasts) {
  StallDetector detector({5}, 100);
  detector.note(5, Change::kPreempted, 1000);
  EXPECT_FALSE(detector.take(1100));
  EXPECT_EQ(detector.take(1101).value().length, 101);
  detector.note(5, Change::kRuns, 2000);
  EXPECT_FALSE(detector.take(3000));
}

TEST(StallDetector, TellsOneThatEndedBetweenTwoLooks) {
  StallDetector detector({5}, 100);
  detector.note(5, Change::kSleeps, 0);
  detector.note(5, Change::kWoken, 1000);
  detector.note(5, Change::kRuns, 1200);
  EXPECT_EQ(detector.take(5000).value().length, 200);
}

TEST(StallDetector, SleepAndLostEventsAreNoStall) {
  StallDetector detector({5, 6, 7}, 100);
  detector.note(7, Change::kPreempted, 0);
  detector.forget();
  detector.note(5, Change::kSleeps, 0);
  detector.note(6, Change::kRuns, 0);
  detector.note(6, Change::kWoken, 10);
  detector.note(9, Change::kPreempted, 0);
  EXPECT_FALSE(detector.take(5000));
}

}  // namespace
}  // namespace tsync
