#include "proto/link/vsock.h"

#include <sys/socket.h>
#include <sys/time.h>
// The kernel's header needs the two above.
#include <linux/vm_sockets.h>

#include "common/base/error.h"
#include "common/base/units.h"

namespace tsync::vsock {
namespace {

File open_socket(std::string_view fix) {
  File socket(::socket(AF_VSOCK, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), "vsock");
  if (!socket) fail("this kernel offers no vsock ({}); {}", errno_text(), fix);
  return socket;
}

int with_address(int (*call)(int, const sockaddr*, socklen_t), const File& socket, std::uint32_t cid,
                 std::uint32_t port) {
  sockaddr_vm address{};
  address.svm_family = AF_VSOCK;
  address.svm_cid = cid;
  address.svm_port = port;
  return call(socket.descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address);
}

[[noreturn]] void explain(int error, std::uint32_t cid, std::uint32_t port) {
  if (error == ECONNRESET) {
    fail("no agent listens on vsock port {}; in the guest, run: systemctl start tsync-guest", port);
  }
  if (error == ENODEV) {
    fail("no VM here has a vsock device with CID {0}; start it with -device vhost-vsock-pci,guest-cid={0}",
         cid);
  }
  if (error == ETIMEDOUT || error == EHOSTUNREACH) {
    fail("CID {} does not answer; resume the VM if it is paused, or load vmw_vsock_virtio_transport in it",
         cid);
  }
  errno = error;
  fail("cannot connect to CID {} port {}: {}", cid, port, errno_text());
}

}  // namespace

File listen(std::uint32_t port) {
  constexpr int kBacklog = 16;
  File socket = open_socket("give the VM a vsock device and run: modprobe vmw_vsock_virtio_transport");
  if (with_address(::bind, socket, VMADDR_CID_ANY, port) != 0 || ::listen(socket.descriptor(), kBacklog) != 0) {
    const char* fix =
        errno == EADDRINUSE ? "is tsync-guest running already?" : "run it as root, in a VM with a vsock device";
    fail("cannot listen on vsock port {}: {}; {}", port, errno_text(), fix);
  }
  return socket;
}

std::optional<Peer> accept(const File& listener) {
  sockaddr_vm address{};
  socklen_t size = sizeof address;
  File socket(accept4(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), &size,
                      SOCK_CLOEXEC | SOCK_NONBLOCK),
              "vsock");
  if (!socket) return std::nullopt;
  sockaddr_vm own{};
  size = sizeof own;
  getsockname(socket.descriptor(), reinterpret_cast<sockaddr*>(&own), &size);
  return Peer{std::move(socket), address.svm_family == AF_VSOCK ? address.svm_cid : 0, own.svm_cid};
}

File begin_connect(std::uint32_t cid, std::uint32_t port, std::int64_t timeout_ns) {
  File socket = open_socket("run: modprobe vhost_vsock");
  const timeval timeout{timeout_ns / kNsPerSecond, timeout_ns % kNsPerSecond / kNsPerUs};
  setsockopt(socket.descriptor(), AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &timeout, sizeof timeout);

  if (with_address(::connect, socket, cid, port) != 0 && errno != EINPROGRESS) explain(errno, cid, port);
  return socket;
}

void finish_connect(const File& socket, std::uint32_t cid, std::uint32_t port) {
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket.descriptor(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) explain(error, cid, port);
}

}  // namespace tsync::vsock
