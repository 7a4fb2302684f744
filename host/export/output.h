#pragma once

#include <functional>
#include <string>

#include "host/format/text_buffer.h"
#include "host/timeline/timeline.h"

namespace tsync {

// Turns batches into bytes on the timeline's workers, and writes them in order. `prepare` sees each
// batch first, in order and on this thread, and returns the job that renders it.
using RenderJob = std::function<void(const Batch&, TextBuffer&)>;
void render_in_parallel(Timeline& timeline, const File& output,
                        const std::function<RenderJob(const Batch&)>& prepare);

// Something worked out once for each event format, on the reading thread, for jobs on any.
template <class Layout>
class FormatTable {
 public:
  using Snapshot = std::shared_ptr<const std::vector<std::vector<std::shared_ptr<const Layout>>>>;

  // Covers every event of the batch, and never changes afterwards.
  Snapshot cover(const Batch& batch) {
    for (const Event& event : batch.events) {
      const std::size_t file = event.file().index();
      const std::size_t index = event.format->index;
      if (file < rows_.size() && index < rows_[file].size() && rows_[file][index]) continue;
      rows_.resize(std::max(rows_.size(), file + 1));
      rows_[file].resize(std::max(rows_[file].size(), index + 1));
      rows_[file][index] = std::make_shared<const Layout>(event);
      snapshot_.reset();
    }
    if (!snapshot_) snapshot_ = std::make_shared<typename Snapshot::element_type>(rows_);
    return snapshot_;
  }

  static const Layout& find(const Snapshot& snapshot, const Event& event) {
    return *(*snapshot)[event.file().index()][event.format->index];
  }

 private:
  std::vector<std::vector<std::shared_ptr<const Layout>>> rows_;
  Snapshot snapshot_;
};

}  // namespace tsync
