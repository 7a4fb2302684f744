#include <gtest/gtest.h>

#include <cstdlib>

#include "tests/sim/world.h"

namespace tsync::sim {
namespace {

constexpr std::int64_t kYear = kNsPerSecond * 3600 * 24 * 365;

// TSYNC_SIM_RUNS=10000 is the full set.
std::uint64_t runs() {
  const char* asked = getenv("TSYNC_SIM_RUNS");
  return asked != nullptr ? std::strtoull(asked, nullptr, 10) : 200;
}

Verdict expect_sound(const Scenario& scenario, std::int64_t widest_median) {
  const Verdict verdict = simulate(scenario);
  SCOPED_TRACE(testing::Message() << "seed " << scenario.seed);
  EXPECT_TRUE(verdict.ended_cleanly);
  EXPECT_EQ(verdict.escaped, 0);
  EXPECT_LT(verdict.unbounded, verdict.instants / 2);
  EXPECT_LE(verdict.median_bound, widest_median);
  EXPECT_TRUE(verdict.ordered);
  EXPECT_TRUE(verdict.safe_for_trace_cmd);
  return verdict;
}

// Drift to 500 ppm, scaled TSCs, a year of uptime, vCPUs that differ, and a lopsided link.
Scenario any_hardware(std::uint64_t seed) {
  std::mt19937_64 random(seed);
  const auto one_of = [&](auto... values) { return std::array{values...}[random() % sizeof...(values)]; };
  Scenario scenario{.seed = seed, .clock = one_of(Clock::kTsc, Clock::kMonoRaw)};
  const bool tsc = scenario.clock == Clock::kTsc;
  scenario.ratio =
      (tsc ? one_of(1.0, 0.5, 1.1) : 1) * (1 + std::uniform_real_distribution(-500e-6, 500e-6)(random));
  scenario.fraction_bits = one_of(32U, 48U);
  scenario.uptime = one_of(1000 * kNsPerSecond, kYear);
  scenario.skew = one_of(0, 300, 5'000'000);
  scenario.delay_out = one_of(2, 15, 28) * kNsPerUs;
  scenario.delay_back = 30 * kNsPerUs - scenario.delay_out;
  scenario.preempted = one_of(0.0, 0.2);
  return scenario;
}

TEST(Simulation, BoundIsUnderAMicrosecondWithHardwareDelays) {
  std::int64_t widest = 0;
  for (std::uint64_t seed = 0; seed < runs(); ++seed) {
    const Verdict verdict = expect_sound(any_hardware(seed), 999);
    EXPECT_EQ(verdict.unbounded, 0) << seed;
    widest = std::max(widest, verdict.median_bound);
  }
  std::printf("%lu runs; the widest median bound was %ld ns\n", runs(), widest);
}

TEST(Simulation, TruthStaysInsideThroughStepsAndStarvation) {
  for (std::uint64_t seed = 0; seed < runs(); ++seed) {
    Scenario scenario = any_hardware(seed);
    std::mt19937_64 random(~seed);
    scenario.length = 20 * kNsPerSecond;
    scenario.exits = random() % 3 != 0;
    scenario.starved = random() % 2 == 0 ? 0 : 0.02;
    const bool tsc = scenario.clock == Clock::kTsc;
    for (const std::int64_t near : {6, 14}) {
      // From far below a probe's bracket to seconds.
      const auto size =
          static_cast<std::int64_t>(std::pow(10, std::uniform_real_distribution(1.5, 9.3)(random)));
      const bool back = random() % 2 == 0;
      const bool watched = random() % 4 != 0 || (tsc && back);
      scenario.steps.push_back({near * kNsPerSecond + static_cast<std::int64_t>(random() % kNsPerSecond),
                                back ? -size : size, watched ? Step::Kind::kSeen : Step::Kind::kUnwatched,
                                back && !tsc});
    }
    expect_sound(scenario, scenario.exits ? 5 * kNsPerUs : 100 * kNsPerUs);
  }
}

// The kernel lets a daemon slew by a tenth.
TEST(Simulation, PtpKvmHoldsWhileTheHostsWallClockIsSlewedAndStepped) {
  for (std::uint64_t seed = 0; seed < runs(); ++seed) {
    Scenario scenario = any_hardware(seed);
    scenario.clock = Clock::kMonoRaw;
    scenario.ratio = 1.00002;
    scenario.exits = false;
    scenario.ptp_kvm = true;
    scenario.wall_slew = std::array{0.0, 500e-6, 0.1}[seed % 3];
    scenario.wall_step = std::array<std::int64_t, 4>{0, 700, 20 * kNsPerUs, 3600 * kNsPerSecond}[seed % 4];
    if (seed % 5 == 0) scenario.steps = {{5 * kNsPerSecond, -2 * kNsPerSecond, Step::Kind::kSeen, true}};
    EXPECT_FALSE(expect_sound(scenario, 999).unseen_step) << seed;
  }
}

TEST(Simulation, VsockProbesAloneHoldOnALopsidedLink) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    expect_sound({.seed = seed,
                  .ratio = 1.00004,
                  .exits = false,
                  .delay_out = 10 * kNsPerUs,
                  .delay_back = 900 * kNsPerUs},
                 kNsPerMs);
  }
}

TEST(Simulation, SteeredClocksGetRoomToWander) {
  for (std::uint64_t seed = 0; seed < 20; ++seed)
    expect_sound({.seed = seed, .clock = Clock::kMono, .wander = 500e-6}, 600 * kNsPerUs);
}

TEST(Simulation, KvmOffsetIsExactAndScaledOnesNearlySo) {
  EXPECT_EQ(expect_sound({.uptime = kYear, .kvm = true}, 0).max_bound, 0);
  for (const double ratio : {0.5, 1.1}) {
    for (const std::uint32_t bits : {32, 48}) {
      expect_sound(
          {.uptime = kYear, .length = 100 * kNsPerSecond, .ratio = ratio, .fraction_bits = bits, .kvm = true},
          16);
    }
  }
}

TEST(Simulation, ManyVcpusWithClocksOfTheirOwn) {
  expect_sound({.vcpus = 256, .length = 3 * kNsPerSecond, .skew = 150}, 999);
}

TEST(Simulation, PauseIsNotSmeared) {
  const Step pause{5 * kNsPerSecond, -3 * kNsPerSecond, Step::Kind::kSeen, true};
  const Verdict verdict = expect_sound({.clock = Clock::kLocal, .steps = {pause}}, 999);
  EXPECT_EQ(verdict.unbounded, 0);
  EXPECT_LT(verdict.max_bound, 5 * kNsPerUs);
}

TEST(Simulation, StepBackStartsANewEpoch) {
  const Verdict verdict = expect_sound({.steps = {{4500 * kNsPerMs, -2 * kNsPerSecond}}}, 999);
  EXPECT_EQ(verdict.epochs, 2);
}

TEST(Simulation, StepThatNobodySawIsReportedAndCovered) {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    const Verdict verdict = expect_sound({.seed = seed,
                                          .clock = seed % 2 == 0 ? Clock::kTsc : Clock::kMonoRaw,
                                          .steps = {{4500 * kNsPerMs, 5 * kNsPerMs, Step::Kind::kHidden}}},
                                         seed % 2 == 0 ? 4 * kNsPerSecond : 2 * kNsPerMs);
    EXPECT_LT(verdict.median_error, 20 * kNsPerUs);
    EXPECT_TRUE(verdict.unseen_step);
  }
}

}  // namespace
}  // namespace tsync::sim
