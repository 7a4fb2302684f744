#include "host/session/recorder.h"

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/ftrace/x86.h"
#include "host/spool/finish.h"

namespace tsync {
namespace {

using State = SessionStatus::State;
using Step = Controller::State;

constexpr std::int64_t kTick = 100 * kNsPerMs;
constexpr std::int64_t kFinestTick = 10 * kNsPerMs;

template <class Work>
void naming(const std::string& machine, Work work) {
  try {
    work();
  } catch (const Error& error) {
    fail("{}: {}", machine, error.what());
  }
}

}  // namespace

Recorder::Recorder(EventLoop& loop, SessionConfig config, std::function<void(const SessionStatus&)> publish)
    : loop_(loop), config_(std::move(config)), publish_(std::move(publish)) {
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
    if (phase_ < Phase::kStarting) {
      status_.wrong_usage = dynamic_cast<const UsageError*>(&error) != nullptr;
      abort(State::kFailed, error.what());
    } else if (phase_ <= Phase::kStopping) {
      host_record_.annex.incomplete = error.what();
      phase_ = Phase::kStopping;
    } else if (phase_ == Phase::kFinishing) {
      outcome_ = State::kFailed;
      status_.message = fmt::format("{}; nothing is lost: mend that, then run: tsync-host recover {}",
                                    error.what(), config_.output);
    }
  }
}

void Recorder::in_background(std::function<void()> job) {
  ++background_jobs_;
  workers_.run([this, job = std::move(job)] {
    std::exception_ptr failure;
    try {
      job();
    } catch (...) {
      failure = std::current_exception();
    }
    loop_.post([this, failure] {
      --background_jobs_;
      run([&] {
        if (failure) std::rethrow_exception(failure);
      });
    });
  });
}

void Recorder::tick() {
  run([this] {
    for (Guest& guest : guests_) guest.channel->tick();
    if (phase_ >= Phase::kReady && phase_ <= Phase::kStopping) collect_steps();
    if (phase_ >= Phase::kReady && phase_ <= Phase::kTracing) keep_in_sync();
    if (phase_ == Phase::kTracing) watch_limits();
    publish(status_.state);
  });
  const std::int64_t interval = config_.sync_interval_ns;
  ticker_ =
      loop_.after(interval == 0 ? kTick : std::clamp(interval / 4, kFinestTick, kTick), [this] { tick(); });
}

void Recorder::publish(State state) {
  status_.state = state;
  status_.stopping = phase_ >= Phase::kStopping;
  status_.progress.clear();
  status_.bytes = 0;
  const auto add = [this](const std::string& name, const JournalWriter* journal) {
    if (journal == nullptr) return;
    status_.progress.push_back({name, journal->tally()});
    status_.bytes += journal->bytes();
  };
  add("host", host_journal_.get());
  for (const Guest& guest : guests_) add(guest.address.name, guest.journal.get());
  publish_(status_);
}

bool Recorder::all_reached(Step state) const {
  return std::all_of(guests_.begin(), guests_.end(),
                     [&](const Guest& guest) { return guest.controller().state() >= state; });
}

bool Recorder::any_probing() const {
  return std::any_of(guests_.begin(), guests_.end(),
                     [](const Guest& guest) { return guest.controller().probing(); });
}

void Recorder::advance() {
  if (phase_ <= Phase::kStopping) note_lost_guests();
  if (phase_ >= Phase::kSyncing && phase_ <= Phase::kStopping && !any_probing())
    tracing_.watch->watch_edges(false);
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
      for (Guest& guest : guests_) write_record(guest);
      if (config_.duration_ns) duration_ = loop_.after(*config_.duration_ns, [this] { stop({}); });
      publish(State::kTracing);
      break;
    case Phase::kTracing:
      if (!all_reached(Step::kDone)) break;
      status_.message = "no guest is left";
      phase_ = Phase::kStopping;
      break;
    case Phase::kStopping:
      wind_down();
      break;
    case Phase::kAborting:
    case Phase::kFinishing:
      if (background_jobs_ > 0 || !all_reached(Step::kDone)) break;
      if (tracing_.clock || tracing_.capture) {
        in_background([tracing = std::make_shared<Tracing>(std::move(tracing_))] {
          const Tracing released = std::move(*tracing);
        });
        break;
      }
      if (phase_ == Phase::kAborting && folder_) {
        for (std::size_t i = 0; i <= guests_.size(); ++i) folder_->remove(journal_name(i));
        folder_->remove_if_new();
      }
      folder_.reset();
      publish(outcome_);
      break;
  }
}

void Recorder::connect() {
  require_tracefs();
  const std::vector<Vm> vms = VmDirectory().list();
  std::vector<GuestAddress> addresses;
  for (const GuestConfig& guest : config_.guests) {
    const GuestAddress address = resolve_guest(guest.address, vms);
    const auto same = [&](const GuestAddress& a) {
      return a.cid == address.cid && a.socket_path == address.socket_path;
    };
    if (std::any_of(addresses.begin(), addresses.end(), same))
      fail<UsageError>("the guest {} is named twice; name it once", address.name);
    addresses.push_back(address);
  }
  make_names_distinct(addresses);
  for (const Vm& vm : vms) host_record_.annex.vms.push_back({vm.name, vm.pid, vm.vcpu_threads});

  Folder folder = Folder::create(config_.output, config_.force);
  if (has_journals(folder))
    fail("{0} holds an unfinished recording; run 'tsync-host recover {0}', or remove it", folder.path());
  folder_ = std::move(folder);
  for (GuestAddress& address : addresses) {
    auto channel = std::make_unique<GuestChannel>(loop_, address, config_.port, config_.timeout_ns,
                                                  [this] { run([] {}); });
    guests_.push_back({std::move(address), std::move(channel)});
  }
}

void Recorder::configure() {
  log::debug("connected");
  phase_ = Phase::kConfiguring;
  std::vector<ClockOffer> offers = {{"the host", available_clocks()}};
  for (const Guest& guest : guests_) offers.push_back({guest.address.name, guest.controller().agent().clocks});
  choice_ = choose_clock(config_, offers, x86::tsc_scale);
  if (!choice_.fallback_reason.empty())
    host_record_.annex.notes.push_back("the clock is mono_raw, as " + choice_.fallback_reason);

  for (std::size_t i = 0; i < guests_.size(); ++i) {
    Guest& guest = guests_[i];
    const wire::Hello& agent = guest.controller().agent();
    guest.record = {.annex = {.is_guest = true, .name = guest.address.name, .spec = config_.guest_spec(i)},
                    .clock = choice_.name,
                    .uname = agent.uname,
                    .release = agent.release,
                    .cpu_count = agent.cpu_count,
                    .tighten = config_.sync == SyncMode::kAuto,
                    .cpus_agree = contains(agent.system_wide_clocks, choice_.kernel)};
    guest.journal = std::make_unique<JournalWriter>(*folder_, i + 1);
    guest.channel->store_in(*guest.journal);
    guest.controller().configure(choice_.kernel, guest.record.annex.spec, steady_ns());
  }

  host_record_.annex.name = "host";
  host_record_.annex.spec = config_.host_spec();
  host_record_.clock = choice_.name;
  host_record_.uname = describe_machine();
  host_record_.release = kRelease;
  host_record_.cpu_count = possible_cpus().back() + 1;
  host_journal_ = std::make_unique<JournalWriter>(*folder_, 0);
  in_background([this] {
    naming("host", [this] {
      remove_stale_instances();
      const CaptureSink sink{[this](const Metadata& piece) { host_journal_->append(piece); },
                             [this](const Pages& pages) { host_journal_->append(pages, host_record_.layout); }};
      tracing_.capture = std::make_unique<Capture>(config_.host_spec(), choice_.kernel, sink);
      tracing_.clock = std::make_unique<TraceClock>(choice_.kernel);
      tracing_.watch = std::make_unique<KvmWatch>(choice_.kernel, *tracing_.clock);
    });
  });
}

void Recorder::begin_first_round() {
  log::debug("configured");
  host_record_.layout = tracing_.capture->layout();
  host_record_.scale = choice_.scale;
  if (choice_.counts_tsc()) host_record_.scale.start = static_cast<std::uint64_t>(tracing_.clock->now());
  for (Guest& guest : guests_) {
    write_record(guest);
    naming(guest.address.name, [&] {
      const GuestSync::Host host{config_, choice_, *tracing_.clock, *tracing_.watch};
      guest.sync = std::make_unique<GuestSync>(host, *guest.channel, guest.address.vm, *guest.journal);
    });
    guest.sync->begin_round(GuestSync::Round::kFirst);
    guest.last_round = steady_ns();
  }
  phase_ = Phase::kSyncing;
}

void Recorder::settle() {
  std::vector<std::int32_t> threads;
  bool all_known = true;
  auto& vms = host_record_.annex.vms;
  for (Guest& guest : guests_) {
    naming(guest.address.name, [&] { guest.sync->settle(); });
    write_record(guest);
    const auto& own = guest.sync->threads();
    std::copy_if(own.begin(), own.end(), std::back_inserter(threads),
                 [](std::int32_t thread) { return thread != 0; });
    all_known = all_known && guest.sync->knows_all_threads();
    std::erase_if(vms, [&](const VmThreads& vm) { return vm.pid == guest.sync->vmm_pid(); });
    vms.push_back({guest.address.name, guest.sync->vmm_pid(), own});
  }
  if (all_known) {
    tracing_.capture->limit_defaults("kvm", thread_filter(threads));
    tracing_.watch->limit_edges(thread_filter(threads));
  }
  host_journal_->append(host_record_);
  watch_limits();
  log::debug("synced");
  phase_ = Phase::kReady;
  if (config_.deferred_start) publish(State::kConfigured);
}

void Recorder::start_tracing() {
  if (phase_ != Phase::kReady) return log::warn("the session is not configured, so it cannot be started");
  run([this] { begin_tracing(); });
}

void Recorder::begin_tracing() {
  tracing_.capture->start();
  phase_ = Phase::kStarting;
  for (Guest& guest : guests_) guest.controller().start(steady_ns());
  host_record_.annex.anchors.push_back(tracing_.clock->anchor());
  host_journal_->append(host_record_);
}

void Recorder::write_record(Guest& guest) {
  MachineRecord& record = guest.record;
  record.layout = guest.controller().layout();
  record.scale = host_record_.scale;  // TIME_SHIFT yields the host's ticks
  record.annex.anchors = guest.controller().anchors();
  if (guest.sync) {
    record.vcpu_threads = guest.sync->threads();
    record.annex.notes = guest.sync->notes();
  }
  guest.journal->append(record);
}

void Recorder::note_lost_guests() {
  for (Guest& guest : guests_) {
    if (guest.controller().state() != Step::kFailed || !guest.record.annex.incomplete.empty()) continue;
    const std::string message = guest.address.name + ": " + guest.controller().failure();
    if (phase_ < Phase::kStarting)
      return abort(phase_ == Phase::kConnecting ? State::kConnectionError : State::kFailed, message);
    log::warn(message);
    guest.record.annex.incomplete = guest.controller().failure();
    write_record(guest);
  }
}

void Recorder::collect_steps() {
  tracing_.watch->drain();
  std::map<std::int32_t, std::int32_t> processes;
  for (const KvmWatch::Step& step : tracing_.watch->take_steps()) {
    const auto [known, fresh] = processes.try_emplace(step.thread);
    if (fresh && step.thread != 0) known->second = VmDirectory().process_of(step.thread);
    for (Guest& guest : guests_) guest.round_due = guest.sync->note(step, known->second) || guest.round_due;
  }
}

void Recorder::keep_in_sync() {
  if (config_.sync_interval_ns == 0) return;
  const std::int64_t now = steady_ns();
  for (Guest& guest : guests_) {
    if (guest.controller().ended() || guest.controller().probing()) continue;
    if (!guest.round_due && now - guest.last_round < config_.sync_interval_ns) continue;
    guest.round_due = false;
    guest.last_round = now;
    guest.sync->begin_round(GuestSync::Round::kPeriodic);
  }
}

void Recorder::watch_limits() {
  std::string failure = host_journal_->failure();
  for (const Guest& guest : guests_) {
    if (failure.empty()) failure = guest.journal->failure();
  }
  if (!failure.empty()) throw Error(failure);
  if (phase_ == Phase::kTracing && config_.max_bytes &&
      status_.bytes >= static_cast<std::uint64_t>(*config_.max_bytes)) {
    status_.message = "the size limit was reached";
    phase_ = Phase::kStopping;
  }
}

void Recorder::stop(const std::string& reason) {
  run([&] {
    if (phase_ < Phase::kStarting) return abort(State::kFailed, "stopped before tracing began");
    if (phase_ >= Phase::kStopping) return;
    status_.message = reason;
    phase_ = Phase::kStopping;
  });
}

void Recorder::abandon_guests() {
  stop({});
  run([this] {
    for (Guest& guest : guests_) guest.controller().on_closed("it was not waited for");
  });
}

// The guests stop first, and are probed once more, so that the host's trace and the probes both
// enclose their events.
void Recorder::wind_down() {
  bool settled = true;
  for (Guest& guest : guests_) {
    Controller& controller = guest.controller();
    controller.stop(steady_ns());
    if (controller.state() == Step::kStopped && !controller.probing() &&
        !std::exchange(guest.had_last_round, true)) {
      guest.sync->begin_round(GuestSync::Round::kLast);
    }
    if (controller.state() == Step::kStopped && !controller.probing()) guest.channel->close();
    settled = settled && controller.state() >= Step::kClosing;
  }
  if (all_reached(Step::kStopped) && !std::exchange(host_stopped_, true)) {
    host_record_.annex.anchors.push_back(tracing_.clock->anchor());
    in_background([this] { tracing_.capture->stop(); });
  }
  if (settled && background_jobs_ == 0) finish();
}

void Recorder::finish() {
  log::debug("stopped");
  phase_ = Phase::kFinishing;
  collect_steps();
  for (Guest& guest : guests_) {
    guest.record.closed = true;
    write_record(guest);
  }
  host_record_.closed = true;
  host_journal_->append(host_record_);
  in_background([tracing = std::make_shared<Tracing>(std::move(tracing_))] {
    const Tracing released = std::move(*tracing);
  });
  in_background([this] {
    const bool complete = finish_recording(*folder_);
    log::debug("files written");
    loop_.post([this, complete] { status_.incomplete = !complete; });
  });
}

void Recorder::abort(State state, const std::string& message) {
  phase_ = Phase::kAborting;
  outcome_ = state;
  status_.message = message;
  for (Guest& guest : guests_) guest.channel->close();
}

}  // namespace tsync
