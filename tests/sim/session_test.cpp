// The real recorder and flight recorder, on a made-up kernel, with made-up agents on sockets in a temporary
// folder.

#include "host/session/session.h"

#include <gtest/gtest.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <thread>

#include "host/session/kernel.h"
#include "host/timeline/census.h"
#include "tests/support/fake_agent.h"

namespace tsync::sim {
namespace {

constexpr Pid kVcpuThread{4'000'011};

class MadeUpKernel : public Kernel {
 public:
  std::string root = testing::TempDir() + "tsync-XXXXXX";
  std::atomic<std::int64_t> leap = 0;
  std::atomic<bool> starved = false;  // vCPU 0 is kept off its CPU
  std::atomic<bool> capture_dies = false;
  std::atomic<bool> flowing = false;
  std::atomic<bool> tracing = false;
  std::atomic<std::size_t> vcpus_followed = 0;

  void require_access() const override {}
  std::int64_t steady_ns() const override { return tsync::steady_ns() + leap; }
  std::int64_t wall_ns() const override { return steady_ns(); }
  VmDirectory vms() const override { return VmDirectory(root); }
  std::vector<std::string> clocks() const override { return {"mono_raw"}; }
  TickScale tsc_scale() const override { fail("there is none"); }
  std::int64_t time_a_switch() const override { return 0; }
  std::unique_ptr<HostTracer> trace(const SessionConfig&, const ClockChoice&, CaptureSink sink) override {
    for (const Metadata& piece : FakeGuest::metadata()) sink.metadata(piece);
    return std::make_unique<Tracer>(*this, std::move(sink));
  }

 private:
  struct Tracer : HostTracer, KvmWitness {
    Tracer(MadeUpKernel& owner, CaptureSink given) : kernel(owner), sink(std::move(given)) {}
    KvmWitness& kvm() override { return *this; }
    Anchor anchor() const override { return {}; }
    PageLayout layout() const override { return {}; }
    std::uint64_t events_written() const override { return 0; }
    void follow(const Threads& threads) override { kernel.vcpus_followed = threads.vcpus.size(); }
    void start() override { kernel.tracing = true; }
    void release() override { kernel.flowing = true; }
    void hold() override {
      sink.pages(0, FakeGuest::page(0, FakeGuest::now()).data);
      kernel.flowing = false;
    }
    void stop() override {
      hold();
      kernel.tracing = false;
    }
    std::int64_t feed(StallDetector& detector) override {
      const HostTime time{kernel.steady_ns()};
      const bool starved = kernel.starved;
      if (std::exchange(was_starved, starved) != starved)
        detector.on_switch(time, CpuId{}, starved ? kVcpuThread : Pid{1}, 0, starved ? Pid{1} : kVcpuThread);
      return time.count;
    }

    HostStamp now() const override { return {FakeGuest::now()}; }
    WallSample sample_wall_clock() const override { return {}; }
    bool sees_probes() const override { return false; }
    bool sees_steps() const override { return true; }
    void watch_edges(bool) override {}
    ExitMatcher& matcher() override { return exits; }
    std::int32_t process_of(std::int32_t) const override { return 0; }
    std::vector<ClockReader> clock_readers(std::int32_t, const std::vector<std::int32_t>&) const override {
      return {};
    }
    std::vector<KvmWitness::Step> take_steps() override {
      if (kernel.capture_dies.exchange(false)) sink.failed("its reader died");
      return {};
    }

    MadeUpKernel& kernel;
    CaptureSink sink;
    ExitMatcher exits;
    bool was_starved = false;
  };
};

class Recorded : public testing::Test {
 protected:
  using State = SessionStatus::State;

  void SetUp() override {
    ASSERT_NE(mkdtemp(kernel.root.data()), nullptr);
    setenv("TSYNC_HOST_KEY_FILE", (kernel.root + "/key").c_str(), 1);
    config.output = kernel.root + "/rec";
  }

  void TearDown() override {
    session.reset();
    loop_.stop();
    if (agents_thread_.joinable()) agents_thread_.join();
    std::filesystem::remove_all(kernel.root);
  }

  // The agent's socket is this process's, which so passes for its VMM.
  void plug_in_vcpu(int number) const {
    const std::string task =
        fmt::format("{}/proc/{}/task/{}", kernel.root, getpid(), raw(kVcpuThread) + number);
    std::filesystem::create_directories(task + "~");
    std::ofstream(task + "~/comm") << "CPU " << number << "/KVM\n";
    std::filesystem::rename(task + "~", task);
  }

  void begin(const std::string& agent) {
    agent_.emplace(loop_, kernel.root, agent, [](std::uint64_t) {});
    agents_thread_ = std::thread([this] { loop_.run(); });
    config.guests = {{fmt::format("vm1=unix:{}/{}", kernel.root, agent)}};
    plug_in_vcpu(0);
    const std::string descriptors = fmt::format("{}/proc/{}/fd", kernel.root, getpid());
    std::filesystem::create_directories(descriptors);
    std::filesystem::create_symlink("anon_inode:kvm-vm", descriptors + "/9");
    session.emplace(
        config, [](const SessionStatus&) {}, kernel);
    ASSERT_TRUE(eventually([this] { return session->status().state >= State::kTracing; }));
    ASSERT_EQ(session->status().state, State::kTracing) << session->status().message;
  }

  static bool eventually(const std::function<bool()>& holds) {
    for (int i = 0; i < 6000 && !holds(); ++i) std::this_thread::sleep_for(std::chrono::milliseconds(10));
    return holds();
  }

  SessionStatus end() {
    EXPECT_TRUE(eventually([this] { return session->status().over(); }));
    return session->status();
  }

  MadeUpKernel kernel;
  SessionConfig config;
  std::optional<Session> session;

 private:
  EventLoop loop_;
  std::optional<FakeAgent> agent_;
  std::thread agents_thread_;
};

TEST_F(Recorded, AVcpuThatIsPluggedInIsFollowedAndListed) {
  begin("honest");
  plug_in_vcpu(1);
  EXPECT_TRUE(eventually([this] { return kernel.vcpus_followed == 2; }));
  session->stop();
  EXPECT_FALSE(end().incomplete);
  const Recording recording(open_inputs({config.output}));
  EXPECT_EQ(raw(recording.guests().at(0).parts.at(0).threads.at(1)), raw(kVcpuThread) + 1);
}

TEST_F(Recorded, ACaptureThatDiesIsToldAndTheRestIsKept) {
  begin("honest");
  kernel.capture_dies = true;
  const SessionStatus status = end();
  EXPECT_TRUE(status.incomplete);
  EXPECT_EQ(status.message, "host: its reader died");
  EXPECT_EQ(Recording(open_inputs({config.output})).host()->file().annex().incomplete, status.message);
}

TEST_F(Recorded, TheHostGoesOnWhenItsOnlyGuestIsLost) {
  begin("liar");
  EXPECT_TRUE(eventually([this] { return session->status().incomplete; }));
  EXPECT_TRUE(kernel.tracing && !session->status().stopping);
  session->stop();
  end();
  const Recording recording(open_inputs({config.output}));
  EXPECT_EQ(Census::take(recording).of(*recording.host()).events, FakeGuest::kEventsPerPage);
}

TEST_F(Recorded, ASaveFollowsItsStallToTheEndWithTracingOn) {
  config.flight = {.enabled = true, .stall_ns = 10 * kNsPerMs, .post_trigger_ns = 0, .saves = 0};
  begin("honest");
  kernel.starved = true;
  ASSERT_TRUE(eventually([this] { return kernel.flowing.load(); }));
  kernel.leap += 100 * kNsPerSecond;
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_TRUE(kernel.flowing && session->status().saves.empty());
  kernel.starved = false;
  ASSERT_TRUE(eventually([this] { return session->status().saves.size() == 1; }));
  EXPECT_TRUE(kernel.tracing && !session->status().saves[0].incomplete);
}

TEST_F(Recorded, AStallThatOutlastsItsSaveMakesItIncompleteAndGetsAnother) {
  config.flight = {.enabled = true, .stall_ns = 10 * kNsPerMs, .post_trigger_ns = 0, .saves = 2};
  begin("honest");
  kernel.starved = true;
  ASSERT_TRUE(eventually([this] { return kernel.flowing.load(); }));
  kernel.leap += 121 * kNsPerSecond;
  ASSERT_TRUE(eventually([this] { return session->status().saves.size() == 1; }));
  kernel.starved = false;
  const auto saves = end().saves;
  EXPECT_TRUE(saves.at(0).incomplete);
  EXPECT_EQ(saves.at(1).cause, "the end of vm1 vCPU 0 waiting, which began in save-1");
}

}  // namespace
}  // namespace tsync::sim
