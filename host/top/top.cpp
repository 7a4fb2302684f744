#include "host/top/top.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "common/base/log.h"
#include "common/base/process.h"
#include "host/timeline/time_text.h"
#include "host/top/screen.h"
#include "host/watch/watcher.h"

namespace tsync {
namespace {

namespace fs = std::filesystem;

// Holds the recordings behind the causes on the screen.
struct TemporaryFolder {
  TemporaryFolder() {
    if (mkdtemp(path.data()) == nullptr)
      fail("cannot create {}: {}; name another place in TMPDIR", path, errno_text());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    fs::remove_all(path, ignored);
  }

  std::string path = fs::temp_directory_path() / "tsync-top-XXXXXX";
};

void copy_recording(const std::string& from, const Folder& into) {
  for (const std::string& name : list_folder(from)) {
    const std::string path = fmt::format("{}/{}", from, name);
    if (fs::is_directory(path)) {
      copy_recording(path, into.create_folder(name));
    } else {
      const File source = File::open(path, O_RDONLY);
      into.create_file(name).write(source.read_at(0, source.size()));
    }
  }
}

class Top {
 public:
  Top(Kernel& kernel, const TopOptions& options)
      : kernel_(kernel), options_(options), watcher_(kernel, options.watch, [](const Incident&) {}) {
    if (!options.json && isatty(STDOUT_FILENO) != 0 && isatty(STDIN_FILENO) != 0 && options.iterations == 0)
      screen_.emplace(board_, kernel.vms());
  }

  void run(const File& signals) {
    const std::int64_t seconds_each = options_.interval_ns / options_.watch.second_ns;
    draw();
    for (std::int64_t seconds = 0; await_step(signals);) {
      if (!watcher_.step()) continue;
      board_.add_second(watcher_.vms(), kernel_.steady_ns());
      if (++seconds % seconds_each != 0) continue;
      board_.close_interval();
      screen_ ? draw() : print();
      if (static_cast<std::uint64_t>(seconds / seconds_each) == options_.iterations) return;
    }
  }

 private:
  void draw() {
    if (screen_) screen_->draw(watcher_.health());
  }

  void print() const {
    constexpr std::size_t kWide = 160;
    standard_output().write(options_.json ? board_.json_line() + "\n"
                                          : join(vm_lines(board_.rows(), kWide), "\n") + "\n\n");
  }

  // False if it is time to end.
  bool await_step(const File& signals) {
    for (std::int64_t left; (left = watcher_.next_step() - kernel_.steady_ns()) > 0;) {
      std::array<pollfd, 2> waits = {
          {{signals.descriptor(), POLLIN, 0}, {screen_ ? STDIN_FILENO : -1, POLLIN, 0}}};
      if (poll(waits.data(), waits.size(), static_cast<int>(left / kNsPerMs + 1)) <= 0) continue;
      if ((waits[1].revents & (POLLHUP | POLLERR)) != 0) return false;
      while (const int signal = next_signal(signals)) {
        if (signal != SIGWINCH) return false;
        if (screen_) screen_->resize();
      }
      for (Screen::Wish wish; screen_ && (wish = screen_->take_keys()) != Screen::Wish::kNone;) {
        if (wish == Screen::Wish::kQuit) return false;
        if (const BoardRow* row = screen_->chosen()) save(*row, wish == Screen::Wish::kSave);
      }
      draw();
    }
    return true;
  }

  void save(const BoardRow& row, bool its_stall) {
    const std::string folder = fmt::format("tsync-{}-{}", compact_wall_clock(kernel_.wall_ns()), row.vm.name);
    const std::string advice = fmt::format("saved; next: tsync-host why {} --guest {}", folder, row.vm.name);
    try {
      if (its_stall && row.told && fs::exists(row.told->folder)) {
        copy_recording(row.told->folder, Folder::create(folder, false));
        return log::info(advice);
      }
      if (session_ && !session_->status().over()) return log::info("a recording is under way");
      log::info(
          fmt::format("{}recording {} for 5 s", its_stall ? "no stall of it is kept, so " : "", row.vm.name));
      session_.emplace(
          SessionConfig{.output = folder,
                        .guests = {{.address = row.vm.name, .pid = row.vm.pid}},
                        .no_agent = options_.watch.no_agent,
                        .timeout_ns = 3 * kNsPerSecond,
                        .duration_ns = 5 * kNsPerSecond,
                        .port = options_.watch.port},
          [advice](const SessionStatus& status) {
            if (status.over())
              status.state == SessionStatus::State::kEnded ? log::info(advice) : log::warn(status.message);
          },
          kernel_);
    } catch (const std::exception& error) {
      log::warn(error.what());
    }
  }

  Kernel& kernel_;
  const TopOptions& options_;
  Watcher watcher_;
  Board board_;
  std::optional<Session> session_;
  std::optional<Screen> screen_;
};

}  // namespace

void run_top(Kernel& kernel, TopOptions options) {
  if (options.interval_ns < 100 * kNsPerMs || options.interval_ns > 3600 * kNsPerSecond)
    fail<UsageError>("-d must be from 100ms to an hour");
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP, SIGWINCH});
  prepare_to_watch();
  const TemporaryFolder evidence;
  WatchSettings& watch = options.watch;
  watch.folder = evidence.path;
  watch.limits = {256 << 20, 120 * kNsPerSecond};
  watch.saves_per_hour = 0;
  watch.second_ns = options.interval_ns / ((options.interval_ns + kNsPerSecond - 1) / kNsPerSecond);
  watch.calm_ns = 1200 * kNsPerMs;
  watch.longest_round_ns = 1500 * kNsPerMs;
  watch.look_again_ns = 15 * kNsPerSecond;
  watch.looks_closely_at_waits = false;
  try {
    kernel.require_access();
  } catch (const Error& error) {
    watch.traces = false;
    log::warn(fmt::format("no causes are shown, and only root sees other users' VMs: {}", error.what()));
  }
  try {
    Top(kernel, options).run(signals);
  } catch (const ClosedPipe&) {
    log::debug("the reader has gone");
  }
}

}  // namespace tsync
