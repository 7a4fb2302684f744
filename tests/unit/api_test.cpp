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

// The numbers are trace-cmd's, from `dump --options`, `report --raw-ts` and `report -t`.
TEST(Api, ATraceGivesEachMachinesShift) {
  const Trace trace({TSYNC_GOLDEN "/version1"});
  const TimeShift shift = trace.ShiftOf("vm1");
  ASSERT_EQ(shift.vcpu_count(), 2);
  ASSERT_EQ(shift.samples(0).size(), 7);
  EXPECT_EQ(shift.samples(0)[0].time, 33455007519);
  EXPECT_EQ(shift.samples(0)[0].offset, 16329315370);

  constexpr std::int64_t kFirstStamp = 33546772588;
  constexpr double kNsPerCycle = 878166647.0 / (1U << 31);
  EXPECT_NEAR(static_cast<double>(shift.ToHost(1, kFirstStamp)) * kNsPerCycle, 20395739614.0, 1);
  const std::int64_t stated_ns = trace.Columns({.machines = {"vm1"}}).at(1).values.at(0);
  EXPECT_NEAR(static_cast<double>(shift.ErrorAt(1, kFirstStamp).value_or(0)) * kNsPerCycle,
              static_cast<double>(stated_ns), 2);

  EXPECT_EQ(trace.ShiftOf("host").ToHost(0, kFirstStamp), kFirstStamp);
  EXPECT_THROW(trace.ShiftOf("vm2"), Error);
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
