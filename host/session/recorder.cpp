#include "host/session/recorder.h"

#include <algorithm>

#include "common/base/log.h"
#include "host/session/vm_choice.h"
#include "host/spool/finish.h"

namespace tsync {
namespace {

using State = SessionStatus::State;
using Step = Controller::State;

constexpr std::int64_t kTick = 100 * kNsPerMs;
constexpr std::int64_t kStallTick = 25 * kNsPerMs;  // once a stall is over, the events that follow push it out
constexpr std::int64_t kFinestTick = 10 * kNsPerMs;

}  // namespace

Recorder::Recorder(EventLoop& loop, Kernel& own, SessionConfig config,
                   std::function<void(const SessionStatus&)> publish)
    : Machines(own), loop_(loop), config_(std::move(config)), publish_(std::move(publish)) {
  loop_.post([this] {
    run([this] { connect(); });
    tick();
  });
}

void Recorder::run(const std::function<void()>& step) {
  if (status_.over()) return;
  try {
    step();
    for (std::optional<Phase> before; before != phase_;) {
      before = phase_;
      advance();
    }
  } catch (const std::exception& error) {
    handle(error);
  }
}

void Recorder::handle(const std::exception& error) {
  if (phase_ < Phase::kStarting) {
    status_.wrong_usage = dynamic_cast<const UsageError*>(&error) != nullptr;
    abort(State::kFailed, error.what());
  } else if (phase_ <= Phase::kStopping) {
    host_record.annex.incomplete = error.what();
    status_.incomplete = true;
    begin_stopping(error.what());
  } else if (phase_ == Phase::kFinishing) {
    outcome_ = State::kFailed;
    status_.message = fmt::format("{}; nothing is lost: mend that, then run: tsync-host recover {}",
                                  error.what(), config_.output);
  }
}

void Recorder::in_background(Workers& workers, std::function<void()> job, std::function<void()> done) {
  ++background_jobs_;
  workers.run([this, job = std::move(job), done = std::move(done)] {
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    loop_.post([this, failure = std::move(failure), done] {
      --background_jobs_;
      run([&] {
        if (done) done();
        if (failure) std::rethrow_exception(failure);
      });
    });
  });
}

void Recorder::tick() {
  run([this] {
    for (auto* list : {&guests, &joining}) {
      for (RecordedGuest& guest : *list) guest.channel->tick(guest.vcpu_threads());
    }
    // Only here, where no callback of theirs is under way.
    joining.remove_if([this](auto& guest) { return guest.loss_told || phase_ > Phase::kTracing; });
    if (phase_ < Phase::kReady) give_up_slow_agents();
    if (phase_ >= Phase::kReady && phase_ <= Phase::kStopping) collect_steps();
    if (phase_ >= Phase::kReady && phase_ <= Phase::kTracing) keep_in_sync();
    if (flight_ && phase_ >= Phase::kStarting && phase_ <= Phase::kStopping) flight_->poll_stalls();
    if (phase_ == Phase::kTracing) {
      note_host_clocks();
      redial();
      if (steady_ns() >= helpers_due_) {
        note_new_threads();
        note_quotas();
        take_new_vms();
        helpers_due_ = steady_ns() + kNsPerSecond;
      }
      watch_limits();
    }
    publish(status_.state);
  });
  const std::int64_t interval = config_.sync_interval_ns;
  const std::int64_t longest = config_.flight.stall_ns ? kStallTick : kTick;
  ticker_ =
      loop_.after(interval == 0 ? longest : std::clamp(interval / 4, kFinestTick, longest), [this] { tick(); });
}

void Recorder::publish(State state) {
  status_.state = state;
  status_.stopping = phase_ >= Phase::kStopping;
  status_.progress.clear();
  status_.bytes = flight_ ? flight_->saved_bytes() : 0;
  if (flight_ && flight_->saves().size() != status_.saves.size()) status_.saves = flight_->saves();
  if (!flight_ || !flight_->busy()) status_.saves_asked = saves_asked_;
  if (host_journal) {
    status_.progress.push_back({"host", host_journal->tally()});
    for (const RecordedGuest& guest : guests)
      status_.progress.push_back({guest.address.name, guest.journal->tally()});
  }
  for (const JournalWriter* journal : journals()) status_.bytes += journal->bytes();
  publish_(status_);
}

void Recorder::advance() {
  if (phase_ <= Phase::kStopping) note_lost_guests();
  if (flight_ && phase_ >= Phase::kTracing && phase_ <= Phase::kStopping)
    flight_->advance(phase_ == Phase::kStopping);
  if (phase_ == Phase::kTracing) advance_joining();
  if (phase_ >= Phase::kSyncing && phase_ <= Phase::kStopping && !any_probing())
    tracer->kvm().watch_edges(false);

  switch (phase_) {
    case Phase::kConnecting:
      if (all_reached(Step::kGreeted)) configure();
      break;
    case Phase::kConfiguring:
      if (background_jobs_ == 0 && all_reached(Step::kConfigured)) begin_first_round();
      break;
    case Phase::kSyncing:
      if (!any_probing()) settle();
      break;
    case Phase::kReady:
      if (!config_.deferred_start) begin_tracing();
      break;
    case Phase::kStarting:
      if (!all_reached(Step::kTracing)) break;
      phase_ = Phase::kTracing;
      publish(State::kTracing);
      if (config_.duration_ns) duration_ = loop_.after(*config_.duration_ns, [this] { stop(); });
      write_records(false);
      break;
    case Phase::kTracing:
      if (flight_ && flight_->full() && !flight_->busy()) begin_stopping("the last of --saves is made");
      break;
    case Phase::kStopping:
      if (!flight_ || !flight_->busy()) wind_down();
      break;
    case Phase::kAborting:
    case Phase::kFinishing:
      if (background_jobs_ == 0 && all_reached(Step::kDone)) release();
      break;
  }
}

void Recorder::start_tracing() {
  if (phase_ != Phase::kReady) return log::warn("the session is not configured, so it cannot be started");
  run([this] { begin_tracing(); });
}

void Recorder::save(const std::string& cause) {
  ++saves_asked_;
  if (!flight_ || phase_ < Phase::kStarting || phase_ > Phase::kTracing)
    return log::warn("nothing is saved, as no flight recorder is tracing");
  run([&] { flight_->trigger(cause); });
}

void Recorder::note_silence(RecordedGuest& guest) {
  const bool unheard =
      !guest.channel->held_up() && steady_ns() - guest.controller().last_heard() > config_.timeout_ns;
  if (std::exchange(guest.silence_told, unheard) == unheard) return;
  const std::string& name = guest.address.name;
  if (!unheard) {
    log::info(name + " answers again");
    if (flight_ && !flight_->collecting()) flight_->trigger("the return of " + name);
    return;
  }
  log::warn(fmt::format("{} has been silent for {}, {}; the recording goes on", name,
                        format_duration(config_.timeout_ns),
                        guest.channel->stands_still() ? "as it is paused or starved" : "although it runs"));
  if (flight_) flight_->trigger("the silence of " + name);
}

void Recorder::note_lost_guests() {
  if (phase_ < Phase::kReady) {
    for_each_guest([this](RecordedGuest& guest) {
      if (may_lack_agent(guest) && guest.controller().state() == Step::kFailed)
        throw Error(guest.channel->failure());
    });
  }
  for (RecordedGuest& guest : guests) {
    Controller& controller = guest.controller();
    if (guest.journal && guest.earlier_bytes + guest.journal->bytes() > config_.max_guest_bytes) {
      controller.on_closed(
          fmt::format("it sent more than {}; raise --max-guest-size", format_size(config_.max_guest_bytes)),
          Controller::Fault::kMisconduct);
    }
    if (phase_ >= Phase::kTracing && controller.state() < Step::kStopped) note_silence(guest);
    if (controller.state() != Step::kFailed || std::exchange(guest.loss_told, true)) continue;
    const std::string message = guest.address.name + ": " + guest.channel->failure();
    if (phase_ == Phase::kConnecting) return abort(State::kConnectionError, with_offer_of_no_agent(message));
    if (phase_ < Phase::kStarting && !may_lack_agent(guest)) return abort(State::kFailed, message);
    log::warn(message);
    status_.incomplete = true;
    guest.record.annex.incomplete = guest.channel->failure();
    write_record(guest);
    if (flight_) flight_->trigger("the loss of " + guest.address.name);
    plan_rejoin(guest);
  }
}

void Recorder::watch_limits() {
  require_sound_journals();
  if (config_.max_bytes && status_.bytes >= static_cast<std::uint64_t>(*config_.max_bytes))
    begin_stopping("the size limit was reached");
}

void Recorder::begin_stopping(const std::string& reason) {
  if (std::exchange(phase_, Phase::kStopping) != Phase::kStopping || status_.message.empty())
    status_.message = reason;
}

void Recorder::stop() {
  run([this] {
    if (phase_ < Phase::kStarting) return abort(State::kFailed, "stopped before tracing began");
    if (phase_ < Phase::kStopping) begin_stopping({});
  });
}

void Recorder::abandon_guests() {
  stop();
  run([this] {
    for (RecordedGuest& guest : guests) guest.controller().on_closed("it was not waited for");
  });
}

// The guests stop first, and are probed once more, so that the host's trace and the probes both
// enclose their events.
void Recorder::wind_down() {
  bool settled = true;
  for (RecordedGuest& guest : guests) {
    Controller& controller = guest.controller();
    // A flight recorder has saved all that it will, and need not wait for a guest that does not answer.
    if (flight_ && (controller.state() == Step::kHolding || guest.channel->stands_still())) {
      guest.loss_told = true;
      controller.on_closed("it was not waited for");
    }
    controller.stop(steady_ns());
    if (controller.state() == Step::kStopped && !controller.probing() &&
        !std::exchange(guest.had_last_round, true))
      guest.sync->begin_round(GuestSync::Round::kLast, steady_ns());
    if (controller.state() == Step::kStopped && !controller.probing()) guest.channel->close();
    settled = settled && controller.state() >= Step::kClosing;
  }
  if (all_reached(Step::kStopped) && !std::exchange(host_stopped_, true)) {
    note_host_clocks();
    sample_vcpus();
    in_background(workers_, [this] { tracer->stop(); });
  }
  if (settled && background_jobs_ == 0) finish();
}

void Recorder::finish() {
  log::debug("stopped");
  phase_ = Phase::kFinishing;
  collect_steps();
  note_new_threads();
  note_quotas();
  write_records(true);
  release();
  if (flight_) return;
  in_background(finisher_, [this, written = disk.run([] {}).share()] {
    written.wait();
    const bool complete = finish_recording(*folder_).complete;
    log::debug("files written");
    loop_.post([this, complete] { status_.incomplete = !complete; });
  });
}

void Recorder::abort(State state, const std::string& message) {
  phase_ = Phase::kAborting;
  outcome_ = state;
  status_.message = message;
  for (RecordedGuest& guest : guests) guest.channel->close();
}

// First the instances, which take a while to remove; when called again, the folder.
void Recorder::release() {
  if (tracer) {
    joining.clear();
    return in_background(
        workers_, [held = std::make_shared<std::unique_ptr<HostTracer>>(std::move(tracer))] { held->reset(); });
  }
  disk.run([] {}).wait();
  if (folder_ && phase_ == Phase::kAborting) {
    for (std::size_t i = 0; i <= guests.size(); ++i) folder_->remove(journal_name(i));
  }
  if (folder_) folder_->remove_if_new();
  folder_.reset();
  publish(outcome_);
}

}  // namespace tsync
