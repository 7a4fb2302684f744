#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <ctime>
#include <functional>
#include <iostream>
#include <vector>

#include "common/base/error.h"
#include "common/base/units.h"
#include "common/ftrace/ring_reader.h"
#include "common/tracedat/chunk.h"

// For the lab alone: what each way from a full ring buffer to a compressed file costs, on a machine of one CPU.
namespace tsync {
namespace {

std::int64_t cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

struct Trial {
  Trial() {
    instance.write("buffer_size_kb", "8192");
    instance.write("events/raw_syscalls/enable", "1");
    instance.set_tracing(true);
    for (int i = 0; i < 50'000; ++i) getppid();
    instance.set_tracing(false);
  }

  void pack(std::string_view plain, const File& into) {
    into.write(Chunk::pack(plain, ChunkSummary::of(plain, instance.layout()).kinds).packed);
    bytes += plain.size();
  }
  void pack_journal() {
    for (std::string plain; !(plain = journal.read_at(bytes, Chunk::kUsualBytes)).empty();)
      pack(plain, finished);
  }
  void copy_journal() const {
    for (std::string part; !(part = journal.read_at(finished.size(), Chunk::kUsualBytes)).empty();)
      finished.write(part);
  }

  Instance instance{"local"};
  RingReader ring{instance};
  std::vector<char> room = std::vector<char>(Chunk::kUsualBytes);
  File journal{memfd_create("journal", 0), "journal"};
  File finished{memfd_create("finished", 0), "finished"};
  std::size_t bytes = 0;
};

void by_read(Trial& trial) {
  while (const std::size_t size = trial.ring.read(0, trial.room))
    trial.journal.write({trial.room.data(), size});
  trial.pack_journal();
}

void by_splice(Trial& trial) {
  std::array<int, 2> ends{};
  if (pipe(ends.data()) != 0) fail("cannot make a pipe: {}", errno_text());
  for (ssize_t size = 0; (size = splice(trial.ring.descriptor(0), nullptr, ends[1], nullptr, Chunk::kUsualBytes,
                                        SPLICE_F_NONBLOCK)) > 0;)
    splice(ends[0], nullptr, trial.journal.descriptor(), nullptr, static_cast<std::size_t>(size), 0);
  trial.pack_journal();
}

void by_read_packed(Trial& trial) {
  while (const std::size_t size = trial.ring.read(0, trial.room))
    trial.pack({trial.room.data(), size}, trial.journal);
  trial.copy_journal();
}

// Linux 6.10's linux/trace_mmap.h.
struct MetaPage {
  std::uint32_t meta_page_size, meta_struct_size, page_size, pages;
  std::uint64_t lost;
  std::uint32_t reader_page, read;
};

void by_map_packed(Trial& trial) {
  const int ring = trial.ring.descriptor(0);
  const auto map = [&](std::size_t size, off_t at) {
    const void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, ring, at);
    if (mapping == MAP_FAILED) fail("cannot map the ring: {}", errno_text());
    return static_cast<const char*>(mapping);
  };
  const char* head = map(4096, 0);
  const MetaPage meta = *reinterpret_cast<const MetaPage*>(head);
  const char* pages = map(std::size_t{meta.page_size} * meta.pages, meta.meta_page_size);
  std::string plain;
  for (std::uint32_t previous = meta.pages; ioctl(ring, _IO('R', 0x20)) == 0;) {
    const std::uint32_t page = reinterpret_cast<const volatile MetaPage*>(head)->reader_page;
    if (std::exchange(previous, page) == page) break;
    plain.append(pages + std::size_t{page} * meta.page_size, meta.page_size);
    if (plain.size() < Chunk::kUsualBytes) continue;
    trial.pack(plain, trial.journal);
    plain.clear();
  }
  trial.copy_journal();
  munmap(const_cast<char*>(pages), std::size_t{meta.page_size} * meta.pages);
  munmap(const_cast<char*>(head), 4096);
}

void measure(const char* name, const std::function<void(Trial&)>& way) {
  Trial trial;
  const std::int64_t began = cpu_ns();
  way(trial);
  const double pages = static_cast<double>(trial.bytes) / trial.instance.layout().size;
  std::cout << fmt::format("{}\t{:.1f}\t{:.0f}\n", name, static_cast<double>(cpu_ns() - began) / 1e3 / pages,
                           static_cast<double>(trial.journal.size() + trial.finished.size()) / pages);
}

}  // namespace
}  // namespace tsync

int main() {
  try {
    tsync::measure("read, a plain journal", tsync::by_read);
    tsync::measure("splice, a plain journal", tsync::by_splice);
    tsync::measure("read, a compressed journal", tsync::by_read_packed);
    tsync::measure("the mapped ring, a compressed journal", tsync::by_map_packed);
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
