#include "host/export/output.h"

#include <deque>

namespace tsync {
namespace {

struct Slot {
  Batch batch;
  TextBuffer text;
  std::future<void> rendered;

  ~Slot() {
    if (rendered.valid()) rendered.wait();
  }
};

}  // namespace

void render_in_parallel(Timeline& timeline, const File& output,
                        const std::function<RenderJob(const Batch&)>& prepare) {
  std::deque<Slot> slots(2 * Workers::useful_count() + 2);
  const auto flush = [&](Slot& slot) {
    if (!slot.rendered.valid()) return;
    slot.rendered.get();
    output.write(slot.text.view());

    slot.text.truncate(0);
  };
  std::size_t next = 0;
  for (;; next = (next + 1) % slots.size()) {
    Slot& slot = slots[next];
    flush(slot);
    if (!timeline.next(slot.batch)) break;
    slot.rendered = timeline.workers().run([&slot, job = prepare(slot.batch)] { job(slot.batch, slot.text); });
  }
  for (std::size_t i = 1; i < slots.size(); ++i) flush(slots[(next + i) % slots.size()]);
}

}  // namespace tsync
