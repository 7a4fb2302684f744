// libtsync's sessions against the lab's vm1, through the public headers alone.
#include <gtest/gtest.h>
#include <tsync/session.h>

#include <atomic>
#include <chrono>
#include <filesystem>
#include <mutex>
#include <set>
#include <thread>

namespace tsync::api {
namespace {

using namespace std::chrono_literals;

template <class Condition>
bool eventually(Condition holds) {
  for (int i = 0; i < 12000 && !holds(); ++i) std::this_thread::sleep_for(10ms);
  return holds();
}

State reach(Handle session, State wanted) {
  eventually([&] { return PollState(session).state >= wanted; });
  return PollState(session).state;
}

std::set<std::string> names_in(const Trace& trace, const std::string& machine) {
  std::set<std::string> names;
  Cursor cursor = trace.Events({.machines = {machine}});
  while (const auto event = cursor.Next()) names.emplace(event->name());
  return names;
}

class Sessions : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(eventually([] { return std::filesystem::is_empty("/sys/kernel/tracing/instances"); }));
  }

  static void note(Handle, const Status& status, void* test) {
    auto& self = *static_cast<Sessions*>(test);
    const std::lock_guard lock(self.mutex);
    self.seen.push_back(status.state);
  }

  std::mutex mutex;
  std::vector<State> seen;
};

TEST_F(Sessions, OfFiveDeferredOnesThreeAreStarted) {
  const std::array<std::string, 5> events = {"sched_switch", "sched_waking", "softirq_entry", "sched", "irq"};
  const std::array<std::string, 5> clocks = {"tsc2nsec", "mono_raw", "local", "tsc2nsec", "mono"};
  std::array<Handle, 5> sessions{};
  for (std::size_t i = 0; i < sessions.size(); ++i) {
    const std::string config =
        R"({"deferred_start": true, "duration": "3s", "timeout": 60, "no_default_events": true,
        "output": "deferred-)" +
        std::to_string(i) + R"(", "clock": ")" + clocks[i] + R"(",
        "guests": [{"name": "vm1", "events": ")" +
        events[i] + R"("}]})";
    sessions[i] = Create(config, i == 0 ? note : nullptr, this).handle;
  }
  for (const Handle session : sessions)
    ASSERT_EQ(reach(session, State::kConfigured), State::kConfigured) << PollState(session).message;

  for (std::size_t i = 0; i < 3; ++i) {
    StartTracing(sessions[i]);
    EXPECT_TRUE(ReadTrace(sessions[i]).empty());
    std::this_thread::sleep_for(1s);
    StartTracing(sessions[i]);
  }
  for (std::size_t i = 0; i < 3; ++i) {
    ASSERT_EQ(reach(sessions[i], State::kEnded), State::kEnded);
    EXPECT_FALSE(PollState(sessions[i]).incomplete);
    const auto files = ReadTrace(sessions[i]);
    ASSERT_EQ(files.size(), 2);
    EXPECT_EQ(files[1].bytes.size(), std::filesystem::file_size(files[1].path));
    EXPECT_EQ(std::string_view(reinterpret_cast<const char*>(files[0].bytes.data()) + 3, 7), "tracing");
    EXPECT_EQ(ReadTrace(sessions[i])[0].bytes.data(), files[0].bytes.data());
    const Trace trace = *OpenTrace(sessions[i]);
    EXPECT_EQ(trace.machines()[1].clock, clocks[i]);
    EXPECT_EQ(names_in(trace, "vm1"), std::set{events[i]});
  }
  for (std::size_t i = 3; i < 5; ++i) {
    EXPECT_EQ(PollState(sessions[i]).state, State::kConfigured);
    EXPECT_TRUE(ReadTrace(sessions[i]).empty());
    EXPECT_FALSE(OpenTrace(sessions[i]));
  }
  for (const Handle session : sessions) {
    Destroy(session);
    Destroy(session);
    EXPECT_EQ(PollState(session).state, State::kNotFound);
  }
  EXPECT_EQ(seen, (std::vector{State::kConfigured, State::kTracing, State::kEnded}));
}

TEST_F(Sessions, DestroyIsSafeAtOnceAndFromTheCallback) {
  Destroy(Create(R"({"guests": "vm1"})").handle);
  const Handle session =
      Create(R"({"guests": "vm1"})", [](Handle own, const Status&, void*) { Destroy(own); }).handle;
  ASSERT_NE(session, kNoHandle);
  EXPECT_TRUE(eventually([&] { return PollState(session).state == State::kNotFound; }));
}

TEST_F(Sessions, AFlightRecorderSavesWhileOtherThreadsCallIn) {
  const Handle session =
      Create(R"({"guests": "vm1", "flight_recorder": true, "post_trigger": 0, "timeout": 60})").handle;
  std::atomic<bool> done = false;
  std::thread meddler([&] {
    for (; !done; std::this_thread::sleep_for(20ms)) ReadTrace(session, PollState(session).saves);
  });
  EXPECT_EQ(reach(session, State::kTracing), State::kTracing);
  for (std::size_t save = 1; save <= 2; ++save) {
    std::this_thread::sleep_for(300ms);
    Save(session);
    EXPECT_TRUE(eventually([&] { return PollState(session).saves == save; }));
  }
  Stop(session);
  EXPECT_EQ(reach(session, State::kEnded), State::kEnded);
  const std::string path = ReadTrace(session, 2).at(0).path;
  const auto trace = OpenTrace(session, 2);
  Destroy(session);
  done = true;
  meddler.join();
  EXPECT_TRUE(eventually([&] { return !std::filesystem::exists(path); }));
  EXPECT_TRUE(names_in(trace.value(), "vm1").contains("sched_switch"));
}

TEST_F(Sessions, ErrorsAreFinalAndTold) {
  const Handle deaf = Create(R"({"guests": "vm1", "port": 999})").handle;
  EXPECT_EQ(reach(deaf, State::kEnded), State::kConnectionError);
  EXPECT_NE(PollState(deaf).message.find("no agent listens"), std::string::npos);
  const Handle wrong = Create(R"({"guests": {"name": "vm1", "events": "nonesuch"}})").handle;
  EXPECT_EQ(reach(wrong, State::kEnded), State::kFailed);
  EXPECT_NE(PollState(wrong).message.find("vm1: unknown event"), std::string::npos);
  Destroy(deaf);
  Destroy(wrong);
}

}  // namespace
}  // namespace tsync::api
