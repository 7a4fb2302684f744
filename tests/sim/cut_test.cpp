// Both state machines and the real journals, with the connection cut at each message in turn.
#include <fcntl.h>
#include <gtest/gtest.h>

#include <deque>
#include <filesystem>

#include "common/base/text.h"
#include "common/tracedat/compression.h"
#include "host/spool/finish.h"
#include "host/spool/journal.h"
#include "host/spool/spooled_machine.h"
#include "host/timeline/census.h"
#include "host/timeline/timeline.h"
#include "proto/machine/controller.h"
#include "tests/support/fake_guest.h"

namespace tsync::sim {
namespace {

class CutSession {
 public:
  CutSession(const Folder& folder, std::size_t messages, const std::vector<Metadata>& lies = {})
      : left_(messages) {
    host_journal_.open([&] { return folder.create_file(journal_name(0)); }, JournalWriter::Use::kOnce);
    journal_.open([&] { return folder.create_file(journal_name(1)); }, JournalWriter::Use::kOnce);
    for (const Metadata& piece : FakeGuest::metadata()) host_journal_.append(piece);
    host_journal_.append(record("host", false));
    host_journal_.append_pages(0, FakeGuest::page(0, now_).data, {});
    journal_.append(record("vm1", false));

    controller.greet(now_);
    for (; !controller.ended(); now_ += kNsPerMs) {
      if (pending_.empty() || left_-- == 0) break;
      const auto deliver = std::move(pending_.front());
      pending_.pop_front();
      deliver();
      lead();
    }
    was_cut = !pending_.empty();
    controller.on_closed("cut");
    responder_.on_closed("cut");

    for (const Metadata& lie : lies) journal_.append(lie);
    MachineRecord last = record("vm1", true);
    last.annex.incomplete = controller.failure();
    journal_.append(last);
    host_journal_.append(record("host", true));
    disk_.run([] {}).wait();
  }

 private:
  struct Host : Controller::Effects {
    explicit Host(CutSession& owner) : session(owner) {}
    void send(const wire::Message& message) override {
      session.pending_.emplace_back([this, message] { session.responder_.on_message(message); });
    }
    void answer(const wire::Challenge&) override { send(wire::Proof{}); }
    void keep(const Anchor&) override {}
    HostStamp read_trace_clock() override { return {session.now_}; }
    std::uint32_t pick_probe_number() override { return 128; }
    void probe_leaves(const wire::Probe&) override {}
    void probed(const wire::ProbeReply& reply, const Bracket& round_trip) override {
      session.journal_.append(VcpuEvidence{reply.cpu, {{round_trip}}});
    }
    void keep(const Metadata& metadata) override { session.journal_.append(metadata); }
    void keep(const Pages& pages) override {
      session.journal_.append_pages(pages.cpu, pages.data, {});
      session.events_received += FakeGuest::kEventsPerPage;
    }
    CutSession& session;
  };

  struct Guest : Responder::Effects {
    explicit Guest(CutSession& owner) : session(owner) {}
    void send(const wire::Message& message) override {
      session.pending_.emplace_back([this, message] { session.controller.on_message(message, session.now_); });
    }
    wire::Hello introduce() override { return FakeGuest::hello(2); }
    void begin_configure(const wire::Configure&) override {
      for (const Metadata& piece : FakeGuest::metadata()) send(piece);
      finish(wire::Configured{});
    }
    void begin_probe(const wire::Probe& probe) override {
      send_page(probe.cpu);
      finish(wire::ProbeReply{probe.cpu, probe.number, true, session.now_});
    }
    Anchor start_tracing() override { return {}; }
    wire::Challenge challenge() override { return {}; }
    std::optional<wire::Refusal> admit(const wire::Proof&) override { return {}; }
    Anchor read_clocks() override { return {}; }
    void begin_release() override {}
    void begin_hold() override {}
    void begin_stop() override {
      for (const std::uint32_t cpu : {0, 1}) send(FakeGuest::page(cpu, session.now_));
      finish(wire::Stopped{});
    }
    void end(const std::string&) override { session.agent_released = true; }
    void send_page(std::uint32_t cpu) {
      if (session.responder_.state() == Responder::State::kTracing) send(FakeGuest::page(cpu, session.now_));
    }
    void finish(const wire::Message& result) {
      session.pending_.emplace_back([this, result] { session.responder_.on_done(result); });
    }
    CutSession& session;
  };

  static MachineRecord record(const std::string& name, bool closed) {
    return {.annex = {.is_guest = name != "host", .name = name},
            .clock = "mono_raw",
            .cpu_count = 2,
            .closed = closed};
  }

  // A round of probes, tracing with two more, and a last one.
  void lead() {
    using Step = Controller::State;
    controller.configure("mono_raw", {}, now_);
    const Step step = controller.state();
    if (controller.probing() || (step != Step::kConfigured && step != Step::kTracing && step != Step::kStopped))
      return;
    const int due = step == Step::kConfigured ? 1 : step == Step::kTracing ? 3 : 4;
    if (rounds_ < due) {
      ++rounds_;
      return controller.probe({{0, 1}}, now_);
    }
    if (step == Step::kStopped) controller.close(now_);
    controller.stop(now_);
    controller.start(now_);
    began = true;
  }

  std::size_t left_;
  std::int64_t now_ = 1000 * kNsPerSecond;
  int rounds_ = 0;
  std::deque<std::function<void()>> pending_;
  Workers disk_{1};
  JournalWriter host_journal_{disk_, SIZE_MAX};
  JournalWriter journal_{disk_, SIZE_MAX};
  Host host_{*this};
  Guest guest_{*this};
  Responder responder_{guest_, now_};

 public:
  Controller controller{host_, 10 * kNsPerSecond};
  std::uint64_t events_received = 0;
  bool began = false;
  bool was_cut = false;
  bool agent_released = false;
};

class Connection : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(path.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(path); }

  std::string path = testing::TempDir() + "tsync-XXXXXX";
};

TEST_F(Connection, NoTextOfAGuestsKeepsTheRecordingFromOpening) {
  using namespace std::string_literals;
  for (std::uint8_t type = 0; type < 12; ++type) {
    for (const std::string& text : {""s, "\0\n\xff"s, "name: x\nID: 7\n"s, "ffffffffffffffffff 1 \n-1\n"s}) {
      const Folder folder = Folder::open(path);
      const CutSession session(folder, SIZE_MAX, {{static_cast<Metadata::Type>(type), text, text}});
      finish_recording(folder);
      const Recording recording(open_inputs({path}));
      EXPECT_EQ(Census::take(recording).of(recording.guests().at(0)).events, session.events_received) << +type;
    }
  }
}

TEST_F(Connection, CutAtAnyMessageItLeavesAReadableRecording) {
  std::size_t messages = 0;
  for (bool cut = true; cut; ++messages) {
    SCOPED_TRACE(messages);
    const Folder folder = Folder::open(path);
    const CutSession session(folder, messages);
    cut = session.was_cut;
    EXPECT_TRUE(session.agent_released);
    EXPECT_EQ(finish_recording(folder).complete, session.controller.failure().empty());

    const Recording recording(open_inputs({path}));
    const Census census = Census::take(recording);
    EXPECT_EQ(census.of(*recording.host()).events, FakeGuest::kEventsPerPage);
    EXPECT_EQ(census.of(recording.guests().at(0)).events, session.events_received);
    EXPECT_TRUE(!session.began || recording.guests()[0].files[0]->has_sync());
    EXPECT_TRUE(cut || session.events_received == 6 * FakeGuest::kEventsPerPage);
  }
  EXPECT_GT(messages, 40);
}

// The clock is 500 s behind the host's, and then 502 s. Only vCPU 0 is probed.
TEST_F(Connection, AfterAStepBackEveryVcpuGoesOnInASecondFile) {
  const Folder folder = Folder::open(path);
  std::vector<HostTime> truth;
  for (const bool is_guest : {false, true}) {
    const File journal = folder.create_file(journal_name(is_guest ? 1 : 0));
    journal.write(
        framing::frame(MachineRecord{.annex = {.is_guest = is_guest, .name = is_guest ? "vm1" : "host"},
                                     .clock = "mono_raw",
                                     .cpu_count = 2,
                                     .closed = true}));
    for (const Metadata& piece : FakeGuest::metadata()) journal.write(framing::frame(piece));
    if (!is_guest) continue;
    journal.write(framing::frame(VcpuEvidence{0, {{}, {{{1004'500 * kNsPerMs}, {1004'500 * kNsPerMs}}}}}));
    for (std::int64_t second = 1000; second < 1010; ++second) {
      const std::int64_t host = second * kNsPerSecond;
      const std::int64_t guest = host - (second < 1005 ? 500 : 502) * kNsPerSecond;
      journal.write(framing::frame(VcpuEvidence{0, {{{{guest}, {host - 100}, {host + 100}, Source::kExit}}}}));
      for (const std::uint32_t cpu : {0, 1}) journal.write(framing::frame(FakeGuest::page(cpu, guest)));
      truth.insert(truth.end(), 2 * FakeGuest::kEventsPerPage, {host});
    }
  }
  finish_recording(folder);
  const Recording recording(open_inputs({path}));
  ASSERT_EQ(recording.guests().size(), 1);
  EXPECT_EQ(base_name(recording.guests()[0].files.at(1)->path()), "trace-vm1+1.dat");
  std::size_t count = 0;
  Timeline(recording).for_each(
      [&](const Event& event) { EXPECT_LT(std::abs((event.ts - truth.at(count++)).count), kNsPerUs); });
  EXPECT_EQ(count, truth.size());
}

TEST_F(Connection, AJournalOfRelease010IsRecovered) {
  const Folder folder = Folder::open(path);
  std::string bytes =
      framing::frame(MachineRecord{.annex = {.name = "host"}, .clock = "mono_raw", .cpu_count = 1});
  for (const Metadata& piece : FakeGuest::metadata()) bytes += framing::frame(piece);
  bytes += framing::frame(Metadata{Metadata::Type::kSymbols, {}, "1000 t first\n2000 t last\n"});
  for (const std::int64_t stamp : {1000, 2000, 3000}) bytes += framing::frame(FakeGuest::page(0, stamp));
  folder.create_file(journal_name(0)).write(std::string_view(bytes).substr(0, bytes.size() - 1));
  finish_recording(folder);
  const Recording recording(open_inputs({path}));
  std::size_t events = 0;
  Timeline(recording).for_each([&](const Event&) { ++events; });
  EXPECT_EQ(events, 2 * FakeGuest::kEventsPerPage);
  EXPECT_EQ(recording.files()[0]->symbols().find(0x1001)->name, "first");
}

TEST_F(Connection, AGuestsBrokenSymbolsAreLeftOut) {
  const Folder folder = Folder::open(path);
  const CutSession session(folder, SIZE_MAX,
                           {{Metadata::Type::kPackedSymbols, {}, compress_zstd("too short")}});
  finish_recording(folder);
  const Recording recording(open_inputs({path}));
  EXPECT_EQ(recording.files()[1]->trace().read_symbols(), "");
  EXPECT_TRUE(tsync::contains(recording.files()[1]->annex().notes,
                              "its kernel symbols were left out, as their size is wrong"));
}

TEST_F(Connection, ASlowDiskHoldsUpNoCaller) {
  Workers disk(1);
  std::promise<void> disk_returns;
  JournalWriter journal(disk, 8192);
  journal.open(
      [&] {
        disk_returns.get_future().wait();
        return Folder::open(path).create_file("journal");
      },
      JournalWriter::Use::kOnce);
  journal.append(MachineRecord{.clock = "mono_raw", .cpu_count = 1});
  const std::string page = FakeGuest::page(0, 1).data;
  for (int i = 0; i < 3; ++i) journal.append_pages(0, page, {});
  EXPECT_TRUE(journal.full());
  disk_returns.set_value();
  disk.run([] {}).wait();
  EXPECT_FALSE(journal.full());
  const SpooledMachine written(File::open(path + "/journal", O_RDONLY));
  const PageSource pages = written.pages(0);
  for (int i = 0; i < 3; ++i) EXPECT_EQ(pages(), page);
}

}  // namespace
}  // namespace tsync::sim
