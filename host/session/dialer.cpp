#include "host/session/dialer.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "common/base/units.h"
#include "proto/link/vsock.h"

namespace tsync {

Dialer::Dialer(EventLoop& loop, GuestAddress guest, std::uint32_t port, std::int64_t timeout_ns,
               std::function<void(File, const std::string&)> done)
    : loop_(loop), guest_(std::move(guest)), port_(port), done_(std::move(done)) {
  waiting_ = loop_.after(0, [this, timeout_ns] {
    attempt([&] { guest_.socket_path.empty() ? begin_vsock(timeout_ns) : begin_unix(); });
  });
  // A little after the kernel's own deadline, whose error says more.
  deadline_ = loop_.after(timeout_ns + 100 * kNsPerMs,
                          [this] { finish("it does not answer; resume the VM if it is paused"); });
}

void Dialer::attempt(const std::function<void()>& step) {
  try {
    step();
  } catch (const Error& error) {
    finish(error.what());
  }
}

void Dialer::finish(const std::string& problem) {
  waiting_.reset();
  deadline_.reset();
  done_(problem.empty() ? std::move(socket_) : File(), problem);
}

void Dialer::begin_vsock(std::int64_t timeout_ns) {
  socket_ = vsock::begin_connect(guest_.cid, port_, timeout_ns);
  waiting_ = loop_.when_ready(socket_, true, [this] {
    attempt([this] {
      vsock::finish_connect(socket_, guest_.cid, port_);
      finish({});
    });
  });
}

void Dialer::begin_unix() {
  const std::string& path = guest_.socket_path;
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.size() >= sizeof address.sun_path)
    fail("the socket's path is longer than {} bytes", sizeof address.sun_path - 1);
  path.copy(address.sun_path, path.size());
  socket_ = File(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), path);
  const std::string request = fmt::format("CONNECT {}\n", port_);
  if (connect(socket_.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 ||
      send(socket_.descriptor(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    fail("cannot connect to {}: {}; give the path of a running VMM's vsock socket", path, errno_text());
  }
  ucred peer{};
  socklen_t size = sizeof peer;
  if (getsockopt(socket_.descriptor(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) peer_pid_ = peer.pid;
  read_greeting();
}

// "OK PORT\n", a byte at a time, since what follows is the agent's.
void Dialer::read_greeting() {
  constexpr std::size_t kLongest = 32;
  while (!greeting_.ends_with('\n') && greeting_.size() < kLongest) {
    char next = 0;
    const ssize_t count = recv(socket_.descriptor(), &next, 1, 0);
    if (count < 0 && errno == EAGAIN) {
      waiting_ = loop_.when_ready(socket_, false, [this] { attempt([this] { read_greeting(); }); });
      return;
    }
    if (count <= 0)
      fail("no agent listens on vsock port {}; in the guest, run: systemctl start tsync-guest", port_);
    greeting_ += next;
  }
  if (!greeting_.starts_with("OK ") || !greeting_.ends_with('\n'))
    fail("{} is not a VMM's vsock socket", guest_.socket_path);
  finish({});
}

}  // namespace tsync
