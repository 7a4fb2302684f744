#include <gtest/gtest.h>

#include <random>

#include "common/base/framing.h"
#include "common/base/units.h"
#include "proto/machine/controller.h"
#include "proto/machine/responder.h"

namespace tsync {
namespace {

using State = Controller::State;
constexpr std::int64_t kTimeout = 10 * kNsPerSecond;

// An agent of any release must go on understanding these bytes.
TEST(Wire, VersionOneEncodingIsFixed) {
  EXPECT_EQ(wire::encode(wire::Probe{1, 128, 12, 4}),
            std::string("\x09\0\0\0\x07\0\x08\x01\x10\x80\x01\x18\x0c\x20\x04", 15));
}

TEST(Wire, PagesFramedInPlaceAreTheSameBytes) {
  for (const std::uint32_t cpu : {0, 127, 128}) {
    for (const std::size_t size : {0, 4096, 16384, 256 << 10}) {
      const std::string data(size, 'p');
      EXPECT_TRUE(pages_frame_head(cpu, size) + data == wire::encode(Pages{cpu, data})) << cpu << " " << size;
    }
  }
  EXPECT_THROW(pages_frame_head(0, framing::kMaxPayload), Error);
}

TEST(Wire, DecodesAcrossAnySplitAndSkipsWhatItDoesNotKnow) {
  const std::string later_kind("\x02\0\0\0\xff\x7f??", 8);
  const std::string later_field("\x06\0\0\0\x02\0\x0a\x01x\xf8\x01\x05", 12);
  wire::Decoder decoder;
  std::vector<wire::Message> messages;
  for (const char byte : later_kind + later_field) {
    decoder.feed({&byte, 1});
    while (auto message = decoder.next()) messages.push_back(*message);
  }
  ASSERT_EQ(messages.size(), 1);
  EXPECT_EQ(std::get<wire::Refusal>(messages[0]).reason, "x");
}

TEST(Wire, RefusesAnOversizeMessageFromItsHeader) {
  wire::Decoder decoder;
  decoder.feed("SSH-2.0");
  EXPECT_THROW(decoder.next(), Error);
}

TEST(Wire, DamagedMessagesThrowOnlyError) {
  const std::string sound =
      wire::encode(wire::Configure{"local", {.events = {{"sched", "pid > 1"}}, .cpus = {1, 2}}, 5});
  std::mt19937_64 random(1);
  int refused = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string bytes = sound;
    bytes[framing::kHeaderSize + random() % (bytes.size() - framing::kHeaderSize)] =
        static_cast<char>(random());
    wire::Decoder decoder;
    decoder.feed(bytes);
    try {
      decoder.next();
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
}

class ControllerTest : public testing::Test, Controller::Effects {
 protected:
  void reach_tracing() {
    controller.greet(0);
    controller.on_message(wire::Hello{.cpu_count = 2, .online_cpus = {0, 1}}, 0);
    controller.configure("local", {}, 0);
    controller.on_message(wire::Configured{}, 0);
    const int before = sent;
    controller.start(0);
    controller.on_message(wire::Started{}, 0);
    ASSERT_EQ(sent, before + 1);
    ASSERT_EQ(controller.state(), State::kTracing);
  }

  Controller controller{*this, kTimeout};
  std::vector<wire::Probe> probes;
  int replies = 0;
  int sent = 0;

 private:
  void send(const wire::Message& message) override {
    ++sent;
    if (const auto* probe = std::get_if<wire::Probe>(&message)) probes.push_back(*probe);
  }
  void answer(const wire::Challenge&) override {}
  void keep(const Anchor&) override {}
  HostStamp read_trace_clock() override { return {}; }
  std::uint32_t pick_probe_number() override { return 128; }
  void probe_leaves(const wire::Probe&) override {}
  void probed(const wire::ProbeReply&, const Bracket&) override { ++replies; }
  void keep(const Metadata&) override {}
  void keep(const Pages&) override {}
};

TEST_F(ControllerTest, NamesBothVersionsWhenTheyCannotTalk) {
  controller.greet(0);
  controller.on_message(wire::Hello{.protocol = 9, .oldest_protocol = 8, .release = "7.0"}, 0);
  EXPECT_NE(controller.failure().find("tsync-guest 7.0 speaks 9; upgrade tsync-host"), std::string::npos);
}

TEST_F(ControllerTest, TalksToANewerAgentThatStillSpeaksOurs) {
  controller.greet(0);
  controller.on_message(
      wire::Hello{.protocol = 9, .abilities = {"telepathy"}, .cpu_count = 1, .online_cpus = {0}}, 0);
  EXPECT_EQ(controller.state(), State::kGreeted);
}

TEST_F(ControllerTest, NoSilenceEndsATrace) {
  reach_tracing();
  for (std::int64_t now = 0; now < 100 * kTimeout; now += kNsPerSecond) controller.on_tick(now);
  EXPECT_TRUE(controller.state() == State::kTracing && controller.silent());
}

TEST_F(ControllerTest, HeartbeatsCannotPutOffAStopForEver) {
  reach_tracing();
  controller.stop(0);
  for (std::int64_t now = 0; now < 7 * kTimeout; now += kNsPerSecond) {
    controller.on_message(wire::Heartbeat{}, now);
    controller.on_tick(now);
  }
  EXPECT_EQ(controller.state(), State::kFailed);
}

TEST_F(ControllerTest, AStarvedCpuBlocksNoRound) {
  reach_tracing();
  controller.probe({{0, 1}}, 0);
  ASSERT_EQ(probes.size(), 2);
  controller.on_message(wire::ProbeReply{0, 128, true}, 0);
  controller.on_tick(3 * kNsPerSecond);
  controller.probe({{0, 1}}, 3 * kNsPerSecond);
  ASSERT_EQ(probes.size(), 3);
  EXPECT_EQ(probes.back().cpu, 0);
  controller.on_message(wire::ProbeReply{1, 128, true}, 4 * kNsPerSecond);
  EXPECT_EQ(replies, 2);
}

class ControllerRefuses : public ControllerTest, public testing::WithParamInterface<wire::Message> {};

TEST_P(ControllerRefuses, WhatAnHonestAgentNeverSends) {
  reach_tracing();
  controller.on_message(GetParam(), 0);
  EXPECT_EQ(controller.state(), State::kFailed);
}

INSTANTIATE_TEST_SUITE_P(Messages, ControllerRefuses,
                         testing::Values(Pages{2, std::string(4096, 0)}, Pages{0, "short"}, wire::ProbeReply{},
                                         wire::Hello{}, wire::Configured{}, wire::Stopped{}, wire::Start{}));

class ResponderTest : public testing::Test, Responder::Effects {
 protected:
  Responder responder{*this, 0};
  std::optional<std::string> ending;

 private:
  void send(const wire::Message&) override {}
  wire::Hello introduce() override { return {.cpu_count = 1}; }
  void begin_configure(const wire::Configure&) override {}
  void begin_probe(const wire::Probe&) override {}
  Anchor start_tracing() override { return {}; }
  wire::Challenge challenge() override { return {}; }
  std::optional<wire::Refusal> admit(const wire::Proof&) override { return {}; }
  Anchor read_clocks() override { return {}; }
  void begin_release() override {}
  void begin_hold() override {}
  void begin_stop() override {}
  void end(const std::string& problem) override { ending = problem; }
};

TEST_F(ResponderTest, DropsAnIdleConnection) {
  for (int second = 1; second <= 11; ++second) responder.on_tick(second * kNsPerSecond);
  EXPECT_EQ(ending, "the host fell silent");
}

TEST_F(ResponderTest, DoesNothingForAHostThatHasNotProvedItself) {
  responder.on_message(wire::Hello{});
  responder.on_message(wire::Configure{});
  EXPECT_EQ(ending, "the host sent a message out of turn");
}

}  // namespace
}  // namespace tsync
