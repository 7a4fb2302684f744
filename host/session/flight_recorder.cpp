#include "host/session/flight_recorder.h"

#include <algorithm>

#include "common/base/text.h"
#include "host/spool/finish.h"

namespace tsync {
namespace {

// Both count from a save's first trigger, on top of --post-trigger.
constexpr std::int64_t kOpenToTriggers = 10 * kNsPerSecond;
constexpr std::int64_t kLongestSave = 120 * kNsPerSecond;

}  // namespace

FlightRecorder::FlightRecorder(const SessionConfig& config, Machines& machines, const Folder& folder, Jobs jobs)
    : config_(config),
      machines_(machines),
      folder_(folder),
      jobs_(std::move(jobs)),
      taken_names_(folder.names()) {}

void FlightRecorder::trigger(const std::string& cause) { take({cause}); }

void FlightRecorder::take(Trigger trigger) {
  const std::int64_t now = this->now();
  if (ending_since_) return;
  if (step_ != Step::kWatching && now - began_ < config_.flight.post_trigger_ns + kOpenToTriggers) {
    if (trigger.stall) followed_.push_back(*trigger.stall);
    again_ = again_ || step_ != Step::kFollowing;
  } else if (step_ != Step::kWatching && trigger.stall) {
    // It lies in this save, as far as that goes.
    outlasting_.push_back(*trigger.stall);
  } else if (step_ != Step::kFollowing && !next_ && !full()) {
    next_ = std::move(trigger);
  }
}

std::string FlightRecorder::describe(const StallDetector::Stall& stall) const {
  for (const VmThreads& vm : machines_.host_record.annex.vms) {
    const auto vcpu = std::find(vm.vcpus.begin(), vm.vcpus.end(), raw(stall.thread));
    if (vcpu != vm.vcpus.end()) return fmt::format("{} vCPU {} waiting", vm.name, vcpu - vm.vcpus.begin());
  }
  return "a vCPU waiting";
}

void FlightRecorder::poll_stalls() {
  if (!machines_.stalls) return;
  StallDetector& detector = *machines_.stalls;
  for (const StallDetector::Stall& stall : detector.take({machines_.tracer->feed(detector)}))
    take({fmt::format("{} {} or more", describe(stall), format_duration(stall.length.count)), stall});

  const auto ended = [&](const StallDetector::Stall& stall) { return !detector.goes_on(stall); };
  if (std::erase_if(followed_, ended) > 0) due_ = std::max(due_, now() + config_.flight.post_trigger_ns);
  const auto over = std::find_if(outlasting_.begin(), outlasting_.end(), ended);
  if (over != outlasting_.end() && step_ > Step::kProbing) return;  // told once this save is closed
  if (over != outlasting_.end() && step_ == Step::kWatching)
    take({fmt::format("the end of {}, which began in save-{}", describe(*over), number_)});
  std::erase_if(outlasting_, ended);
}

void FlightRecorder::advance(bool ending) {
  for (const RecordedGuest& guest : machines_.guests) {
    if (const auto cause = guest.controller().take_trigger()) trigger(*cause + " in " + guest.address.name);
  }
  if (ending && !ending_since_) ending_since_ = now();
  for (std::optional<Step> before; before != step_;) {
    before = step_;
    step();
  }
}

// A VM that stands still is the stall to follow, and its buffers are safe meanwhile.
bool FlightRecorder::awaits(const RecordedGuest& guest) const {
  if (guest.controller().state() != Controller::State::kHolding || guest.controller().silent()) return false;
  const std::int64_t now = this->now();
  if (guest.channel->held_up()) return true;
  if (ending_since_ && now - *ending_since_ > 6 * config_.timeout_ns) return false;
  return now - began_ < config_.flight.post_trigger_ns + kLongestSave + config_.timeout_ns;
}

// The guests end first, and are probed once more, so that the host's trace and the probes enclose their events.
void FlightRecorder::step() {
  const std::int64_t now = this->now();
  const auto& guests = machines_.guests;
  const auto& stalls = machines_.stalls;
  const bool overdue = ending_since_ || now - began_ > config_.flight.post_trigger_ns + kLongestSave;
  switch (step_) {
    case Step::kWatching:
      if (next_) begin(*std::exchange(next_, std::nullopt));
      break;
    case Step::kFollowing:
      if (!overdue && (now < due_ || !followed_.empty())) break;
      for (const RecordedGuest& guest : guests) guest.controller().hold(steady_ns());
      step_ = Step::kHoldingGuests;
      break;
    case Step::kHoldingGuests:
      if (machines_.any_probing() ||
          std::any_of(guests.begin(), guests.end(), [this](auto& g) { return awaits(g); }))
        break;
      for (const RecordedGuest& guest : guests) {
        if (guest.controller().state() == Controller::State::kTracing)
          guest.sync->begin_round(GuestSync::Round::kLast, steady_ns());
      }
      step_ = Step::kProbing;
      break;
    case Step::kProbing:
      if (!machines_.any_probing()) hold_host();
      break;
    case Step::kHoldingHost:
      break;
    case Step::kSettling:
      if (again_ && !overdue) return release();
      if (overdue || !stalls || !stalls->undecided_about({cut_})) write();
      break;
  }
}

void FlightRecorder::begin(const Trigger& trigger) {
  while (contains(taken_names_, fmt::format("save-{}", ++number_))) {
  }
  ++begun_;
  began_ = now();
  MachineRecord& host = machines_.host_record;
  host.annex.trigger = trigger.cause;
  host.trigger_stamp = machines_.tracer->kvm().now().count;
  host.stall_age_ns = trigger.stall ? began_ - trigger.stall->since.count : 0;
  host.stall_cpu = trigger.stall ? raw(trigger.stall->cpu) : 0;
  if (trigger.stall) followed_.push_back(*trigger.stall);
  machines_.write_records(false);

  save_folder_ = std::make_shared<std::optional<Folder>>();
  for (std::size_t index = 0; JournalWriter * journal : machines_.journals()) {
    journal->open(
        [&parent = folder_, save = save_folder_, name = fmt::format("save-{}", number_), number = index++] {
          if (!*save) *save = parent.create_folder(name);
          return (*save)->create_file(journal_name(number));
        },
        JournalWriter::Use::kAgain);
  }
  release();
  machines_.sample_vcpus();
}

void FlightRecorder::release() {
  machines_.tracer->release();
  for (const RecordedGuest& guest : machines_.guests) guest.controller().release();
  due_ = now() + config_.flight.post_trigger_ns;
  again_ = false;
  step_ = Step::kFollowing;
}

void FlightRecorder::hold_host() {
  step_ = Step::kHoldingHost;
  machines_.sample_vcpus();
  jobs_.quick(
      [this] {
        machines_.tracer->hold();
        machines_.note_processes();
      },
      [this] {
        cut_ = now();
        step_ = Step::kSettling;
      });
}

void FlightRecorder::write() {
  step_ = Step::kWatching;
  machines_.collect_steps();
  machines_.note_new_threads();
  machines_.note_quotas();
  machines_.note_host_clocks();

  // What this save lacks is no fault of the next.
  std::vector<std::string*> lacks;
  const auto mark = [&](MachineRecord& record, const char* lack) {
    if (record.annex.incomplete.empty()) lacks.push_back(&(record.annex.incomplete = lack));
  };
  if (!followed_.empty()) mark(machines_.host_record, "the stall had not ended when the save did");
  for (RecordedGuest& guest : machines_.guests) {
    if (guest.controller().state() == Controller::State::kHolding)
      mark(guest.record, "it did not answer in time; what it sends later goes into the next save");
  }
  machines_.write_records(true);
  for (std::string* lack : lacks) lack->clear();
  for (const StallDetector::Stall& stall : std::exchange(followed_, {})) outlasting_.push_back(stall);
  for (JournalWriter* journal : machines_.journals()) {
    saved_bytes_ += journal->bytes();
    journal->close();
  }

  ++unwritten_;
  auto save =
      std::make_shared<SessionStatus::Save>(SessionStatus::Save{.cause = machines_.host_record.annex.trigger});
  const auto finish = [save, folder = std::exchange(save_folder_, {}),
                       written = machines_.disk.run([] {}).share()] {
    written.wait();
    const std::optional<Folder> held = std::exchange(*folder, std::nullopt);
    if (!held) return;  // the journals' failure tells why
    try {
      const Finished result = finish_recording(*held);
      *save = {held->path(), save->cause, result.reach_ns, !result.complete};
    } catch (const Error& error) {
      fail("{}; mend that, then run: tsync-host recover {}", error.what(), held->path());
    }
  };
  jobs_.slow(finish, [this, save] {
    --unwritten_;
    if (!save->folder.empty()) saves_.push_back(*save);
  });
}

}  // namespace tsync
