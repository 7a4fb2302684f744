#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <csignal>
#include <random>
#include <thread>

#include "common/base/confine.h"
#include "common/base/cpus.h"
#include "common/base/error.h"
#include "common/base/histogram.h"
#include "common/base/spilled.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {
namespace {

TEST(Units, ReadsDurationsAsPeopleTypeThem) {
  for (const char* text : {"1.5s", "1500ms", " 1.5 S ", "1.5", "0.025m", "1500000us", "1.500 sec"}) {
    EXPECT_EQ(parse_duration(text), 1'500'000'000) << text;
  }
  EXPECT_EQ(parse_duration("106439.675570921"), 106'439'675'570'921);
  for (const char* text : {"", "s", "1,5s", "-1", "1.2.3", "5 parsecs", ".", "99999999999999999999999999h"}) {
    EXPECT_THROW(parse_duration(text), UsageError) << text;
  }
}

TEST(Units, ReadsSizes) {
  for (const char* text : {"1.5M", "1536k", "1.5 MiB", "1.5mb", "1536"})
    EXPECT_EQ(parse_size(text, 1024), 1536 * 1024) << text;
}

TEST(Units, WritesThreeDigits) {
  EXPECT_EQ(format_duration(48'234'000), "48.2 ms");
  EXPECT_EQ(format_duration(999'990), "1.00 ms");
  EXPECT_EQ(format_count(1'052'011), "1,052,011");
}

TEST(Cpus, ListsAndMasks) {
  EXPECT_EQ(parse_cpu_list("4, 0-2\n"), (CpuList{0, 1, 2, 4}));
  EXPECT_EQ(parse_cpu_mask("0x1,6"), (CpuList{1, 2, 32}));
  EXPECT_EQ(format_cpu_mask({1, 2, 32}), "1,00000006");
  for (const char* text : {"", "3-1", "a", "0-99999"}) EXPECT_THROW(parse_cpu_list(text), UsageError) << text;
  for (const char* text : {"0", "0-3", ""}) EXPECT_THROW(parse_cpu_mask(text), UsageError) << text;
}

TEST(Text, ControlCharactersCannotReachATerminal) {
  EXPECT_EQ(printable("é\x1b[2J\xff\xc2\x9b\n"), "é\\x1b[2J\\xff\\xc2\\x9b\\x0a");
}

TEST(Text, NorCanWhatReordersALine) {
  EXPECT_EQ(printable("a\xe2\x80\xae"
                      "b"),
            "a\\xe2\\x80\\xaeb");  // NOLINT(misc-misleading-bidirectional)
  EXPECT_EQ(display_width("a数据"), 5);
}

TEST(Histogram, QuantilesAreHighByUnderOnePercent) {
  std::mt19937_64 random(1);
  std::vector<std::int64_t> values(1001);
  Histogram histogram;
  for (auto& value : values) histogram.add(value = static_cast<std::int64_t>(random() >> (14 + random() % 50)));
  std::sort(values.begin(), values.end());
  EXPECT_GE(histogram.median(), values[500]);
  EXPECT_LE(histogram.median(), values[500] + values[500] / 100);
  EXPECT_EQ(histogram.quantile(1), values.back());
}

TEST(Confinement, TheChildCanOpenAndStartNothing) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "there is no seccomp here, as under qemu-user";
  EXPECT_EQ(run_confined([] {
              return open("/dev/null", O_RDONLY) < 0 && socket(AF_UNIX, SOCK_STREAM, 0) < 0 &&
                             execl("/bin/true", "true", nullptr) < 0
                         ? 3
                         : 0;
            }),
            3);
}

TEST(Confinement, ErrorsAndCrashesComeBack) {
  EXPECT_THROW(run_confined([]() -> int { throw UsageError("no"); }), UsageError);
  EXPECT_THROW(run_confined([]() -> int { __builtin_trap(); }), Error);
  EXPECT_FALSE(survives([] { std::abort(); }));
  EXPECT_TRUE(survives([] {}));
}

TEST(Confinement, AChildThatHangsIsGivenUp) {
  const auto hang = [] {
    std::this_thread::sleep_for(std::chrono::hours(1));
    return std::string();
  };
  EXPECT_THROW(ask_confined(hang, {.idle_seconds = 1}), Error);
}

TEST(Confinement, AnIgnoredSigchldMakesNoFailureASuccess) {
  const auto before = signal(SIGCHLD, SIG_IGN);
  EXPECT_EQ(ask_confined([] { return "yes"; }, {}), "yes");
  EXPECT_THROW(ask_confined([]() -> std::string { __builtin_trap(); }, {}), Error);
  EXPECT_THROW(run_confined([] { return 1; }), Error);
  signal(SIGCHLD, before);
}

TEST(Spilled, ReadsAndSearchesAsAVectorDoes) {
  const File file(memfd_create("scratch", MFD_CLOEXEC), "scratch");
  Scratch scratch{file};
  std::mt19937_64 random(1);
  for (const std::size_t size : {0, 1, 1024, 1025, 70'000}) {
    Spilled<std::uint64_t> spilled(scratch);
    std::vector<std::uint64_t> plain;
    for (std::uint64_t value = 0; plain.size() < size; plain.push_back(value))
      spilled.push_back(value += random() % 3);
    for (int trial = 0; trial < 500; ++trial) {
      const std::size_t from = random() % (size + 1);
      const auto is_small = [limit = random() % (size + 9)](std::uint64_t value) { return value < limit; };
      const auto found =
          std::partition_point(plain.begin() + static_cast<std::ptrdiff_t>(from), plain.end(), is_small);
      ASSERT_EQ(spilled.partition_point(from, is_small), found - plain.begin());
      ASSERT_TRUE(from == size || spilled[from] == plain[from]);
    }
  }
}

}  // namespace
}  // namespace tsync
