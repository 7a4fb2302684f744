#include "host/export/lanes.h"

#include "common/base/grow.h"
#include "host/format/json.h"

namespace tsync {
namespace {

constexpr std::size_t kMostSpans = 400'000;
constexpr std::size_t kMostSpared = 90'000;

}  // namespace

Lanes::Lanes(TimeSpan whole, const std::vector<TimeSpan>& windows) : whole_(whole) {
  for (const TimeSpan& window : windows) {
    const HostDuration margin = window.length() / 4;
    windows_.push_back({{window.first - margin, window.last + margin}, kMostSpared / windows.size()});
  }
}

bool Lanes::spare(TimeSpan span) {
  for (Window& window : windows_) {
    if (span.last <= window.span.first || span.first >= window.span.last || window.allowance == 0) continue;
    --window.allowance;
    return true;
  }
  return false;
}

// The label is decided by a weighted majority vote, which needs no table.
bool Lanes::merge(Span& into, const Span& next) const {
  const bool same = into.label == next.label && into.count == 1 && next.count == 1;
  if (!same && (into.spared || next.spared || next.to - into.from > grain_)) return false;
  into.to = next.to;
  into.stolen += next.stolen;
  into.label == next.label ? into.lead += next.lead : into.lead -= next.lead;
  if (into.lead.count < 0) {
    into.label = next.label;
    into.lead = {-into.lead.count};
  }
  if (!same) into.count += next.count;
  return true;
}

void Lanes::add(std::size_t lane, TimeSpan span, std::uint32_t label, bool stolen) {
  span = {std::max(span.first, whole_.first), std::min(span.last, whole_.last)};
  if (span.first >= span.last) return;
  const HostDuration length = span.length();
  const Span next{span.first,           span.last, length, stolen ? length : HostDuration{}, label, 1,
                  spare(span) ? 1U : 0U};
  auto& spans = grown_to(lanes_, lane);
  if (!spans.empty() && merge(spans.back(), next)) return;
  spans.push_back(next);
  if (++count_ > kMostSpans) coarsen();
}

void Lanes::coarsen() {
  while (count_ > kMostSpans * 3 / 4 && grain_ <= (whole_.last - whole_.first)) {
    grain_ = std::max(grain_ * 2, HostDuration{1000});
    count_ = 0;
    for (auto& spans : lanes_) {
      std::size_t kept = 0;
      for (const Span& span : spans) {
        if (kept == 0 || !merge(spans[kept - 1], span)) spans[kept++] = span;
      }
      spans.resize(kept);
      count_ += kept;
    }
  }
}

Json Lanes::spans_of(std::size_t lane) const {
  Json numbers = Json::array();
  if (lane >= lanes_.size()) return numbers;
  HostTime end = whole_.first;
  for (const Span& span : lanes_[lane]) {
    numbers.push_back((span.to - std::exchange(end, span.to)).count);
    numbers.push_back(span.count == 1 ? std::int64_t{span.label} : ~std::int64_t{span.label});
    if (span.count == 1) continue;
    numbers.push_back(std::uint32_t{span.count});
    numbers.push_back(std::lround(100 * span.stolen.share_of(span.to - span.from)));
  }
  return numbers;
}

}  // namespace tsync
