#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/base/file.h"
#include "proto/wire/messages.h"

// Boost.Asio, behind an interface that keeps it out of every other file.
namespace tsync {

// A connection that carries messages. Destroying it closes the socket and ends its callbacks.
class Link {
 public:
  struct Handlers {
    std::function<void(wire::Message)> message;
    std::function<void(const std::string& reason)> closed;  // at most once
  };

  virtual ~Link() = default;
  virtual void send(const wire::Message& message) = 0;
  // For other threads than the loop's. Waits while much is unsent, and keeps its order with their post()s.
  virtual void send_from_worker(const wire::Message& message) = 0;
  virtual void send_pages_from_worker(std::uint32_t cpu, std::string_view pages) = 0;
  // Makes send_from_worker drop its messages from now on, instead of waiting.
  virtual void release_workers() = 0;
  // Every message after those already sent, and after the one being handled, is sealed.
  virtual void seal_with(std::shared_ptr<wire::Cipher> cipher) = 0;
  // Reads no more until the result is called, from any thread.
  [[nodiscard]] virtual std::function<void()> pause() = 0;
  virtual bool paused() const = 0;
};

// Callbacks run on the thread that is in run(). post() and stop() are safe from any thread.
class EventLoop {
 public:
  // Cancels a timer or a watch when destroyed.
  using Registration = std::shared_ptr<void>;

  EventLoop();
  ~EventLoop();

  void run();  // until stop()
  void stop();
  void post(std::function<void()> job);
  [[nodiscard]] Registration after(std::int64_t delay_ns, std::function<void()> job);
  // Calls `job` once, when the descriptor can be read, or written.
  [[nodiscard]] Registration when_ready(const File& file, bool to_write, std::function<void()> job);
  std::unique_ptr<Link> adopt(File socket, Link::Handlers handlers);

 private:
  struct Context;
  std::unique_ptr<Context> context_;
};

}  // namespace tsync
