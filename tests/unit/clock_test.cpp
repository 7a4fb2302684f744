#include <gtest/gtest.h>

#include <random>

#include "common/base/units.h"
#include "common/clock/estimator.h"
#include "common/clock/evidence_log.h"
#include "common/clock/tick_scale.h"
#include "common/clock/timebase.h"
#include "common/clock/wall_clock.h"
#include "host/sync/exit_matcher.h"
#include "host/sync/guest_map.h"

namespace tsync {
namespace {

TimeShift shift_of(std::vector<SyncSample> samples, std::uint32_t flags) {
  return {std::vector<std::vector<SyncSample>>{std::move(samples)}, flags};
}

std::int64_t mapped(const TimeShift& shift, std::uint32_t cpu, std::int64_t stamp) {
  return shift.to_host(CpuId{cpu}, {stamp}).count;
}

std::optional<std::int64_t> bound_at(const TimeShift& shift, std::uint32_t cpu, std::int64_t stamp) {
  const auto error = shift.error(CpuId{cpu}, {stamp});
  return error ? std::optional(error->count) : std::nullopt;
}

template <class A, class B>
concept Adds = requires(A a, B b) {
  a + b;
};
template <class A, class B>
concept Compares = requires(A a, B b) {
  a < b;
};

TEST(Time, MixingClocksDoesNotCompile) {
  EXPECT_TRUE(
      (Adds<HostTime, HostDuration> && Adds<GuestStamp, GuestTickCount> && Compares<HostStamp, HostStamp>));
  EXPECT_FALSE((Adds<HostTime, GuestTickCount>));
  EXPECT_FALSE((Adds<HostStamp, GuestTickCount>));
  EXPECT_FALSE((Adds<HostTime, HostTickCount>));
  EXPECT_FALSE((Adds<HostTime, HostTime>));
  EXPECT_FALSE((Adds<HostTime, std::int64_t>));
  EXPECT_FALSE((Compares<HostStamp, GuestStamp>));
  EXPECT_FALSE((Compares<HostDuration, std::chrono::nanoseconds>));
  EXPECT_FALSE((Compares<Pid, CpuId>));
}

TEST(Time, NoThresholdHoldsWithoutARate) {
  EXPECT_FALSE(Timebase{Clock::kTsc}.unit().of(std::chrono::seconds(1)));
  EXPECT_FALSE(Timebase{Clock::kTsc}.unit().reaches({INT64_MAX}, std::chrono::seconds(1)));
  EXPECT_TRUE(Timebase{Clock::kMono}.unit().reaches({kNsPerSecond}, std::chrono::seconds(1)));
}

std::vector<std::int64_t> corrected(const TimeShift& shift) {
  std::vector<std::int64_t> times = {500, 1500, 2000, 2500, 3000, 4000};
  for (auto& time : times) time = mapped(shift, 0, time);
  return times;
}

// The expected values are trace-cmd's.
TEST(TimeShift, MatchesTraceCmdWithAndWithoutInterpolation) {
  const std::vector<SyncSample> samples = {{3000, 150}, {1000, 100}, {2000, 200}};
  EXPECT_EQ(corrected(shift_of(samples, 0)), (std::vector<std::int64_t>{600, 1600, 2200, 2700, 3200, 4200}));
  EXPECT_EQ(corrected(shift_of(samples, 1)), (std::vector<std::int64_t>{551, 1650, 2200, 2676, 3151, 4101}));
}

TEST(TimeShift, OneSampleIsAPlainOffsetAndNoneIsNoChange) {
  const TimeShift shift = shift_of({{1000, -7, 3, 1}}, 1);
  EXPECT_EQ(mapped(shift, 0, 50), 43);
  EXPECT_EQ(mapped(shift, 1, 50), 50);
  EXPECT_EQ(mapped(shift_of({}, 1), 0, 50), 50);
}

TEST(TimeShift, ScalesIn128Bits) {
  const std::uint64_t one_and_a_half = std::uint64_t{3} << 47;
  const TimeShift shift = shift_of({{0, 5, one_and_a_half, 48}, {10, 5, one_and_a_half, 48}}, 0);
  EXPECT_EQ(mapped(shift, 0, 100'000'000'000'000'000), 150'000'000'000'000'005);
}

TEST(TimeShift, GivesNoBoundBeyondItsSamples) {
  const TimeShift shift = shift_of({{.time = 100, .error = 10}, {.time = 200, .error = 21}, {.time = 300}}, 1);
  EXPECT_EQ(bound_at(shift, 0, 150), 16);
  EXPECT_EQ(bound_at(shift, 0, 200), 21);
  EXPECT_FALSE(bound_at(shift, 0, 99));
  EXPECT_FALSE(bound_at(shift, 0, 201));
}

TEST(TickScale, ConvertsAYearOfCyclesToTheNanosecond) {
  EXPECT_EQ(TickScale::from_frequency(2'596'000'000).to_ns(2'596'000'000 * 31'536'000),
            31'536'000 * kNsPerSecond);
  EXPECT_EQ((TickScale{1U << 30, 31}.to_ns(1500)), 750);
}

Evidence probes_at_offset(std::int64_t offset, Source source, std::int64_t half_width) {
  Evidence evidence;
  for (std::int64_t guest = kNsPerSecond; guest < 6 * kNsPerSecond; guest += kNsPerSecond) {
    const std::int64_t at = guest + static_cast<int>(source) * 1000;
    evidence.brackets.push_back({{at}, {at + offset - half_width}, {at + offset + half_width}, source});
  }
  return evidence;
}

TEST(Estimator, ReportsAContradictingSourceInsteadOfAveragingIt) {
  Evidence evidence = probes_at_offset(5000, Source::kExit, 100);
  for (const Bracket& bracket : probes_at_offset(9000, Source::kKvm, 0).brackets)
    evidence.brackets.push_back(bracket);
  const ClockFit fit = estimate(evidence, *ClockModel::of(Clock::kTsc));
  EXPECT_EQ(fit.rejected, std::vector{Source::kKvm});
  EXPECT_EQ(mapped(shift_of(fit.epochs.at(0).samples, 1), 0, 3 * kNsPerSecond), 3 * kNsPerSecond + 5000);
  EXPECT_NE(GuestMap{{fit}}.notes().at(0).find("kvm source contradicts"), std::string::npos);
}

TEST(Estimator, VouchesForNothingAfterAStepWithNoProbeBehindIt) {
  Evidence evidence = probes_at_offset(0, Source::kExit, 100);
  evidence.steps.push_back({{7 * kNsPerSecond}, {7 * kNsPerSecond}});
  const TimeShift shift = shift_of(
      estimate(evidence, *ClockModel::of(Clock::kLocal), {{}, {9 * kNsPerSecond}}).epochs.at(0).samples, 1);
  EXPECT_TRUE(bound_at(shift, 0, 4 * kNsPerSecond));
  EXPECT_FALSE(bound_at(shift, 0, 8 * kNsPerSecond));
}

// The clock runs 500 ppm fast, and steps back by just that much in most gaps, so that most neighbouring probes
// agree on a rate of 1. One gap has a step that no rate explains.
TEST(Estimator, TakesNoVoteOnTheRate) {
  const auto host_of = [](std::int64_t guest) {
    return guest + guest % kNsPerSecond / 2000 + (guest >= 9 * kNsPerSecond ? 50 * kNsPerMs : 0);
  };
  Evidence evidence;
  for (std::int64_t guest = kNsPerSecond; guest <= 10 * kNsPerSecond; guest += kNsPerSecond)
    evidence.brackets.push_back(
        {{guest}, {host_of(guest) - 30 * kNsPerUs}, {host_of(guest) + 30 * kNsPerUs}, Source::kExit});
  const TimeShift shift =
      shift_of(estimate(evidence, *ClockModel::of(Clock::kMonoRaw)).epochs.at(0).samples, 1);
  for (std::int64_t guest = 1500 * kNsPerMs; guest < 10 * kNsPerSecond; guest += kNsPerSecond)
    EXPECT_LE(std::abs(mapped(shift, 0, guest) - host_of(guest)), bound_at(shift, 0, guest).value()) << guest;
}

TEST(Estimator, KeepsOrderWhateverAGuestClaims) {
  for (std::uint64_t seed = 0; seed < 180; ++seed) {
    std::mt19937_64 random(seed);
    const auto any = [&] { return static_cast<std::int64_t>(random() >> (seed % 60)); };
    Evidence evidence;
    for (std::int64_t host = 0; host < 12'000; host += 1000) {
      evidence.brackets.push_back({{any()},
                                   {host},
                                   {host + static_cast<std::int64_t>(random() % 1500)},
                                   static_cast<Source>(random() % 3)});
      if (random() % 4 == 0)
        evidence.steps.push_back({{host + 700}, {host + 700 + static_cast<std::int64_t>(random() % 2 * 2000)}});
    }
    for (const Epoch& epoch :
         estimate(evidence, *ClockModel::of(seed % 2 == 0 ? Clock::kTsc : Clock::kMono), {{any()}, {any()}})
             .epochs) {
      ASSERT_FALSE(epoch.samples.empty()) << seed;
      ASSERT_TRUE(std::is_sorted(epoch.samples.begin(), epoch.samples.end(), [](auto& a, auto& b) {
        return a.time < b.time;
      })) << seed;
    }
  }
}

TEST(EvidenceLog, KeepsADayBoundedAndTheBoundNarrow) {
  const ClockModel model = *ClockModel::of(Clock::kMonoRaw);
  const auto host_of = [](std::int64_t guest) { return guest + guest / 25'000 + 1000; };
  std::mt19937_64 random(1);
  EvidenceLog log(model);
  for (std::int64_t guest = 0; guest < 86'400 * kNsPerSecond; guest += kNsPerSecond / 4) {
    const auto margin = [&] { return static_cast<std::int64_t>(200 + random() % 5000); };
    log.add(Bracket{{guest}, {host_of(guest) - margin()}, {host_of(guest) + margin()}, Source::kExit});
    ASSERT_LT(log.evidence().brackets.size(), EvidenceLog::kDefaultCapacity);
  }
  const TimeShift shift = shift_of(estimate(log.evidence(), model).epochs.at(0).samples, 1);
  for (std::int64_t guest = 77 * kNsPerSecond; guest < 86'000 * kNsPerSecond; guest += 333 * kNsPerSecond) {
    ASSERT_LE(std::abs(mapped(shift, 0, guest) - host_of(guest)), bound_at(shift, 0, guest).value());
    ASSERT_LT(bound_at(shift, 0, guest).value(), 20 * kNsPerUs);
  }
}

TEST(GuestMap, LendsABoundOnlyBetweenCpusThatAgree) {
  GuestMap map{{estimate(probes_at_offset(5000, Source::kExit, 100), *ClockModel::of(Clock::kMonoRaw)), {}}};
  EXPECT_EQ(mapped(map.time_shift(0), 1, 2 * kNsPerSecond), mapped(map.time_shift(0), 0, 2 * kNsPerSecond));
  EXPECT_FALSE(bound_at(map.time_shift(0), 1, 2 * kNsPerSecond));
  map.cpus_agree = true;
  EXPECT_TRUE(bound_at(map.time_shift(0), 1, 2 * kNsPerSecond));
}

class ExitMatching : public testing::Test {
 protected:
  void SetUp() override {
    matcher.expect(128, 1);
    for (const std::uint32_t i : {1, 0}) {
      matcher.on_edge(7, {100 * i + 10}, false);
      matcher.on_cpuid(7, {100 * i + 20}, 128 + i);
      matcher.on_edge(7, {100 * i + 50}, true);
    }
  }

  ExitMatcher matcher;
  std::vector<std::int64_t> readings = {5};
};

TEST_F(ExitMatching, UsesTheEdgesOfTheRun) {
  const auto match = matcher.match(128, readings);
  EXPECT_EQ(match.value().thread, 7);
  EXPECT_EQ(match->brackets, (std::vector<Bracket>{{{5}, {50}, {110}, Source::kExit}}));
}

TEST_F(ExitMatching, FallsBackToTheCpuidsWhenEdgesAreLost) {
  matcher.forget_edges();
  EXPECT_EQ(matcher.match(128, readings).value().brackets,
            (std::vector<Bracket>{{{5}, {20}, {120}, Source::kExit}}));
}

TEST_F(ExitMatching, RefusesANumberThatAnotherProcessUsedToo) {
  matcher.on_cpuid(7, {60}, 129);
  EXPECT_FALSE(matcher.match(128, readings));
}

TEST(WallClock, TheBracketHoldsWhereverItsRateChanges) {
  for (const double change : {0.1, -0.1}) {
    for (std::int64_t bend = 0; bend < 200'000; bend += 7'000) {
      const auto wall = [&](std::int64_t host) {
        return host + std::llround(change * static_cast<double>(std::max<std::int64_t>(host - bend, 0)));
      };
      const auto sample = [&](std::int64_t host) { return WallSample{{host - 20}, {host + 20}, wall(host)}; };
      const WallWindow window{sample(1000), sample(100'000), sample(200'000)};
      const auto bracket = window.bracket_of({{5}, wall(149'000), wall(151'000), 1000, 1000}, TickScale{});
      EXPECT_TRUE(bracket && bracket->earliest.count <= 150'000 && bracket->latest.count >= 150'000) << bend;
    }
  }
}

TEST(WallClock, AStepOrAReadingFromOutsideTheWindowGivesNoBracket) {
  WallWindow window{{{100}, {110}, 105}, {{1000}, {1010}, 1005}, {{2000}, {2010}, 2005}};
  EXPECT_TRUE(window.bracket_of({{5}, 1400, 1500}, TickScale{}));
  EXPECT_FALSE(window.bracket_of({{5}, 900, 1500}, TickScale{}));
  EXPECT_FALSE(window.bracket_of({{5}, 1400, INT64_MAX}, TickScale{}));
  EXPECT_FALSE(window.bracket_of({{5}, 1400, 1500, INT64_MAX, INT64_MIN}, TickScale{}));
  window.after.setting_ns = 1;
  EXPECT_FALSE(window.bracket_of({{5}, 1400, 1500}, TickScale{}));
}

}  // namespace
}  // namespace tsync
