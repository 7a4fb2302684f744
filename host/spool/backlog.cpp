#include "host/spool/backlog.h"

#include "common/base/framing.h"

namespace tsync {

void Backlog::add(const Metadata& piece) {
  constexpr std::size_t kMostNotes = 8;
  const auto is_note = [](const Metadata& each) { return each.type == Metadata::Type::kNote; };
  const auto notes = is_note(piece) ? std::count_if(fixed_.begin(), fixed_.end(), is_note) : 0;
  if (piece.is_fixed() || (is_note(piece) && static_cast<std::size_t>(notes) < kMostNotes))
    fixed_.push_back(piece);
  if (piece.type == Metadata::Type::kTaskNames) read_task_names(piece.text, task_names_);
}

void Backlog::add_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout) {
  constexpr std::size_t kMostBytes = 32 << 20;
  layout_ = layout;
  late_pages_.push_back({cpu, std::string(pages)});
  for (late_bytes_ += pages.size(); late_bytes_ > kMostBytes; late_pages_.pop_front()) {
    late_bytes_ -= late_pages_.front().data.size();
    overwritten_.insert(late_pages_.front().cpu);
  }
}

void Backlog::add(const VcpuEvidence& more) {
  constexpr std::size_t kMostEntries = 1024;
  Vcpu& vcpu = vcpus_[more.cpu];
  vcpu.recent.push_back(more);
  if (vcpu.recent.size() <= kMostEntries) return;
  const Evidence& oldest = vcpu.recent.front().evidence;
  for (const Bracket& bracket : oldest.brackets)
    vcpu.forgotten_until = std::max(vcpu.forgotten_until, bracket.latest);
  for (const StepWindow& step : oldest.steps) vcpu.forgotten_until = std::max(vcpu.forgotten_until, step.to);
  vcpu.recent.pop_front();
}

void Backlog::replay(const std::function<void(const std::string&)>& write) {
  constexpr std::size_t kPieceSize = 256 << 10;
  write(framing::frame(record_));
  for (const Metadata& piece : fixed_) write(framing::frame(piece));

  Metadata names{Metadata::Type::kTaskNames};
  for (const auto& [pid, name] : task_names_) {
    names.text += fmt::format("{} {}\n", pid, name);
    if (names.text.size() < kPieceSize) continue;
    write(framing::frame(names));
    names.text.clear();
  }
  write(framing::frame(names));

  for (const auto& [cpu, vcpu] : vcpus_) {
    // The clock may have stepped in the time that is forgotten.
    if (vcpu.forgotten_until.count > 0)
      write(framing::frame(VcpuEvidence{cpu, {{}, {{{}, vcpu.forgotten_until}}}}));
    for (const VcpuEvidence& more : vcpu.recent) write(framing::frame(more));
  }
  for (const auto cpu : std::exchange(overwritten_, {}))
    write(framing::frame(Pages{cpu, make_page({}, kUncountedLoss, 1, layout_)}));
  for (const Pages& pages : std::exchange(late_pages_, {})) write(framing::frame(pages));
  late_bytes_ = 0;
}

}  // namespace tsync
