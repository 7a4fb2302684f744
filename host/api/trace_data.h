#pragma once

#include <map>
#include <mutex>

#include "host/export/field_values.h"
#include "host/timeline/timeline.h"
#include "tsync/trace.h"

// What the public classes of trace.h hide.
namespace tsync::api {

struct Trace::Data {
  explicit Data(const std::vector<std::string>& paths);

  std::unique_ptr<Timeline> start(const Selection& selection);
  bool next(Timeline& timeline, Batch& batch);
  const FieldValues& values_of(const tsync::Event& event);

  const Recording recording;
  const EventText texts;

 private:
  std::mutex mutex_;  // the catalogs' look-ups belong to one thread at a time
  std::map<const EventFormat*, FieldValues> values_;
};

// Callers get the one public exception type.
template <class Work>
auto publicly(Work work) {
  try {
    return work();
  } catch (const tsync::Error& error) {
    throw Error(error.what());
  }
}

}  // namespace tsync::api
