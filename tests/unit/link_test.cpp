#include <gtest/gtest.h>
#include <sys/socket.h>

#include <array>

#include "common/base/units.h"
#include "proto/link/event_loop.h"

namespace tsync {
namespace {

// Sends fail with EMSGSIZE while a packet is larger than the socket's buffer. That stands in for a paused VM.
class FailingSends : public testing::Test {
 protected:
  FailingSends() {
    std::array<int, 2> ends{};
    EXPECT_EQ(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()), 0);
    File ours(ends[0], "ours");
    twin_ = ours.duplicate();
    set_buffer(1);
    sender_ = loop_.adopt(std::move(ours), {[](const wire::Message&) {}, end_with("the sender closed")});
    receiver_ = loop_.adopt(File(ends[1], "theirs"), {collect(), end_with("the receiver closed")});
    sender_->send(wire::Refusal{large_});
    sender_->send(wire::Refusal{"last"});
  }

  void set_buffer(int size) const {
    EXPECT_EQ(setsockopt(twin_.descriptor(), SOL_SOCKET, SO_SNDBUF, &size, sizeof size), 0);
  }

  // Runs `change` once some sends have failed, and returns what the links saw.
  std::vector<std::string> seen_after(std::function<void()> change) {
    const auto later = loop_.after(100 * kNsPerMs, std::move(change));
    const auto give_up = loop_.after(20 * kNsPerSecond, [this] { loop_.stop(); });
    loop_.run();
    return seen_;
  }

  void close_receiver() { receiver_.reset(); }
  const std::string& large() const { return large_; }

 private:
  std::function<void(const std::string&)> end_with(const char* note) {
    return [this, note](const std::string&) {
      seen_.emplace_back(note);
      loop_.stop();
    };
  }

  std::function<void(wire::Message)> collect() {
    return [this](const wire::Message& message) {
      seen_.push_back(std::get<wire::Refusal>(message).reason);
      if (seen_.back() == "last") loop_.stop();
    };
  }

  const std::string large_ = std::string(32 << 10, 'x');
  EventLoop loop_;
  File twin_;
  std::unique_ptr<Link> sender_;
  std::unique_ptr<Link> receiver_;
  std::vector<std::string> seen_;
};

TEST_F(FailingSends, AreDeliveredInOrderOnceTheyCanBe) {
  const auto seen = seen_after([this] { set_buffer(64 << 10); });
  EXPECT_TRUE(seen == (std::vector<std::string>{large(), "last"})) << seen.size() << " were seen";
}

TEST_F(FailingSends, DoNotHideThatThePeerHasClosed) {
  EXPECT_EQ(seen_after([this] { close_receiver(); }), std::vector<std::string>{"the sender closed"});
}

}  // namespace
}  // namespace tsync
