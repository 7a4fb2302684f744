#include "guest/app/systemd.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <cstddef>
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

void report_ready() {
  std::string path = variable("NOTIFY_SOCKET");
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.empty() || path.size() > sizeof address.sun_path) return;
  if (path[0] == '@') path[0] = '\0';
  path.copy(address.sun_path, path.size());

  constexpr std::string_view kReady = "READY=1";
  const File channel(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "systemd");
  if (sendto(channel.descriptor(), kReady.data(), kReady.size(), 0, reinterpret_cast<const sockaddr*>(&address),
             offsetof(sockaddr_un, sun_path) + path.size()) < 0) {
    fail("cannot tell systemd that the agent is ready: {}", errno_text());
  }
}

bool logs_to_journal() {
  struct stat stream {};
  return fstat(STDERR_FILENO, &stream) == 0 &&
         variable("JOURNAL_STREAM") == fmt::format("{}:{}", stream.st_dev, stream.st_ino);
}

}  // namespace tsync::systemd
