#include <deque>
#include <iostream>
#include <random>

#include "common/base/folder.h"
#include "common/tracedat/compression.h"
#include "host/spool/journal.h"
#include "tests/support/fake_guest.h"

// tsync-journals FOLDER GUESTS RUNS NOISE: leaves the journals of a made-up recording, for `tsync-host
// recover`. The guests take turns at RUNS runs in all. Each has two events of the host's and one of the
// guest's, with NOISE random words each.
namespace tsync {
namespace {

constexpr std::int64_t kStart = 1000 * kNsPerSecond;
constexpr std::int64_t kPeriod = 10 * kNsPerUs;
enum : std::uint32_t { kTick = 7, kEntry, kExit };

// As long as a kernel's list.
std::string packed_symbols(std::mt19937_64& random) {
  std::string symbols;
  for (std::uint64_t address = 0xffffffff81000000; symbols.size() < 5 << 20; address += random() % 1024)
    symbols += fmt::format("{:x} t function_{}_of_{}\n", address, random() % 4096, random() % 256);
  return compress_zstd(ByteWriter().blob<std::uint32_t>(symbols).str());
}

class MadeUpMachine {
 public:
  MadeUpMachine(Workers& disk, const Folder& folder, std::uint32_t number, std::size_t noise)
      : journal(disk, 4 << 20, JournalWriter::Packer::kCaller), noise_(noise) {
    journal.open([&folder, number] { return folder.create_file(journal_name(number)); },
                 JournalWriter::Use::kOnce);
    journal.append(MachineRecord{
        .annex = {.is_guest = number > 0, .name = number > 0 ? fmt::format("vm{}", number) : "host"},
        .clock = "mono_raw",
        .cpu_count = 1,
        .vcpu_threads = {static_cast<std::int32_t>(100 + number)},
        .tighten = number > 0,
        .closed = true});
    for (const Metadata& piece : FakeGuest::metadata()) journal.append(piece);
  }

  void log(std::int64_t stamp, std::uint32_t event, std::uint32_t thread) {
    ByteWriter payload;
    payload.put<std::uint32_t>(event).put<std::uint32_t>(thread).put<std::uint32_t>(0);
    for (std::size_t i = 0; i < noise_; ++i) payload.put<std::uint64_t>(random_());
    pending_.emplace_back(stamp, payload.str());
    if ((pending_.size() + 1) * (payload.str().size() + 12) > PageLayout().size - 16) turn_page();
    if (pages_.size() >= Chunk::kUsualBytes) flush();
  }

  void flush() {
    if (!pending_.empty()) turn_page();
    journal.append_pages(0, std::exchange(pages_, {}), {});
    journal.await_room();
  }

  JournalWriter journal;

 private:
  void turn_page() {
    std::vector<RawRecord> records;
    records.reserve(pending_.size());
    for (const auto& [stamp, payload] : pending_) records.push_back({stamp, payload});
    pages_ += make_page(records, 0, 0, {});
    pending_.clear();
  }

  std::size_t noise_;
  std::mt19937_64 random_{1};
  std::vector<std::pair<std::int64_t, std::string>> pending_;
  std::string pages_;
};

void make_journals(const Folder& folder, std::uint32_t guests, std::int64_t runs, std::size_t noise) {
  std::mt19937_64 random(1);
  const std::string symbols = packed_symbols(random);
  Workers disk(1);
  std::deque<MadeUpMachine> machines;
  for (std::uint32_t number = 0; number <= guests; ++number) machines.emplace_back(disk, folder, number, noise);
  const std::string tick = FakeGuest::metadata().back().text;
  for (const auto& [name, id] : {std::pair("kvm_entry", kEntry), {"kvm_exit", kExit}}) {
    const std::string format = fmt::format("name: {}\nID: {}\n{}", name, static_cast<std::uint32_t>(id),
                                           tick.substr(tick.find("format:")));
    machines[0].journal.append(Metadata{Metadata::Type::kFormat, "kvm", format});
  }
  for (std::uint32_t number = 1; number <= guests; ++number) {
    for (std::size_t at = 0; at < symbols.size(); at += 256 << 10)
      machines[number].journal.append(
          Metadata{Metadata::Type::kPackedSymbols, {}, symbols.substr(at, 256 << 10)});
    for (const std::int64_t time : {kStart, kStart + runs * kPeriod})
      machines[number].journal.append(
          VcpuEvidence{0, {{{{time}, {time - 200}, {time + 200}, Source::kPtpKvm}}}});
  }
  for (std::int64_t run = 0; run < runs; ++run) {
    const std::int64_t entered = kStart + run * kPeriod + static_cast<std::int64_t>(random() % 2000);
    const auto number = static_cast<std::uint32_t>(1 + run % guests);
    machines[0].log(entered, kEntry, 100 + number);
    machines[number].log(entered + 500 + static_cast<std::int64_t>(random() % 4000), kTick, 1);
    machines[0].log(entered + 5000, kExit, 100 + number);
  }
  for (MadeUpMachine& machine : machines) machine.flush();
  disk.run([] {}).wait();
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  try {
    if (argc != 5) tsync::fail("usage: tsync-journals FOLDER GUESTS RUNS NOISE");
    tsync::make_journals(tsync::Folder::create(argv[1], false), static_cast<std::uint32_t>(std::stoul(argv[2])),
                         std::stoll(argv[3]), std::stoul(argv[4]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
