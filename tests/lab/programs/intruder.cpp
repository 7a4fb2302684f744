// tsync-intruder MODE CID [OTHER_CID]: tries to get in at a lab guest's agent, and prints what it answers.
//   stranger  with a key of its own making, from a privileged port
//   replay    with a proof that the real key made for an earlier connection
//   relay     with a proof of this very challenge, but made for OTHER_CID
//   honest    as tsync-host does, after opening 100 connections that say nothing
// "old PATH" plays a 0.1.0 agent behind a VMM's socket instead.

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

// The kernel's header needs those above.
#include <linux/vm_sockets.h>

#include <cstdio>
#include <deque>

#include "common/base/error.h"
#include "common/base/file.h"
#include "host/session/host_key.h"
#include "proto/wire/handshake.h"

namespace tsync {
namespace {

class Caller {
 public:
  explicit Caller(std::uint32_t cid, std::uint32_t source = VMADDR_PORT_ANY)
      : socket_(socket(AF_VSOCK, SOCK_STREAM, 0), "vsock") {
    const sockaddr_vm own{.svm_family = AF_VSOCK, .svm_port = source, .svm_cid = VMADDR_CID_ANY};
    const sockaddr_vm agent{.svm_family = AF_VSOCK, .svm_port = wire::kAgentPort, .svm_cid = cid};
    const timeval patience{30, 0};
    setsockopt(socket_.descriptor(), AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &patience, sizeof patience);
    if (bind(socket_.descriptor(), reinterpret_cast<const sockaddr*>(&own), sizeof own) != 0 ||
        connect(socket_.descriptor(), reinterpret_cast<const sockaddr*>(&agent), sizeof agent) != 0)
      fail("cannot connect: {}", errno_text());
  }

  wire::Challenge challenge() { return std::get<wire::Challenge>(ask(wire::Hello{})); }

  void offer(const wire::Proof& proof) {
    const wire::Message answer = ask(proof);
    const auto* refusal = std::get_if<wire::Refusal>(&answer);
    std::puts(refusal != nullptr ? refusal->reason.c_str() : "admitted");
  }

 private:
  wire::Message ask(const wire::Message& message) {
    socket_.write(wire::encode(message));
    for (char byte = 0; read(socket_.descriptor(), &byte, 1) == 1;) {
      decoder_.feed({&byte, 1});
      if (auto answer = decoder_.next()) return *answer;
    }
    fail("the agent hung up");
  }

  File socket_;
  wire::Decoder decoder_;
};

void play_old_agent(const std::string& path) {
  const File listener(socket(AF_UNIX, SOCK_STREAM, 0), path);
  sockaddr_un address{.sun_family = AF_UNIX};
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  if (bind(listener.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    fail("cannot bind");
  listen(listener.descriptor(), 1);
  const File host(accept(listener.descriptor(), nullptr, nullptr), path);
  for (char byte = 0; byte != '\n' && read(host.descriptor(), &byte, 1) == 1;) {
  }
  host.write(std::string("OK 1073741824\n\x04\0\0\0\x02\0\x0a\x02no", 24));
  pollfd end{host.descriptor(), POLLRDHUP, 0};
  poll(&end, 1, 30'000);
}

void intrude(const std::vector<std::string>& words) {
  const std::string& mode = words.at(0);
  if (mode == "old") return play_old_agent(words.at(1));
  const auto cid = static_cast<std::uint32_t>(std::stoul(words.at(1)));
  std::deque<Caller> silent;
  for (int i = 0; mode == "honest" && i < 100; ++i) {
    silent.emplace_back(cid);
    usleep(30'000);
  }
  Caller caller(cid, mode == "stranger" ? 1000 : VMADDR_PORT_ANY);
  const wire::HostKey key = mode == "stranger" ? wire::HostKey(wire::HostKey::new_seed()) : load_host_key();
  const auto named = mode == "relay" ? static_cast<std::uint32_t>(std::stoul(words.at(2))) : cid;
  const wire::Proof proof = wire::prove(key, caller.challenge(), named).proof;
  caller.offer(proof);
  if (mode != "replay") return;
  Caller again(cid);
  again.challenge();
  again.offer(proof);
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) { tsync::intrude({argv + 1, argv + argc}); }
