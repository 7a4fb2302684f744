#pragma once

#include <vector>

#include "common/clock/stretch.h"

namespace tsync {

// A StepWindow as bare numbers.
struct Window {
  std::int64_t from = 0;
  std::int64_t to = 0;

  bool seen() const { return from == to; }
};

// Brackets with no step among them, ascending by guest time.
struct Segment {
  std::vector<Gate> brackets;
  // Host time of the steps between the segment before and this one; none only before the first.
  std::optional<Window> step_before;
  bool step_seen = false;  // both ends of that window are steps that were seen
};

struct Segmentation {
  std::vector<Segment> segments;  // in host order
  bool step_after = false;        // the clock may have stepped after the last bracket
  RateRange rates;                // steps leave the rate alone, so all segments share it
  bool contradicted = false;      // the brackets prove a step that nobody saw
};

// Cuts the evidence wherever the clock may have stepped. Where it must have, unseen, no two
// brackets are pooled at all, since the step may lie between any of them.
Segmentation segment(const Evidence& evidence, const ClockModel& model);

}  // namespace tsync
