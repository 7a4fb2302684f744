#include <gtest/gtest.h>
#include <tsync/session.h>

#include <thread>

namespace tsync::api {
namespace {

TEST(Api, AnUnknownHandleIsNotFoundAndHarmless) {
  for (const auto call : {StartTracing, Stop, Save, Destroy}) call(12345);
  EXPECT_EQ(PollState(12345).state, State::kNotFound);
  EXPECT_TRUE(ReadTrace(12345).empty());
}

TEST(Api, TimeShiftInterpolatesAndExtrapolates) {
  const TimeShift shift({{{.time = 1000, .offset = 10}, {.time = 2000, .offset = 20}}},
                        TimeShift::kInterpolate);
  EXPECT_EQ(shift.ToHost(0, 1500), 1515);
  EXPECT_EQ(shift.ToHost(0, 3000), 3030);
  EXPECT_FALSE(shift.ErrorAt(0, 1500));
}

TEST(Api, ThreadsShareATrace) {
  const Trace trace({TSYNC_GOLDEN "/version1"});
  std::array<std::size_t, 3> counts{};
  std::vector<std::thread> threads;
  threads.reserve(counts.size());
  for (std::size_t& count : counts) {
    threads.emplace_back([&] {
      Cursor cursor = trace.Events({.events = {"sched_switch"}});
      while (const auto event = cursor.Next()) count += event->Fields().size() == 7 ? 1 : 0;
    });
  }
  for (std::thread& thread : threads) thread.join();
  const std::size_t rows = trace.Columns({.events = {"sched_switch"}}).at(0).values.size();
  EXPECT_GT(rows, 100);
  EXPECT_EQ(counts, (std::array{rows, rows, rows}));
}

}  // namespace
}  // namespace tsync::api
