#include "common/ftrace/instance.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

// libtracefs 1.6 passes an int for an enum in a call to this, which C++ refuses. We use no histograms.
#define tracefs_hist_command(...) tsync_no_histograms()
extern "C" {
#include <tracefs.h>
}

#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::string_view kPrefix = "tsync-";  // then the pid, a dash and a serial number

}  // namespace

std::string require_tracefs() {
  static const std::string path = [] {
    const char* found = nullptr;
    if (tracefs_tracing_dir_is_mounted(false, &found) != 1) {
      fail("tracefs is not mounted; run: mount -t tracefs nodev /sys/kernel/tracing");
    }
    tracefs_set_loglevel(TEP_LOG_NONE);
    return std::string(tracefs_tracing_dir());
  }();
  if (faccessat(AT_FDCWD, (path + "/instances").c_str(), W_OK, AT_EACCESS) != 0) {
    fail("no permission to trace ({}/instances: {}); run it as root, with sudo", path, errno_text());
  }
  return path;
}

std::vector<std::string> available_clocks() {
  const std::string list = read_file(require_tracefs() + "/trace_clock").value_or("");
  const auto names = split(list, " []\n");
  return {names.begin(), names.end()};
}

int remove_stale_instances() {
  const std::string folder = require_tracefs() + "/instances/";
  int removed = 0;
  for (const std::string& name : list_folder(folder)) {
    const auto parts = split(name, "-");
    if (!name.starts_with(kPrefix) || parts.size() != 3) continue;
    const auto pid = parse_integer<pid_t>(parts[1]);
    if (pid && kill(*pid, 0) != 0 && errno == ESRCH && rmdir((folder + name).c_str()) == 0) ++removed;
  }
  return removed;
}

void Instance::Remove::operator()(tracefs_instance* instance) const noexcept {
  if (tracefs_instance_is_new(instance) && tracefs_instance_destroy(instance) < 0) {
    log::warn(fmt::format("cannot remove the tracing instance {}: {}", tracefs_instance_get_name(instance),
                          errno_text()));
  }
  tracefs_instance_free(instance);
}

Instance::Instance(const std::string& clock) {
  static std::atomic<unsigned> serial;
  require_tracefs();
  do {  // libtracefs adopts an instance that exists
    handle_.reset(tracefs_instance_create(fmt::format("{}{}-{}", kPrefix, getpid(), serial++).c_str()));
    if (!handle_) fail("cannot create a tracing instance: {}", errno_text());
  } while (!tracefs_instance_is_new(handle_.get()));
  switch_ = open("tracing_on", O_WRONLY);
  set_tracing(false);
  write("trace_clock", clock);
  layout_ = PageLayout::describe(read("events/header_page"), std::endian::native == std::endian::big);
}

bool Instance::has(const std::string& file) const { return tracefs_file_exists(handle_.get(), file.c_str()); }

std::string Instance::read(const std::string& file) const {
  const std::unique_ptr<char, decltype(&free)> text(
      tracefs_instance_file_read(handle_.get(), file.c_str(), nullptr), free);
  return text ? text.get() : "";
}

bool Instance::try_write(const std::string& file, const std::string& text) const {
  return tracefs_instance_file_write(handle_.get(), file.c_str(), text.c_str()) >= 0;
}

void Instance::write(const std::string& file, const std::string& text) const {
  if (!try_write(file, text)) fail("the kernel refuses '{}' for {}: {}", text, file, errno_text());
}

File Instance::open(const std::string& file, int flags) const {
  const std::unique_ptr<char, decltype(&tracefs_put_tracing_file)> path(
      tracefs_instance_get_file(handle_.get(), file.c_str()), tracefs_put_tracing_file);
  return File::open(path.get(), flags);
}

void Instance::set_tracing(bool on) const { switch_.write(on ? "1" : "0"); }

}  // namespace tsync
