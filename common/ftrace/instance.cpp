#include "common/ftrace/instance.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <thread>

// libtracefs 1.6 passes an int for an enum in a call to this, which C++ refuses. We use no histograms.
#define tracefs_hist_command(...) tsync_no_histograms()
extern "C" {
#include <tracefs.h>
}

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/ftrace/kprobes.h"
#include "common/ftrace/top_buffer.h"

namespace tsync {
namespace {

constexpr std::string_view kPrefix = "tsync-";  // then the pid, a dash, and a serial number or kReceipt
constexpr std::string_view kReceipt = "top";
constexpr const char* kCopyMarkers = "options/copy_trace_marker";

std::string instances_folder() { return require_tracefs() + "/instances/"; }

bool remove_instance(const std::string& name) {
  const std::string folder = instances_folder() + name;
  return name.ends_with(kReceipt) ? top_buffer::give_back(folder) : rmdir(folder.c_str()) == 0;
}

void require_tracing_allowed() {
  const auto filesystems = read_file("/proc/filesystems");
  if (filesystems && filesystems->find("\ttracefs\n") == std::string::npos)
    fail(
        "this kernel has no ftrace, like the stock ones of Firecracker and Cloud Hypervisor; boot a "
        "distribution's "
        "kernel, or build this one with CONFIG_FTRACE=y and CONFIG_ENABLE_DEFAULT_TRACERS=y");
  if (read_file("/sys/kernel/security/lockdown").value_or("").find("[confidentiality]") != std::string::npos)
    fail(
        "kernel lockdown forbids tracing, even to root; reboot with lockdown=integrity, which allows all that "
        "tsync does");
}

}  // namespace

std::string require_tracefs() {
  // Never destroyed: a session may still be ending while the program exits.
  static const std::string& path = *new std::string([] {
    const char* found = nullptr;
    if (tracefs_tracing_dir_is_mounted(false, &found) != 1) {
      require_tracing_allowed();
      fail("tracefs is not mounted; run: mount -t tracefs nodev /sys/kernel/tracing");
    }
    tracefs_set_loglevel(TEP_LOG_NONE);
    return std::string(tracefs_tracing_dir());
  }());
  // Not access(), which older kernels answer without regard to capabilities.
  if (!File(::open((path + "/tracing_on").c_str(), O_WRONLY | O_CLOEXEC), "")) {
    const std::string reason = errno_text();
    require_tracing_allowed();
    fail("no permission to trace ({}: {}); run it as root, with sudo", path, reason);
  }
  return path;
}

std::vector<std::string> available_clocks() {
  const std::string list = read_file(require_tracefs() + "/trace_clock").value_or("");
  const auto names = split(list, " []\n");
  return {names.begin(), names.end()};
}

int remove_stale_instances() {
  int removed = 0;
  for (const std::string& name : list_folder(instances_folder())) {
    const auto parts = split(name, "-");
    if (!name.starts_with(kPrefix) || parts.size() != 3) continue;
    const auto pid = parse_integer<pid_t>(parts[1]);
    if (pid && kill(*pid, 0) != 0 && errno == ESRCH && remove_instance(name)) ++removed;
  }
  remove_stale_kprobes();
  return removed;
}

void Instance::Remove::operator()(tracefs_instance* instance) const noexcept {
  const std::string name = tracefs_instance_get_name(instance);
  const bool ours = tracefs_instance_is_new(instance);
  tracefs_instance_free(instance);
  // A child that another thread has just forked holds our descriptors for a moment.
  constexpr int kAttempts = 50;
  for (int attempt = 1; ours && !remove_instance(name); ++attempt) {
    if (errno != EBUSY || attempt == kAttempts)
      return log::warn(fmt::format("cannot remove the tracing instance {}: {}", name, errno_text()));
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool Instance::create(std::string_view suffix) {
  handle_.reset(tracefs_instance_create(fmt::format("{}{}-{}", kPrefix, getpid(), suffix).c_str()));
  if (!handle_) fail("cannot create a tracing instance: {}", errno_text());
  return tracefs_instance_is_new(handle_.get());  // libtracefs adopts one that exists
}

void Instance::borrow_top() {
  const auto refuse = [] {
    fail("--markers needs the top trace buffer, and another tsync session has it; end that one");
  };
  for (const std::string& name : list_folder(instances_folder())) {
    if (name.starts_with(kPrefix) && name.ends_with(kReceipt)) refuse();
  }
  top_buffer::require_idle();
  if (!create(kReceipt)) refuse();
  receipt_.emplace(instances_folder() + tracefs_instance_get_name(handle_.get()));
}

Instance::Instance(const std::string& clock, Markers markers) {
  static std::atomic<unsigned> serial;
  const bool copied = access((require_tracefs() + "/" + kCopyMarkers).c_str(), F_OK) == 0;
  const bool borrowed = markers == Markers::kEvenFromTop && !copied;
  if (borrowed) borrow_top();
  while (!borrowed && !create(std::to_string(serial++))) {
  }
  target_ = handle_.get();
  keeper_ = open("tracing_on", O_RDONLY);
  if (borrowed) target_ = nullptr;

  switch_ = open("tracing_on", O_WRONLY);
  set_tracing(false);
  if (receipt_) receipt_->keep_markers();
  write("trace_clock", clock);
  if (copied) write(kCopyMarkers, markers == Markers::kNone ? "0" : "1");
  layout_ = PageLayout::describe(read("events/header_page"), std::endian::native == std::endian::big);
}

std::string Instance::read(const std::string& file) const {
  const std::unique_ptr<char, decltype(&free)> text(tracefs_instance_file_read(target_, file.c_str(), nullptr),
                                                    free);
  return text ? text.get() : "";
}

bool Instance::try_write(const std::string& file, const std::string& text) const {
  const auto change = [&] { return tracefs_instance_file_write(target_, file.c_str(), text.c_str()) >= 0; };
  return receipt_ ? receipt_->note_change(file, change) : change();
}

void Instance::append(const std::string& file, const std::string& text) const {
  const auto change = [&] {
    open(file, O_WRONLY | O_APPEND).write(text);
    return true;
  };
  receipt_ ? receipt_->note_change(file, change) : change();
}

void Instance::write(const std::string& file, const std::string& text) const {
  if (!try_write(file, text)) fail("the kernel refuses '{}' for {}: {}", text, file, errno_text());
}

File Instance::open(const std::string& file, int flags) const {
  const std::unique_ptr<char, decltype(&tracefs_put_tracing_file)> path(
      tracefs_instance_get_file(target_, file.c_str()), tracefs_put_tracing_file);
  return File::open(path.get(), flags);
}

void Instance::set_tracing(bool on) const { switch_.write(on ? "1" : "0"); }

std::optional<std::uint16_t> Instance::id_of(const std::string& event) const {
  return parse_integer<std::uint16_t>(trim(read("events/" + event + "/id")));
}

std::uint32_t Instance::offset_of(const std::string& event, const std::string& field) const {
  return field_attribute(read("events/" + event + "/format"), " " + field + ";", "offset:");
}

}  // namespace tsync
