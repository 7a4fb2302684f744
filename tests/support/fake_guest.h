#pragma once

#include "common/base/bytes.h"
#include "common/base/units.h"
#include "proto/machine/responder.h"

namespace tsync {

// What an agent has to say about a made-up kernel with one event, on the host's own mono_raw clock.
struct FakeGuest {
  static constexpr std::uint32_t kEventsPerPage = 100;

  static std::int64_t now() {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC_RAW, &time);
    return time.tv_sec * kNsPerSecond + time.tv_nsec;
  }

  static wire::Hello hello(std::uint32_t cpus) {
    wire::Hello hello{.release = "fake", .uname = "Linux fake", .cpu_count = cpus, .clocks = {"mono_raw"}};
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) hello.online_cpus.push_back(cpu);
    return hello;
  }

  static std::vector<Metadata> metadata() {
    const auto field = [](const char* declaration, int offset, int size) {
      return fmt::format("\tfield:{};\toffset:{};\tsize:{};\tsigned:0;\n", declaration, offset, size);
    };
    const std::string format = "name: tick\nID: 7\nformat:\n" + field("unsigned short common_type", 0, 2) +
                               field("unsigned char common_flags", 2, 1) +
                               field("unsigned char common_preempt_count", 3, 1) +
                               field("int common_pid", 4, 4) + "\n" + field("u32 serial", 8, 4) +
                               "\nprint fmt: \"serial=%u\", REC->serial\n";
    return {{Metadata::Type::kHeaderPage, {}, PageLayout().header_page()},
            {Metadata::Type::kHeaderEvent, {}, "# none\n"},
            {Metadata::Type::kFormat, "fake", format}};
  }

  static Pages page(std::uint32_t cpu, std::int64_t stamp) {
    constexpr std::uint32_t kOneTickAndThreeWords = 1 << 5 | 3;
    ByteWriter out;
    out.put<std::int64_t>(stamp).put<std::uint64_t>(kEventsPerPage * 16);
    for (std::uint32_t i = 0; i < kEventsPerPage; ++i)
      out.put<std::uint32_t>(kOneTickAndThreeWords)
          .put<std::uint32_t>(7)
          .put<std::int32_t>(1)
          .put<std::uint32_t>(i);
    Pages pages{cpu, out.str()};
    pages.data.resize(PageLayout().size);
    return pages;
  }
};

}  // namespace tsync
