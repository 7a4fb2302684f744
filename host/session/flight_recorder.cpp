#include "host/session/flight_recorder.h"

#include <algorithm>

#include "common/base/text.h"
#include "host/spool/finish.h"

namespace tsync {

void FlightRecorder::trigger(const std::string& cause) {
  if (cause_ || ending_) return;
  cause_ = cause;
  due_ = steady_ns() + config_.post_trigger_ns;
}

void FlightRecorder::poll_triggers() {
  for (const RecordedGuest& guest : machines_.guests) {
    if (const auto cause = guest.controller().take_trigger()) trigger(*cause + " in " + guest.address.name);
  }
  if (!machines_.tracing.stalls) return;
  const auto stall = machines_.tracing.stalls->poll();
  if (!stall) return;
  for (const RecordedGuest& guest : machines_.guests) {
    const auto& threads = guest.sync->threads();
    const auto vcpu = std::find(threads.begin(), threads.end(), stall->thread);
    if (vcpu == threads.end()) continue;
    trigger(fmt::format("{} vCPU {} waiting {} or more", guest.address.name, vcpu - threads.begin(),
                        format_duration(stall->length)));
  }
}

void FlightRecorder::advance(bool idle, bool ending) {
  ending_ = ending;
  const auto& guests = machines_.guests;
  if (!idle) return;

  if (step_ == Step::kFlushing && !machines_.any_probing() &&
      std::none_of(guests.begin(), guests.end(), [](auto& guest) { return guest.controller().flushing(); })) {
    step_ = Step::kProbing;  // so that probes enclose the guests' events
    for (const RecordedGuest& guest : guests) {
      if (!guest.controller().ended()) guest.sync->begin_round(GuestSync::Round::kLast);
    }
  }
  if (step_ == Step::kProbing && !machines_.any_probing()) return write();
  if (step_ == Step::kWriting) {
    step_ = Step::kWatching;
    save_folder_.reset();
    save_.incomplete = !complete_.value_or(false);
    if (complete_) saves_.push_back(save_);
    machines_.require_sound_journals();
  }
  if (step_ == Step::kWatching && cause_ && !full() && (ending || steady_ns() >= due_)) flush();
}

void FlightRecorder::flush() {
  const std::string cause = *std::exchange(cause_, std::nullopt);
  const std::vector<std::string> taken = folder_.names();
  while (contains(taken, fmt::format("save-{}", ++number_))) {
  }
  save_folder_ = folder_.create_folder(fmt::format("save-{}", number_));
  save_ = {save_folder_->path(), cause};

  Annex& host = machines_.host_record.annex;
  host.trigger = cause;
  host.anchors = {machines_.tracing.clock->anchor()};
  machines_.write_records(false);
  std::size_t index = 0;
  for (JournalWriter* journal : machines_.journals()) journal->open(*save_folder_, index++);

  step_ = Step::kFlushing;
  for (const RecordedGuest& guest : machines_.guests) guest.controller().flush(steady_ns());
  background_([this] { machines_.tracing.capture->flush(); });
}

void FlightRecorder::write() {
  step_ = Step::kWriting;
  complete_.reset();
  machines_.collect_steps();
  machines_.note_new_helpers();
  machines_.write_records(true);
  for (JournalWriter* journal : machines_.journals()) {
    saved_bytes_ += journal->bytes();
    journal->close();
  }
  background_([this] {
    try {
      complete_ = finish_recording(*save_folder_);
    } catch (const Error& error) {
      fail("{}; mend that, then run: tsync-host recover {}", error.what(), save_folder_->path());
    }
  });
}

}  // namespace tsync
