// tsync-zoo MODE ARGUMENT: the lab's workloads. Each prints the nanoseconds that it felt it lost, in all and at
// worst.
//   spin SECONDS    reads the clock, and counts the gaps, less the share that they had in the first 0.8 s
//   watch SECONDS   the same, but only the gaps over 30 ms
//   tick SECONDS    sleeps 5 ms at a time, and counts how late it wakes
//   poke SECONDS    reads an emulated port every 5 ms, and counts the slow reads
//   storm SECONDS   reads that port without a break, and compares that with reads that the kernel refuses
//   say 1           writes one byte to QEMU's debug console
//   touch MIB       writes to 24 MiB from that physical address, and compares that with writing again
//   walk MIB        fills memory, waits for /tmp/go to exist, and compares writing to it again with before
//   unmap SECONDS   changes memory that a thread on CPU 1 shares, which takes an IPI
//   read SECONDS    reads /dev/vda past the page cache
//   irqs-off MS     spins in the kernel with interrupts off
//   work HALTS      for 4 s, makes 50,000 exits and that many sleeps a second, with sums between them
//   interrupt MS    waits for /tmp/go, and makes CPU 2 spin in an interrupt handler

#include <fcntl.h>
#include <linux/bpf.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <functional>
#include <map>
#include <thread>

#include "common/base/cpus.h"
#include "common/base/error.h"
#include "common/base/units.h"
#include "common/ftrace/x86.h"

namespace tsync {
namespace {

// From the start of /tmp/ports, a PCI device's range. ioperm does not work in an emulated host's guest.
constexpr int kConsolePort = 0;
constexpr int kEmptyPort = 1;
constexpr std::size_t kPage = 4096;

struct Felt {
  std::int64_t total = 0;
  std::int64_t worst = 0;
};

long require(long result, const char* what) {
  if (result < 0) fail("{}: {}", what, errno_text());
  return result;
}

std::int64_t timed(const std::function<void()>& work) {
  const std::int64_t began = steady_ns();
  work();
  return steady_ns() - began;
}

Felt once(std::int64_t lost) { return {lost, lost}; }

// Counts what each round takes beyond `usual`, if that is over `noise`.
Felt repeat(std::int64_t length, std::int64_t usual, std::int64_t noise, const std::function<void()>& round) {
  Felt felt;
  for (std::int64_t last = steady_ns(), end = last + length; last < end;) {
    round();
    const std::int64_t now = steady_ns();
    const std::int64_t late = now - std::exchange(last, now) - usual;
    felt = {felt.total + (late > noise ? late : 0), std::max(felt.worst, late)};
  }
  return felt;
}

// In the emulator, a tick alone can take milliseconds.
Felt spin(std::int64_t length) {
  constexpr std::int64_t kCalm = 800 * kNsPerMs;
  const Felt calm = repeat(kCalm, 0, 2 * kNsPerMs, [] {});
  const Felt rest = repeat(length - kCalm, 0, 2 * kNsPerMs, [] {});
  const std::int64_t usual = (length - kCalm - rest.total) / 1000 * calm.total / (kCalm - calm.total) * 1000;
  return {std::max<std::int64_t>(rest.total - usual, 0), std::max(calm.worst, rest.worst)};
}

Felt storm(int ports, std::int64_t length) {
  constexpr int kRounds = 1000;
  std::array<char, 3> bytes{};
  const std::int64_t refused = timed([&] {
    for (int i = 0; i < kRounds; ++i) require(-pread(ports, bytes.data(), bytes.size(), kEmptyPort), "3 bytes");
  });
  return repeat(length, refused / kRounds, 0,
                [&] { require(pread(ports, bytes.data(), 1, kEmptyPort), "inb"); });
}

char* take(std::size_t bytes) {
  return static_cast<char*>(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

std::int64_t write_to(volatile char* memory, std::size_t bytes) {
  return timed([&] {
    for (std::size_t at = 0; at < bytes; at += kPage) memory[at] = 1;
  });
}

Felt touch(std::int64_t mebibytes) {
  constexpr std::size_t kBytes = 24 << 20;
  const auto physical = static_cast<int>(require(open("/dev/mem", O_RDWR), "/dev/mem"));
  auto* memory =
      static_cast<char*>(mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_SHARED, physical, mebibytes << 20));
  const std::int64_t first = write_to(memory, kBytes);
  return once(first - write_to(memory, kBytes));
}

void await_go() {
  close(creat("/tmp/ready", 0600));
  while (unlink("/tmp/go") != 0) usleep(50'000);
}

Felt walk(std::int64_t mebibytes) {
  const auto bytes = static_cast<std::size_t>(mebibytes) << 20;
  char* memory = take(bytes);
  write_to(memory, bytes);
  const std::int64_t usual = write_to(memory, bytes);
  await_go();
  return once(write_to(memory, bytes) - usual);
}

Felt unmap(std::int64_t seconds) {
  char* page = take(kPage);
  std::atomic<bool> done = false;
  std::thread sharer([&] {
    run_on({1});
    while (!done) {
    }
  });
  run_on({0});
  const Felt felt = repeat(seconds * kNsPerSecond, 5 * kNsPerMs, 50 * kNsPerMs, [&] {
    page[0] = 1;
    madvise(page, kPage, MADV_DONTNEED);
    usleep(5000);
  });
  done = true;
  sharer.join();
  return felt;
}

Felt read_disk(std::int64_t seconds) {
  const auto disk = static_cast<int>(require(open("/dev/vda", O_RDONLY | O_DIRECT), "/dev/vda"));
  char* block = take(kPage);
  return repeat(seconds * kNsPerSecond, 0, 20 * kNsPerMs,
                [&] { require(pread(disk, block, kPage, getpid() % 64 * (1 << 16)), "read"); });
}

// The same work however long it takes, so that what it costs the host can be compared.
Felt work(std::int64_t halts_per_second) {
  constexpr std::int64_t kExitsPerSecond = 50'000;
  constexpr std::int64_t kSeconds = 4;
  const std::int64_t sums = getenv("SUMS") != nullptr ? std::stoll(getenv("SUMS")) : 0;  // in each second
  prctl(PR_SET_TIMERSLACK, 1);
  std::int64_t exits = 0;
  // In step with the kernel's tick, or that would add a number of sleeps that depends on when this began.
  constexpr std::int64_t kTick = 4 * kNsPerMs;
  const std::int64_t began = (steady_ns() / kTick + 1) * kTick;
  for (std::int64_t round = 1; round <= kSeconds * halts_per_second; ++round) {
    for (; exits < round * kExitsPerSecond / halts_per_second; ++exits) x86::exit_to_host(0);
    for (std::int64_t sum = 0; sum < sums / halts_per_second; ++sum) asm volatile("" : "+r"(sum));
    const std::int64_t due = began + round * kNsPerSecond / halts_per_second;
    const timespec until{due / kNsPerSecond, due % kNsPerSecond};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
  }
  return once(steady_ns() - began - kSeconds * kNsPerSecond);
}

long call_bpf(int command, bpf_attr attributes) {
  return require(syscall(SYS_bpf, command, &attributes, sizeof attributes), "bpf");
}

// A program that copies memory until that long has passed. No user process may turn interrupts off, but
// the kernel runs this where they are.
std::uint32_t spinning_program(std::int64_t milliseconds) {
  constexpr std::int32_t kCopy = 1 << 20;
  bpf_attr map{};
  map.map_type = BPF_MAP_TYPE_ARRAY;
  map.key_size = 4;
  map.value_size = kCopy;
  map.max_entries = 1;
  const auto room = static_cast<std::int32_t>(call_bpf(BPF_MAP_CREATE, map));
  constexpr std::uint8_t kCall = BPF_JMP | BPF_CALL;
  constexpr std::uint8_t kMove = BPF_ALU64 | BPF_MOV;
  constexpr std::uint8_t kAdd = BPF_ALU64 | BPF_ADD;
  const std::vector<bpf_insn> code = {
      {kCall, 0, 0, 0, BPF_FUNC_ktime_get_ns},
      {kMove | BPF_X, 6, 0},
      {kAdd, 6, 0, 0, static_cast<std::int32_t>(milliseconds * kNsPerMs)},  // the deadline
      {kMove, 7, 0, 0, 0},
      {BPF_LD | BPF_DW, 1, BPF_PSEUDO_MAP_VALUE, 0, room},  // the loop's start
      {},
      {kMove, 2, 0, 0, kCopy},
      {kMove | BPF_X, 3, 1},
      {kCall, 0, 0, 0, BPF_FUNC_probe_read_kernel},
      {kCall, 0, 0, 0, BPF_FUNC_ktime_get_ns},
      {BPF_JMP | BPF_JGT | BPF_X, 0, 6, 2},
      {kAdd, 7, 0, 0, 1},
      {BPF_JMP | BPF_JLT, 7, 0, -9, 3000},  // the verifier wants a bound
      {kMove, 0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT}};
  bpf_attr program{};
  program.prog_type = BPF_PROG_TYPE_RAW_TRACEPOINT;
  program.insn_cnt = static_cast<std::uint32_t>(code.size());
  program.insns = reinterpret_cast<std::uintptr_t>(code.data());
  program.license = reinterpret_cast<std::uintptr_t>("GPL");
  return static_cast<std::uint32_t>(call_bpf(BPF_PROG_LOAD, program));
}

Felt irqs_off(std::int64_t milliseconds) {
  bpf_attr hook{};
  hook.raw_tracepoint = {reinterpret_cast<std::uintptr_t>("signal_generate"), spinning_program(milliseconds)};
  const auto link = static_cast<int>(call_bpf(BPF_RAW_TRACEPOINT_OPEN, hook));
  const Felt felt = once(timed([] { raise(SIGURG); }));
  close(link);
  return felt;
}

Felt interrupt(std::int64_t milliseconds) {
  bpf_attr run{};
  run.test.prog_fd = spinning_program(milliseconds);
  run.test.flags = BPF_F_TEST_RUN_ON_CPU;
  run.test.cpu = 2;
  await_go();
  return once(timed([&] { call_bpf(BPF_PROG_TEST_RUN, run); }));
}

Felt act(const std::string& mode, std::int64_t amount) {
  constexpr std::int64_t kNap = 5 * kNsPerMs;
  setpriority(PRIO_PROCESS, 0, -20);  // so that it feels little of the guest's own tasks
  const auto ports = static_cast<int>(open("/tmp/ports", O_RDWR));
  char byte = 'x';
  const std::int64_t length = amount * kNsPerSecond;
  if (mode == "spin") return spin(length);
  if (mode == "watch") return repeat(length, 0, 30 * kNsPerMs, [] {});
  if (mode == "tick") return repeat(length, kNap, 50 * kNsPerMs, [] { usleep(5000); });
  if (mode == "poke")
    return repeat(length, kNap, 50 * kNsPerMs, [&] {
      require(pread(ports, &byte, 1, kEmptyPort), "inb");
      usleep(5000);
    });
  if (mode == "storm") return storm(ports, length);
  if (mode == "say") return once(timed([&] { require(pwrite(ports, &byte, 1, kConsolePort), "outb"); }));
  const std::map<std::string, Felt (*)(std::int64_t)> others = {
      {"touch", touch},       {"walk", walk},           {"unmap", unmap}, {"read", read_disk},
      {"irqs-off", irqs_off}, {"interrupt", interrupt}, {"work", work}};
  return others.at(mode)(amount);
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const tsync::Felt felt = tsync::act(argv[1], std::stoll(argv[2]));
  std::printf("%ld %ld\n", felt.total, felt.worst);
}
