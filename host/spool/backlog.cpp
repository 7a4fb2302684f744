#include "host/spool/backlog.h"

#include "common/base/framing.h"

namespace tsync {

void Backlog::add(const Metadata& piece) {
  constexpr std::size_t kMostNames = 1 << 18;
  if (piece.is_fixed()) fixed_.push_back(piece);
  if (piece.type != Metadata::Type::kTaskNames) return;
  read_task_names(piece.text, task_names_);
  // The lowest pids are the longest lived.
  while (task_names_.size() > kMostNames) task_names_.erase(std::prev(task_names_.end()));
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

void Backlog::replay(const std::function<void(const std::string&)>& write) const {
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
    if (vcpu.forgotten_until > 0) write(framing::frame(VcpuEvidence{cpu, {{}, {{0, vcpu.forgotten_until}}}}));
    for (const VcpuEvidence& more : vcpu.recent) write(framing::frame(more));
  }
}

}  // namespace tsync
