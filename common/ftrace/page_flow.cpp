#include "common/ftrace/page_flow.h"

#include <sys/eventfd.h>

#include <algorithm>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync {

PageFlow::PageFlow(const RingReader& ring, CpuList cpus, bool flowing, Take take, std::function<void()> failed)
    : ring_(ring),
      cpus_(std::move(cpus)),
      take_(std::move(take)),
      room_(std::max<std::size_t>(256 << 10, ring.page_size())),
      flowing_(flowing),
      news_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {
  if (!news_) fail("cannot make an eventfd: {}", errno_text());
  thread_ = std::thread([this, failed = std::move(failed)] {
    try {
      avoid_isolated_cpus();
      work();
    } catch (const std::exception&) {
      failed();
    }
  });
}

void PageFlow::end() {
  ending_ = true;
  eventfd_write(news_.descriptor(), 1);
  if (thread_.joinable()) thread_.join();
}

void PageFlow::set_flowing(bool flowing) {
  flowing_ = flowing;
  eventfd_write(news_.descriptor(), 1);
}

std::size_t PageFlow::forward(std::uint32_t cpu) {
  const std::size_t size = ring_.read(cpu, room_);
  if (size > 0) take_(cpu, {room_.data(), size}, names_);
  return size;
}

void PageFlow::drain_to_the_end() {
  const std::lock_guard lock(reading_);
  for (const auto cpu : cpus_) {
    while (forward(cpu) > 0) {
    }
  }
}

void PageFlow::drain(std::size_t most_bytes) {
  const std::lock_guard lock(reading_);
  for (const auto cpu : cpus_) {
    for (std::size_t taken = room_.size(); forward(cpu) == room_.size() && taken < most_bytes;)
      taken += room_.size();
  }
}

// The last of `waits` is for news.
void PageFlow::wait(std::vector<pollfd>& waits, std::int64_t until, bool rest) const {
  constexpr int kRestMs = 2;  // before Linux 6.1, poll ignores buffer_percent and wakes for every event
  for (pollfd& each : waits) each.revents = 0;
  if (!flowing_) {
    poll(&waits.back(), 1, -1);
  } else if (!rest || poll(&waits.back(), 1, kRestMs) == 0) {
    poll(waits.data(), waits.size(),
         static_cast<int>(std::max<std::int64_t>(until - steady_ns() + kNsPerMs - 1, 0) / kNsPerMs));
  }
}

void PageFlow::work() {
  constexpr std::int64_t kUnwatchedInterval = 50 * kNsPerMs;
  const CpuList isolated = isolated_cpus();
  std::vector<pollfd> waits(cpus_.size() + 1, {news_.descriptor(), POLLIN, 0});
  std::int64_t interval = kFlushInterval;
  for (std::size_t i = 0; i < cpus_.size(); ++i) {
    waits[i].fd = contains(isolated, cpus_[i]) ? -1 : ring_.descriptor(cpus_[i]);
    if (waits[i].fd < 0) interval = kUnwatchedInterval;
  }
  std::vector<bool> behind(cpus_.size());
  std::int64_t flush_due = 0;
  std::int64_t next_look = 0;
  for (bool rest = false; wait(waits, next_look, rest), !ending_;) {
    eventfd_t count = 0;
    const bool released = waits.back().revents != 0 && eventfd_read(news_.descriptor(), &count) == 0;
    const std::lock_guard lock(reading_);
    if (ending_) return;
    if (!flowing_) continue;
    const std::int64_t now = steady_ns();
    const bool due = released || now >= flush_due;
    if (due) flush_due = now + kFlushInterval;
    next_look = std::min(flush_due, now + interval);
    rest = !due;
    for (std::size_t i = 0; i < cpus_.size(); ++i) {
      if ((waits[i].revents & (POLLERR | POLLNVAL)) != 0) waits[i].fd = -1;  // no buffer yet: left to the timer
      if (due || behind[i] || waits[i].fd < 0 || (waits[i].revents & POLLIN) != 0)
        behind[i] = forward(cpus_[i]) == room_.size();
      if (behind[i]) std::tie(next_look, rest) = std::pair(now, false);
    }
  }
}

}  // namespace tsync
