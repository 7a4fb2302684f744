// For the lab. On the host it prints, a line a session, the nanoseconds from StartTracing to tracing and
// those of a bare round trip to `tsync-start-latency echo` in the guest. Both start from an idle guest.
#include <poll.h>
#include <tsync/session.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <thread>

#include "common/base/error.h"
#include "common/base/units.h"
#include "proto/link/vsock.h"

namespace tsync {
namespace {

constexpr std::uint32_t kGuestCid = 3;
constexpr std::uint32_t kEchoPort = 900;

void await(const File& socket, short event) {
  pollfd wait{socket.descriptor(), event, 0};
  poll(&wait, 1, -1);
}

bool receive(const File& socket) {
  await(socket, POLLIN);
  char byte = 0;
  return read(socket.descriptor(), &byte, 1) == 1;
}

void echo() {
  const File listener = vsock::listen(kEchoPort);
  await(listener, POLLIN);
  for (const auto peer = vsock::accept(listener); receive(peer.value().socket);) peer->socket.write("x");
}

void rest() { std::this_thread::sleep_for(std::chrono::milliseconds(330)); }

void rest_until(api::Handle session, api::State state) {
  while (api::PollState(session).state < state) rest();
  if (api::PollState(session).state != state) throw Error(api::PollState(session).message);
}

void measure() {
  const File socket = vsock::begin_connect(kGuestCid, kEchoPort, 10 * kNsPerSecond);
  await(socket, POLLOUT);
  vsock::finish_connect(socket, kGuestCid, kEchoPort);
  static std::atomic<std::int64_t> tracing_at;
  const api::Callback note = [](api::Handle, const api::Status& status, void*) {
    if (status.state == api::State::kTracing) tracing_at = steady_ns();
  };

  for (int round = 0; round < 11; ++round) {
    const api::Handle session = api::Create(R"({"guests": "vm1", "deferred_start": true})", note).handle;
    rest_until(session, api::State::kConfigured);
    rest();
    const std::int64_t sent = steady_ns();
    socket.write("x");
    receive(socket);
    const std::int64_t round_trip = steady_ns() - sent;

    rest();
    const std::int64_t asked = steady_ns();
    api::StartTracing(session);
    rest_until(session, api::State::kTracing);
    api::Stop(session);
    rest_until(session, api::State::kEnded);
    api::Destroy(session);
    std::printf("%ld %ld\n", tracing_at - asked, round_trip);
  }
}

}  // namespace
}  // namespace tsync

int main(int argc, char**) { argc > 1 ? tsync::echo() : tsync::measure(); }
