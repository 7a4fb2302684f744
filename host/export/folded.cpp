#include <map>

#include "common/base/error.h"
#include "common/base/grow.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/export/event_text.h"
#include "host/export/exports.h"
#include "host/timeline/stacks.h"

namespace tsync {
namespace {

std::string frame_text(std::string_view name) {
  std::string text = printable(name);
  std::replace(text.begin(), text.end(), ';', ':');
  return text;
}

class StackFolder {
 public:
  StackFolder(const Recording& recording, const Veil& veil, const File& file)
      : texts_(recording, veil), veil_(veil), file_(file) {}

  // An event's kernel stack and then its user stack follow it on its CPU, and make one line.
  void take(const Event& event) {
    Sample& sample = grown_to(samples_, event.stream->index);
    const bool is_user = event.format->kind == EventFormat::Kind::kUserStack;
    if (!is_user || sample.pid != event.pid() || !sample.user.empty()) close(sample);
    if (!is_stack(*event.format)) return;
    sample.root = root_of(event);
    sample.pid = event.pid();
    stack_addresses(event, addresses_);
    for (auto address = addresses_.rbegin(); address != addresses_.rend(); ++address) {
      frame_.truncate(0);
      texts_.write_frame(event, *address, frame_);
      (is_user ? sample.user : sample.kernel).append(";").append(frame_text(frame_.view()));
    }
  }

  // False if there was no stack at all.
  bool finish() {
    for (Sample& sample : samples_) close(sample);
    flush();
    return any_;
  }

 private:
  struct Sample {
    std::string root;
    std::string user;
    std::string kernel;
    Pid pid{};
  };

  std::string root_of(const Event& event) const {
    const std::string_view vm = veil_.vm_of(event);
    const std::string name = frame_text(event.machine().name);
    const bool formula = name.find_first_of("=+-@\"") == 0;
    return fmt::format("{}{};{}{}", formula ? "'" : "", name,
                       vm.empty() || vm == kAnotherVm ? "" : frame_text(vm) + "'s ",
                       frame_text(veil_.comm(event.file(), event.pid())));
  }

  void close(Sample& sample) {
    constexpr std::size_t kMostBytes = 64 << 20;  // flame graph tools add up lines that repeat
    if (sample.root.empty()) return;
    const auto [line, fresh] = counts_.try_emplace(sample.root + sample.user + sample.kernel);
    ++line->second;
    if (fresh) bytes_ += line->first.size() + sizeof *line;
    if (bytes_ > kMostBytes) flush();
    sample = {};
    any_ = true;
  }

  void flush() {
    std::string text;
    for (const auto& [stack, count] : counts_) {
      text += fmt::format("{} {}\n", stack, count);
      if (text.size() > 1 << 16) file_.write(std::exchange(text, {}));
    }
    file_.write(text);
    counts_.clear();
    bytes_ = 0;
  }

  EventText texts_;
  Veil veil_;
  const File& file_;
  std::vector<Sample> samples_;  // by stream
  std::vector<std::uint64_t> addresses_;
  TextBuffer frame_;
  std::map<std::string, std::uint64_t> counts_;
  std::size_t bytes_ = 0;
  bool any_ = false;
};

}  // namespace

void write_folded(const Recording& recording, const Selection& selection, const File& output) {
  StackFolder folder(recording, selection.veil(recording), output);
  Timeline timeline(recording, selection);
  timeline.for_each([&](const Event& event) { folder.take(event); });
  if (!folder.finish()) fail("there is no stack to fold; record with -T or --user-stacks, or select more");
}

}  // namespace tsync
