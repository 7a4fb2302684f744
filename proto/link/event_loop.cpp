#include "proto/link/event_loop.h"

#include <sys/socket.h>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/generic/stream_protocol.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <condition_variable>
#include <deque>
#include <mutex>

#include "common/base/error.h"
#include "proto/wire/handshake.h"

namespace tsync {
namespace {

namespace asio = boost::asio;
using boost::system::error_code;

// A kernel that is not preemptible copies each piece in one go, while a real-time vCPU waits. And Linux
// scatters one of over 32 KiB, which vhost-device-vsock then drops.
constexpr std::size_t kLargestPiece = 16 << 10;
constexpr std::size_t kWorkerBacklog = 1 << 20;
constexpr std::size_t kMaxBacklog = 64 << 20;  // a peer that reads nothing must not fill our memory
constexpr std::chrono::milliseconds kRetryDelay{20};

// Outlives its Link for as long as Asio holds a handler.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(asio::io_context& io, File socket, Link::Handlers handlers)
      : io_(io),
        socket_(io, asio::generic::stream_protocol(AF_VSOCK, 0), socket.release()),
        retry_(io),
        handlers_(std::move(handlers)) {}

  void read() {
    socket_.async_read_some(
        asio::buffer(input_), [self = shared_from_this()](error_code error, std::size_t size) {
          if (error)
            return self->fail(error == asio::error::eof ? "the connection was closed" : error.message());
          self->deliver({self->input_.data(), size});
        });
  }

  void send(std::string bytes) {
    const std::size_t backlog = account(bytes.size());
    if (backlog > kMaxBacklog) {
      asio::post(io_, [self = shared_from_this()] { self->fail("the other side reads nothing"); });
    }
    enqueue(std::move(bytes));
  }

  void send_from_worker(std::string bytes) {
    std::unique_lock lock(mutex_);
    room_.wait(lock, [this] { return released_ || backlog_ < kWorkerBacklog; });
    if (released_) return;
    backlog_ += bytes.size();
    asio::post(io_, [self = shared_from_this(), bytes = std::move(bytes)]() mutable {
      self->enqueue(std::move(bytes));
    });
  }

  void release_workers() {
    const std::lock_guard lock(mutex_);
    released_ = true;
    room_.notify_all();
  }

  void seal_with(std::shared_ptr<wire::Cipher> cipher) {
    decoder_.unseal_with(cipher);
    cipher_ = std::move(cipher);
  }

  std::function<void()> pause() {
    paused_ = true;
    return [&io = io_, weak = weak_from_this()] {
      asio::post(io, [weak] {
        if (const auto self = weak.lock(); self && std::exchange(self->paused_, false)) self->deliver({});
      });
    };
  }

  bool paused() const { return paused_; }

  void close() {
    closed_ = true;
    release_workers();
    error_code ignored;
    socket_.close(ignored);
  }

 private:
  std::size_t account(std::size_t change) {
    const std::lock_guard lock(mutex_);
    backlog_ += change;
    if (backlog_ < kWorkerBacklog) room_.notify_all();
    return backlog_;
  }

  void deliver(std::string_view bytes) {
    decoder_.feed(bytes);
    while (!closed_ && !paused_) {
      std::optional<wire::Message> message;
      try {
        message = decoder_.next();
      } catch (const Error& error) {
        return fail(fmt::format("it does not speak tsync's protocol: {}", error.what()));
      }
      if (!message) return read();
      handlers_.message(std::move(*message));
    }
  }

  void enqueue(std::string bytes) {
    if (closed_) return;
    if (cipher_) {
      const std::size_t plain_size = bytes.size();
      bytes = cipher_->seal(bytes);
      account(bytes.size() - plain_size);
    }
    output_.push_back(std::move(bytes));
    if (output_.size() == 1) write();
  }

  void write() {
    const auto rest = asio::buffer(asio::buffer(output_.front()) + written_, kLargestPiece);
    socket_.async_write_some(rest, [self = shared_from_this()](error_code error, std::size_t size) {
      if (error) return self->write_later();
      self->account(-size);
      self->written_ += size;
      if (self->written_ == self->output_.front().size()) {
        self->output_.pop_front();
        self->written_ = 0;
      }
      if (!self->output_.empty() && !self->closed_) self->write();
    });
  }

  // Linux 7.2 fails a send to a paused VM with EHOSTUNREACH, and the connection lives on. If it is dead, the
  // read says so, after it has delivered what the peer sent last.
  void write_later() {
    if (closed_) return;
    retry_.expires_after(kRetryDelay);
    retry_.async_wait([self = shared_from_this()](error_code) {
      // After a failed write Asio waits for the socket's state to change; this makes it look now.
      self->socket_.async_wait(asio::socket_base::wait_write, [self](error_code) { self->write(); });
    });
  }

  void fail(const std::string& reason) {
    if (closed_) return;
    close();
    handlers_.closed(reason);
  }

  asio::io_context& io_;
  asio::generic::stream_protocol::socket socket_;
  asio::steady_timer retry_;
  Link::Handlers handlers_;
  std::array<char, kLargestPiece> input_;
  wire::Decoder decoder_;
  std::deque<std::string> output_;
  std::size_t written_ = 0;
  bool closed_ = false;
  bool paused_ = false;
  std::shared_ptr<wire::Cipher> cipher_;

  std::mutex mutex_;
  std::condition_variable room_;
  std::size_t backlog_ = 0;
  bool released_ = false;
};

class SocketLink : public Link {
 public:
  explicit SocketLink(std::shared_ptr<Connection> connection) : connection_(std::move(connection)) {
    connection_->read();
  }
  ~SocketLink() override { connection_->close(); }

  void send(const wire::Message& message) override { connection_->send(wire::encode(message)); }
  void send_from_worker(const wire::Message& message) override {
    connection_->send_from_worker(wire::encode(message));
  }
  void send_pages_from_worker(std::uint32_t cpu, std::string_view pages) override {
    std::string frame = pages_frame_head(cpu, pages.size());
    frame += pages;
    connection_->send_from_worker(std::move(frame));
  }
  void release_workers() override { connection_->release_workers(); }
  void seal_with(std::shared_ptr<wire::Cipher> cipher) override { connection_->seal_with(std::move(cipher)); }
  std::function<void()> pause() override { return connection_->pause(); }
  bool paused() const override { return connection_->paused(); }

 private:
  std::shared_ptr<Connection> connection_;
};

// A handler may be queued already when its waiter is destroyed, so it checks.
auto while_alive(std::weak_ptr<void> waiter, std::function<void()> job) {
  return [waiter = std::move(waiter), job = std::move(job)](error_code error) {
    if (!error && !waiter.expired()) job();
  };
}

}  // namespace

struct EventLoop::Context {
  asio::io_context io{1};
  asio::executor_work_guard<asio::io_context::executor_type> keep_running{io.get_executor()};
};

EventLoop::EventLoop() : context_(std::make_unique<Context>()) {}
EventLoop::~EventLoop() = default;

void EventLoop::run() { context_->io.run(); }
void EventLoop::stop() { context_->io.stop(); }
void EventLoop::post(std::function<void()> job) { asio::post(context_->io, std::move(job)); }

EventLoop::Registration EventLoop::after(std::int64_t delay_ns, std::function<void()> job) {
  auto timer = std::make_shared<asio::steady_timer>(context_->io, std::chrono::nanoseconds(delay_ns));
  timer->async_wait(while_alive(timer, std::move(job)));
  return timer;
}

EventLoop::Registration EventLoop::when_ready(const File& file, bool to_write, std::function<void()> job) {
  using Descriptor = asio::posix::stream_descriptor;
  // Released, not closed: epoll would go on watching a descriptor whose twin is still open.
  const std::shared_ptr<Descriptor> watch(new Descriptor(context_->io, file.duplicate().release()),
                                          [](Descriptor* done) {
                                            ::close(done->release());
                                            delete done;
                                          });
  watch->async_wait(to_write ? Descriptor::wait_write : Descriptor::wait_read,
                    while_alive(watch, std::move(job)));
  return watch;
}

std::unique_ptr<Link> EventLoop::adopt(File socket, Link::Handlers handlers) {
  return std::make_unique<SocketLink>(
      std::make_shared<Connection>(context_->io, std::move(socket), std::move(handlers)));
}

}  // namespace tsync
