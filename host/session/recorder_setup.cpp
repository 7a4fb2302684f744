#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/ftrace/description.h"
#include "host/session/host_key.h"
#include "host/session/recorder.h"
#include "host/session/vm_choice.h"
#include "host/spool/disk_floor.h"
#include "host/spool/finish.h"

namespace tsync {

void Recorder::connect() {
  kernel.require_access();

  const std::vector<Vm> vms = kernel.vms().list();
  std::vector<GuestAddress> addresses = choose_vms(config_, vms);
  if (config_.all) newcomers_.emplace(kernel.vms());
  for (const Vm& vm : vms)
    host_record.annex.vms.push_back({vm.name, vm.pid, vm.vcpu_threads, vm.helper_threads});

  Folder folder = Folder::create(config_.output, config_.force);
  if (has_journals(folder))
    fail("{0} holds an unfinished recording; run 'tsync-host recover {0}', or remove it", folder.path());
  folder_ = std::move(folder);

  require_room(folder_->handle(), 0);
  for (std::size_t slot = 0; slot < addresses.size(); ++slot) {
    GuestAddress& address = addresses[slot];
    if (config_.no_agent || (address.cid == 0 && address.socket_path.empty())) {
      take_host_side(address, config_.no_agent ? "no agent was asked" : "it has no vsock device of the host's");
      continue;
    }
    if (!key_) key_ = load_host_key();
    guests.push_back(dial(slot, std::move(address)));
  }
}

void Recorder::for_each_guest(const std::function<void(RecordedGuest&)>& step) {
  for (auto next = guests.begin(); next != guests.end();) {
    RecordedGuest& guest = *next++;
    try {
      step(guest);
    } catch (const Error& error) {
      if (!may_lack_agent(guest)) fail("{}: {}", guest.address.name, error.what());
      give_up_agent(guest, error.what());
    }
  }
}

// It is not destroyed here, where a callback of its own may be under way.
void Recorder::give_up_agent(RecordedGuest& guest, const std::string& reason) {
  log::debug(fmt::format("{} is recorded without its agent: {}", guest.address.name, reason));
  guest.controller().on_closed(reason);
  guest.loss_told = true;
  take_host_side(guest.address, reason);
  joining.splice(joining.end(), guests,
                 std::find_if(guests.begin(), guests.end(), [&](auto& each) { return &each == &guest; }));
}

// A guest that was not named may not hold up the rest, even if it stands still or only sends heartbeats.
void Recorder::give_up_slow_agents() {
  const std::int64_t waited = steady_ns() - began_;
  for_each_guest([&](RecordedGuest& guest) {
    const Controller& controller = guest.controller();
    const bool is_late =
        controller.state() < Controller::State::kGreeted
            ? waited > config_.timeout_ns
            : (controller.state() < Controller::State::kConfigured && phase_ > Phase::kConnecting) ||
                  controller.probing();
    if (may_lack_agent(guest) && is_late &&
        (phase_ == Phase::kConnecting || waited > std::max(4 * config_.timeout_ns, 30 * kNsPerSecond)))
      fail("it did not get ready in time");
  });
}

void Recorder::take_new_vms() {
  constexpr std::size_t kMostListed = 2048;
  if (!newcomers_ || std::exchange(seeks_newcomers_, true)) return;
  const auto found = std::make_shared<std::vector<Vm>>();
  const auto look = [this, found] { *found = newcomers_->look(steady_ns()).value_or(std::vector<Vm>()); };
  in_background(workers_, look, [this, found] {
    seeks_newcomers_ = false;
    auto& listed = host_record.annex.vms;
    const std::size_t before = listed.size();
    std::set<std::string> names;
    for (const VmThreads& vm : listed) names.insert(vm.name);
    for (const Vm& vm : *found) {
      if (phase_ != Phase::kTracing || listed.size() >= kMostListed ||
          std::any_of(listed.begin(), listed.end(), [&](auto& each) { return each.pid == vm.pid; }))
        continue;
      // One that is being reached again will be listed when it is.
      if (std::any_of(guests.begin(), guests.end(), [&](auto& guest) { return guest.address.name == vm.name; }))
        continue;
      take_host_side({distinct_name(vm.name, names), 0, {}, vm}, "it started after the recording did");
    }
    if (listed.size() == before) return;
    host_journal->append(host_record);
    follow_threads();
  });
}

RecordedGuest Recorder::dial(std::size_t slot, GuestAddress address) {
  auto channel = std::make_unique<GuestChannel>(loop_, address, *key_, config_.port, config_.timeout_ns,
                                                [this] { run([] {}); });
  return {.slot = slot, .address = std::move(address), .channel = std::move(channel)};
}

// A flight recorder's journals have files only during a save.
void Recorder::open_journal(JournalWriter& journal, std::size_t number) {
  if (config_.flight.enabled) return;
  journal.open([this, number] { return folder_->create_file(journal_name(number)); },
               JournalWriter::Use::kOnce);
}

void Recorder::configure(RecordedGuest& guest) {
  constexpr std::size_t kQueueBytes = 4 << 20;
  const wire::Hello& agent = guest.controller().agent();
  guest.record = {
      .annex = {.is_guest = true, .name = guest.address.name, .spec = config_.guest_spec(guest.slot)},
      .clock = choice_.name(),
      .uname = agent.uname,
      .release = agent.release,
      .cpu_count = agent.cpu_count,
      .tighten = config_.sync == SyncMode::kAuto,
      .cpus_agree = contains(agent.system_wide_clocks, choice_.kernel_name())};
  guest.journal =
      std::make_unique<JournalWriter>(disk, kQueueBytes, JournalWriter::Packer::kDisk, chunk_bytes_);
  guest.journal->append(guest.record);
  guest.channel->store_in(*guest.journal, disk, {choice_.scale, choice_.counts_ns()});
  guest.controller().configure(choice_.kernel_name(), guest.record.annex.spec, steady_ns());
}

void Recorder::configure() {
  log::debug("connected");
  phase_ = Phase::kConfiguring;
  std::vector<ClockOffer> offers = {{"the host", kernel.clocks()}};
  std::size_t cpus = possible_cpus().back() + 1;
  for (const RecordedGuest& guest : guests) {
    if (!may_lack_agent(guest)) offers.push_back({guest.address.name, guest.controller().agent().clocks});
    cpus += guest.controller().agent().cpu_count;
  }
  chunk_bytes_ = Chunk::bytes_for(cpus);
  choice_ = choose_clock(config_, offers, [this] { return kernel.tsc_scale(); });
  for_each_guest([this](RecordedGuest& guest) {
    if (!contains(guest.controller().agent().clocks, choice_.kernel_name()))
      fail("it has no clock '{}'", choice_.kernel_name());
    configure(guest);
  });
  config_.no_agent = guests.empty();

  constexpr std::size_t kQueueBytes = 64 << 20;
  std::vector<VmThreads> vms = std::move(host_record.annex.vms);
  host_record = host_record_for(config_, choice_);
  host_record.annex.vms = std::move(vms);
  host_anchors = {choice_.scale, choice_.counts_ns()};
  host_journal =
      std::make_unique<JournalWriter>(disk, kQueueBytes, JournalWriter::Packer::kCaller, chunk_bytes_);
  host_journal->append(host_record);
  open_journal(*host_journal, 0);
  in_background(workers_, [this] {
    try {
      set_up_host();
    } catch (const Error& error) {
      fail("host: {}", error.what());
    }
  });
}

void Recorder::set_up_host() {
  const CaptureSink sink{
      [this](const Metadata& piece) { host_journal->append(piece); },
      [this](std::uint32_t cpu, std::string_view pages) {
        host_journal->append_pages(cpu, pages, host_record.layout);
        host_journal->await_room();
      },
      [this](const std::string& cause) { loop_.post([this, cause] { save(cause + " on the host"); }); },
      [this](const std::string& problem) {
        loop_.post([this, problem] { run([&] { fail("host: {}", problem); }); });
      }};
  tracer = kernel.trace(config_, choice_, sink);
  if (!config_.flight.enabled) note_processes();
}

void Recorder::begin_first_round() {
  log::debug("configured");
  host_record.layout = tracer->layout();
  host_record.scale = choice_.scale;
  if (choice_.counts_tsc()) host_record.scale.start = static_cast<std::uint64_t>(tracer->kvm().now().count);
  for_each_guest([this](RecordedGuest& guest) { begin_sync(guest); });
  phase_ = Phase::kSyncing;
}

void Recorder::begin_sync(RecordedGuest& guest) {
  write_record(guest);
  Vm& vm = guest.address.vm;
  // Behind a Unix socket is the VMM itself, or a daemon such as vhost-device-vsock.
  if (auto peer = kernel.vms().find(guest.channel->peer_pid())) vm = std::move(*peer);
  guest.sync = std::make_unique<GuestSync>(
      GuestSync::Host{config_, choice_, tracer->kvm()}, guest.controller(), vm,
      [&journal = *guest.journal](const VcpuEvidence& more) { journal.append(more); });
  guest.channel->probe_with(*guest.sync);
  guest.sync->begin_round(GuestSync::Round::kFirst, steady_ns());
}

void Recorder::list_threads(const RecordedGuest& guest) {
  auto& vms = host_record.annex.vms;
  const std::int32_t pid = guest.sync->vmm_pid();
  std::erase_if(
      vms, [&](const VmThreads& vm) { return vm.pid == pid && (pid != 0 || vm.name == guest.address.name); });
  std::vector<std::int32_t> helpers = guest.address.vm.helper_threads;
  std::erase_if(helpers, [&](std::int32_t thread) {
    return guest.address.vm.pid != pid || contains(guest.sync->threads(), thread);
  });
  vms.push_back({guest.address.name, pid, guest.sync->threads(), std::move(helpers)});
}

void Recorder::settle() {
  for_each_guest([](RecordedGuest& guest) { guest.sync->settle(); });
  for (std::size_t number = 0; RecordedGuest & guest : guests) {
    open_journal(*guest.journal, ++number);
    list_threads(guest);
  }
  note_new_threads();
  if (config_.flight.stall_ns) {
    if (recorded_threads().vcpus.empty())
      fail("--trigger-stall cannot tell the vCPUs' threads; 'tsync-host doctor' says why");
    stalls.emplace(HostDuration{*config_.flight.stall_ns});
  }
  follow_threads();
  note_quotas();
  if (config_.flight.enabled) {
    const auto on = [this](Workers& workers) {
      return [this, &workers](auto job, auto done) { in_background(workers, std::move(job), std::move(done)); };
    };
    flight_.emplace(config_, static_cast<Machines&>(*this), *folder_,
                    FlightRecorder::Jobs{on(workers_), on(finisher_)});
  }
  write_records(false);
  require_sound_journals();

  log::debug("synced");
  phase_ = Phase::kReady;
  if (config_.deferred_start) publish(SessionStatus::State::kConfigured);
}

// The host goes first, so that its trace encloses the guests'.
void Recorder::begin_tracing() {
  tracer->start();
  phase_ = Phase::kStarting;
  for (RecordedGuest& guest : guests) guest.controller().start(steady_ns());
  note_host_clocks();
  sample_vcpus();
}

}  // namespace tsync
