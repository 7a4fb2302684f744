// What libFuzzer calls. Each target takes any bytes, and may throw Error but nothing else.
#include <fcntl.h>
#include <sys/mman.h>

#include <filesystem>
#include <map>

#include "common/base/log.h"
#include "common/tracedat/page_reader.h"
#include "host/export/exports.h"
#include "host/export/report.h"
#include "host/session/settings.h"
#include "host/spool/finish.h"
#include "host/spool/journal.h"
#include "host/sync/check.h"
#include "host/timeline/census.h"
#include "proto/machine/controller.h"
#include "proto/wire/handshake.h"
#include "tests/support/fake_guest.h"

namespace tsync::fuzz {
namespace {

struct IdleHost : Controller::Effects {
  void send(const wire::Message&) override {}
  HostStamp read_trace_clock() override { return {1}; }
  std::uint32_t pick_probe_number() override { return 128; }
  void probe_leaves(const wire::Probe&) override {}
  void probed(const wire::ProbeReply&, const Bracket&) override {}
  void keep(const Metadata&) override {}
  void keep(const Pages&) override {}
  void keep(const Anchor&) override {}
  void answer(const wire::Challenge& challenge) override {
    wire::prove(wire::HostKey(std::string(32, 'k')), challenge, 0);
  }
};

File file_of(std::string_view bytes) {
  File file(memfd_create("trace", MFD_CLOEXEC), "trace.dat");
  file.write(bytes);
  return file;
}

// An input holds a host's part and perhaps a guest's.
std::vector<std::string_view> parts_of(std::string_view bytes) {
  constexpr std::string_view kDivider = "@@guest@@";
  const std::size_t at = bytes.find(kDivider);
  if (at == std::string_view::npos) return {bytes};
  return {bytes.substr(0, at), bytes.substr(at + kDivider.size())};
}

void wire_messages(std::string_view bytes) {
  IdleHost host;
  Controller controller(host, kNsPerSecond);
  controller.greet(0);
  wire::Decoder decoder;
  decoder.feed(bytes);
  while (auto message = decoder.next()) {
    controller.on_message(*message, 0);
    controller.configure("local", {}, 0);
    controller.probe({{0}, 1, 2}, 0);
    controller.start(0);
    if (controller.take_trigger()) controller.hold(0);
    if (const auto* configure = std::get_if<wire::Configure>(&*message))
      SessionConfig{.host = configure->spec, .guests = {{"vm1"}}}.validate();
  }
}

void trace_file(std::string_view bytes) {
  const TraceFile file(file_of(bytes));
  const TraceHeader& header = file.header();
  for (const TraceBuffer& buffer : file.buffers()) {
    for (const CpuExtent& extent : buffer.cpus) {
      PageReader reader(file, buffer, extent);
      reader.skip_while([](std::int64_t stamp) { return stamp % 2 == 0; });
      for (std::string pages; reader.append_to(pages); pages.clear()) {
        for_each_record(pages, buffer.layout, [&](const RawRecord& record) {
          const Timebase timebase{.shift = &header.time_shift, .scale = header.scale};
          timebase.time_of(CpuId{extent.cpu}, record.stamp);
          timebase.error_of(CpuId{extent.cpu}, record.stamp);
        });
      }
    }
  }
  Symbols([&] { return file.read_symbols(); }).find(0xc0002004);
}

// Formats, analyses and exports too, and so far slower.
void reader(std::string_view bytes) {
  std::vector<InputFile> files;
  for (const std::string_view part : parts_of(bytes)) files.push_back({file_of(part)});
  const Recording recording(std::move(files));
  Census::take(recording);
  recording.require_one_timeline();
  const File sink = File::open("/dev/null", O_WRONLY);
  write_report(recording, {}, {true, true}, sink);
  const std::array writers = {write_jsonl, write_perfetto, write_html, write_folded};
  writers[bytes.size() % writers.size()](recording, {.machines = {bytes.size() / 4 % 2, "vm1"}, .veiled = true},
                                         sink);
}

void pages(std::string_view bytes) {
  if (bytes.empty()) return;
  const PageLayout layout{1024, (bytes.back() & 1) != 0 ? 4U : 8U, (bytes.back() & 2) != 0};
  std::vector<char> page(bytes.begin(), bytes.end());
  page.resize(layout.size);
  page.shrink_to_fit();
  for_each_record({page.data(), page.size()}, layout, [&](const RawRecord& record) {
    if (record.payload.size() < kCommonFieldsSize || record.payload.end() > page.data() + page.size())
      std::abort();
  });
  PageTally().add({page.data(), page.size()}, layout);
}

void journal(std::string_view bytes) {
  std::string path = std::filesystem::temp_directory_path() / "tsync-fuzz-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) std::abort();
  const std::shared_ptr<void> removal(nullptr, [&](void*) { std::filesystem::remove_all(path); });
  const Folder folder = Folder::open(path);
  std::size_t machine = 0;
  for (const std::string_view part : parts_of(bytes)) folder.create_file(journal_name(machine++)).write(part);
  finish_recording(folder);
}

void configuration(std::string_view bytes) {
  ConfigDraft draft;
  apply_json(bytes, draft);
  draft.config.validate();
  draft.config.guest_spec(0);
}

// scripts/fuzz names it in TSYNC_FUZZ.
auto chosen_target() {
  log::silence();
  const std::map<std::string, void (*)(std::string_view)> targets = {
      {"wire", wire_messages}, {"tracedat", trace_file}, {"reader", reader},
      {"pages", pages},        {"journal", journal},     {"config", configuration}};
  const char* name = getenv("TSYNC_FUZZ");
  return targets.at(name != nullptr ? name : "");
}

}  // namespace
}  // namespace tsync::fuzz

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const auto run = tsync::fuzz::chosen_target();
  try {
    run({reinterpret_cast<const char*>(data), size});
  } catch (const tsync::Error&) {
    // Refusing the input is a right answer.
  }
  return 0;
}
