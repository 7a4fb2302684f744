#include "guest/app/systemd.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>

#include "common/base/error.h"

namespace tsync::systemd {
namespace {

std::string variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace

File inherited_listener() {
  constexpr int kFirstDescriptor = 3;
  if (variable("LISTEN_PID") != std::to_string(getpid()) || variable("LISTEN_FDS").empty()) return {};
  fcntl(kFirstDescriptor, F_SETFL, O_NONBLOCK);
  return {kFirstDescriptor, "systemd's socket"};
}

std::string credential(const std::string& name) {
  const std::string folder = variable("CREDENTIALS_DIRECTORY");
  return folder.empty() ? "" : read_file(folder + "/" + name).value_or("");
}

bool logs_to_journal() {
  struct stat stream {};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         variable("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

}  // namespace tsync::systemd
