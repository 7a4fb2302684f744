#pragma once

// A made-up host of many VMs: their files in a temporary folder, and a kernel whose trace shows the stalls that
// are planted in them. It never touches this machine's tracing.

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/syscall.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "common/base/text.h"
#include "host/session/kernel.h"
#include "host/watch/watcher.h"

namespace tsync::sim {

class Fleet : public Kernel {
 public:
  static constexpr std::int32_t kHog = 900;
  static constexpr std::int64_t kEventCost = 1000;

  Fleet() {
    if (mkdtemp(root.data()) == nullptr) fail("cannot create {}", root);
    advance(0);
  }
  ~Fleet() override { std::filesystem::remove_all(root); }

  void put(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    File::open(root + path, O_WRONLY | O_CREAT)
        .write(text + std::string(text.ends_with('\n') ? 24 : 0, ' '));  // over the old
  }
  void put_thread(std::int32_t thread, const std::string& file, const std::string& text) const {
    put(fmt::format("/proc/{0}/task/{0}/{1}", thread, file), text);
  }
  void pose(std::int32_t thread, char state, long call = SYS_ioctl, unsigned argument = KVM_RUN) const {
    std::string fields;
    for (int i = 0; i < 48; ++i) fields += " 0";
    put_thread(thread, "stat", fmt::format("{} (CPU 0/KVM) {}{}\n", thread, state, fields));
    put_thread(thread, "syscall", fmt::format("{} 0x9 {:#x} 0x0\n", call, argument));
  }

  // Its vCPUs are halted, and their threads follow its pid.
  std::int32_t start(const std::string& name, int vcpus) {
    const std::int32_t pid = std::exchange(next_pid_, next_pid_ + vcpus + 1);
    for (int i = 0; i < vcpus; ++i) {
      put(fmt::format("/proc/{}/task/{}/comm", pid, pid + 1 + i), fmt::format("CPU {}/KVM\n", i));
      put(fmt::format("/sys/kernel/debug/kvm/{}-9/vcpu{}/pid", pid, i), fmt::format("{}\n", pid + 1 + i));
      put_thread(pid + 1 + i, "status", "Cpus_allowed_list:\t0-1\n");
      pose(pid + 1 + i, 'S');
      count(pid + 1 + i, {});
    }
    put(fmt::format("/sys/kernel/debug/kvm/{}-9/exits", pid), "0\n");
    put(fmt::format("/proc/{}/cmdline", pid), join({"qemu-system-x86_64", "-name", name, ""}, {"\0", 1}));
    std::filesystem::create_directory(fmt::format("{}/proc/{}/fd", root, pid));
    std::filesystem::create_symlink("anon_inode:kvm-vm", fmt::format("{}/proc/{}/fd/9", root, pid));
    return pid;
  }

  void stop(std::int32_t pid) {
    for (const std::int32_t thread : vms().threads_of(pid)) {
      std::filesystem::remove_all(fmt::format("{}/proc/{}", root, thread));
      counts_.erase(thread);
    }
    std::filesystem::remove_all(fmt::format("{}/proc/{}", root, pid));
    std::filesystem::remove_all(fmt::format("{}/sys/kernel/debug/kvm/{}-9", root, pid));
  }

  void count(std::int32_t thread, SchedStat::Counts more) {
    SchedStat::Counts& own = counts_[thread];
    own = {own.run + more.run, own.wait + more.wait, own.slices + more.slices};
    put_thread(thread, "schedstat", fmt::format("{} {} {}\n", own.run, own.wait, own.slices));
  }

  // A task of that name takes host CPU 0 from the thread, until give_back().
  void take_cpu(std::int32_t thread, const std::string& hog = "backup") {
    log_switch({0, "swapper/0"}, 0, {thread, "CPU 0/KVM"});
    log_switch({thread, "CPU 0/KVM"}, 0, {kHog, hog});
    count(thread, {kNsPerUs, 0, 1});
    pose(thread, 'R');
    taken_ = {thread, hog, steady_ns()};
  }

  void give_back() {
    const auto [thread, hog, since] = std::exchange(taken_, {});
    log_switch({kHog, hog}, 1, {thread, "CPU 0/KVM"});
    log_switch({thread, "CPU 0/KVM"}, 1, {0, "swapper/0"});
    count(thread, {kNsPerUs, steady_ns() - since, 1});
    pose(thread, 'S');
  }

  void advance(std::int64_t length) {
    leap_ += length;
    switches_ += static_cast<std::uint64_t>(switch_rate * length / kNsPerSecond);
    put("/proc/stat", fmt::format("cpu0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0\nctxt {}\n", switches_.load()));
  }

  void require_access() const override {}
  std::int64_t steady_ns() const override {
    return (is_live ? tsync::steady_ns() : 1000 * kNsPerSecond) + leap_;
  }
  std::int64_t wall_ns() const override { return steady_ns() + 1'800'000'000 * kNsPerSecond; }
  VmDirectory vms() const override { return VmDirectory(root); }
  std::vector<std::string> clocks() const override { return {"mono_raw"}; }
  TickScale tsc_scale() const override { fail("there is none"); }
  std::int64_t time_a_switch() const override { return tracers > 0 ? 2 * kEventCost : 0; }
  std::unique_ptr<HostTracer> trace(const SessionConfig& config, const ClockChoice&,
                                    CaptureSink sink) override {
    sink.metadata({Metadata::Type::kHeaderPage, {}, PageLayout().header_page()});
    sink.metadata({Metadata::Type::kHeaderEvent, {}, "# none\n"});
    sink.metadata({Metadata::Type::kFormat, "sched",
                   format_of("sched_switch", 1,
                             {{"char prev_comm[16]", 16},
                              {"int prev_pid", 4},
                              {"int prev_state", 4},
                              {"char next_comm[16]", 16},
                              {"int next_pid", 4}})});
    sink.metadata({Metadata::Type::kFormat, "sched",
                   format_of("sched_wakeup", 2, {{"int pid", 4}, {"int target_cpu", 4}})});
    sink.metadata({Metadata::Type::kFormat, "fake", format_of("tick", 3, {{"int none", 4}})});
    close_looks += config.default_events ? 1 : 0;
    return std::make_unique<Tracer>(*this, std::move(sink));
  }

  std::string root = std::filesystem::temp_directory_path() / "tsync-fleet-XXXXXX";
  bool is_live = false;  // its clock runs by itself
  std::int64_t switch_rate = 100;
  std::atomic<int> tracers = 0;
  std::atomic<int> started = 0;
  std::atomic<int> close_looks = 0;

 private:
  using Named = std::pair<std::int32_t, std::string>;

  struct Tracer : HostTracer, BareClock {
    Tracer(Fleet& own, CaptureSink given) : fleet(own), sink(std::move(given)), next(own.log(3, 0, "none")) {
      ++fleet.tracers;
    }
    ~Tracer() override { --fleet.tracers; }
    KvmWitness& kvm() override { return *this; }
    HostStamp now() const override { return {fleet.steady_ns()}; }
    Anchor anchor() const override { return {now().count, now().count, fleet.wall_ns()}; }
    PageLayout layout() const override { return {}; }
    std::uint64_t events_written() const override { return 2 * fleet.switches_; }
    void follow(const Threads&) override {}
    std::int64_t feed(StallDetector&) override { return 0; }
    void start() override { ++fleet.started; }
    void release() override {}
    void stop() override { hold(); }
    void hold() override {
      const std::uint64_t last = fleet.log(3, fleet.holder_, "none");
      std::unique_lock lock(fleet.mutex_);
      const std::vector<std::string> fresh(
          fleet.pages_.end() -
              static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(fleet.logged_ - next, fleet.pages_.size())),
          fleet.pages_.end() - static_cast<std::ptrdiff_t>(fleet.logged_ - last - 1));
      lock.unlock();
      next = last + 1;
      sink.pages(0, make_page({}, 0, 1, {}));
      for (const std::string& page : fresh) sink.pages(0, page);
    }

    Fleet& fleet;
    CaptureSink sink;
    std::uint64_t next;
  };

  static std::string format_of(const char* name, int id, std::vector<std::pair<const char*, int>> fields) {
    fields.insert(fields.begin(), {{"unsigned short common_type", 2},
                                   {"unsigned char common_flags", 1},
                                   {"unsigned char common_preempt_count", 1},
                                   {"int common_pid", 4}});
    std::string text = fmt::format("name: {}\nID: {}\nformat:\n", name, id);
    for (int offset = 0; const auto& [declaration, size] : fields) {
      text += fmt::format("{}\tfield:{};\toffset:{};\tsize:{};\tsigned:1;\n", offset == 8 ? "\n" : "",
                          declaration, offset, size);
      offset += size;
    }
    return text + "\nprint fmt: \"made up\"\n";
  }

  // A page for each event. Returns its number.
  std::uint64_t log(std::uint16_t id, std::int32_t pid, const std::string& fields) {
    constexpr std::size_t kRingPages = 256;
    const std::lock_guard lock(mutex_);
    const std::string payload = ByteWriter().put<std::uint32_t>(id).put<std::int32_t>(pid).str() + fields;
    const RawRecord record{last_stamp_ = std::max(steady_ns(), last_stamp_ + kNsPerUs), payload};
    pages_.push_back(make_page({&record, 1}, 0, record.stamp, {}));
    if (pages_.size() > kRingPages) pages_.pop_front();
    return logged_++;
  }

  void log_switch(Named from, std::int32_t state, Named to) {
    from.second.resize(16);
    to.second.resize(16);
    log(1, from.first,
        from.second + ByteWriter().put<std::int32_t>(from.first).put<std::int32_t>(state).str() + to.second +
            ByteWriter().put<std::int32_t>(to.first).str());
    holder_ = to.first;
  }

  std::atomic<std::int64_t> leap_ = 0;
  std::atomic<std::uint64_t> switches_ = 0;
  std::atomic<std::int32_t> holder_ = 0;
  std::int32_t next_pid_ = 10'000;
  std::map<std::int32_t, SchedStat::Counts> counts_;
  std::tuple<std::int32_t, std::string, std::int64_t> taken_;
  std::mutex mutex_;
  std::deque<std::string> pages_;
  std::uint64_t logged_ = 0;
  std::int64_t last_stamp_ = 0;
};

// Lets that much made-up time pass. The watcher's other threads take none of it, unless they wait for it.
inline void pass(Fleet& fleet, Watcher& watcher, std::int64_t length) {
  constexpr std::int64_t kStep = 50 * kNsPerMs;
  for (std::int64_t passed = 0; passed < length; passed += kStep) {
    fleet.advance(kStep);
    watcher.step();
    for (int waited = 0; watcher.is_busy(); watcher.step()) {
      std::this_thread::sleep_for(std::chrono::microseconds(200));
      if (++waited % 500 == 0 && fleet.tracers > 1) fleet.advance(4 * kStep);
    }
  }
}

inline void starve(Fleet& fleet, Watcher& watcher, std::int32_t thread, std::int64_t length,
                   const std::string& hog = "backup") {
  fleet.take_cpu(thread, hog);
  pass(fleet, watcher, length);
  fleet.give_back();
}

}  // namespace tsync::sim
