#include "host/sync/guest_map.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "common/base/text.h"

namespace tsync {

std::size_t GuestMap::epoch_count() const {
  std::size_t count = 0;
  for (const ClockFit& fit : vcpus) count = std::max(count, fit.epochs.size());
  return std::min(count, kMaxEpochs);
}

const ClockFit& GuestMap::fit_for(std::size_t cpu) const {
  if (!vcpus[cpu].epochs.empty()) return vcpus[cpu];
  return *std::max_element(vcpus.begin(), vcpus.end(),
                           [](auto& a, auto& b) { return a.epochs.size() < b.epochs.size(); });
}

TimeShift GuestMap::time_shift(std::size_t epoch) const {
  if (epoch_count() == 0) return {};
  std::vector<std::vector<SyncSample>> samples;
  for (const ClockFit& own : vcpus) {
    const ClockFit& fit = fit_for(samples.size());
    samples.push_back(fit.epochs[std::min(epoch, fit.epochs.size() - 1)].samples);
    const bool overfull = epoch + 1 == kMaxEpochs && fit.epochs.size() > kMaxEpochs;
    if ((own.epochs.empty() && !cpus_agree) || overfull) {
      for (SyncSample& sample : samples.back()) sample.error = kUnknownError;
    }
  }
  return {std::move(samples), TimeShift::kInterpolate};
}

std::string GuestMap::method() const {
  std::set<Source> sources;
  for (const ClockFit& fit : vcpus) sources.insert(fit.sources.begin(), fit.sources.end());
  // KVM's figure is exact: where every vCPU has it, the others have only checked it.
  const auto exact = [](const ClockFit& fit) { return fit.sources.empty() || fit.sources[0] == Source::kKvm; };
  if (!sources.empty() && std::all_of(vcpus.begin(), vcpus.end(), exact)) return "kvm";
  std::vector<std::string> names;
  names.reserve(sources.size());
  for (const Source source : kSources) {
    if (sources.contains(source)) names.emplace_back(name_of(source));
  }
  return names.empty() ? "none" : join(names, "+");
}

std::vector<std::string> GuestMap::notes() const {
  std::set<std::string> notes;
  for (const ClockFit& fit : vcpus) {
    for (const Source source : fit.rejected) {
      notes.insert(
          fmt::format("the {} source contradicts the more direct ones, and was left out", name_of(source)));
    }
    if (fit.unseen_step)
      notes.insert("the guest's clock stepped without the host seeing it, so the bound is wide");
  }
  if (epoch_count() > 1)
    notes.insert(fmt::format("the guest's clock stepped back, so its trace is in {} files", epoch_count()));
  return {notes.begin(), notes.end()};
}

}  // namespace tsync
