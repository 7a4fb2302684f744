#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/ftrace/description.h"
#include "host/session/host_key.h"
#include "host/session/recorder.h"
#include "host/spool/disk_floor.h"
#include "host/spool/finish.h"

namespace tsync {
namespace {

template <class Work>
void naming(const std::string& machine, Work work) {
  try {
    work();
  } catch (const Error& error) {
    fail("{}: {}", machine, error.what());
  }
}

}  // namespace

void Recorder::connect() {
  kernel.require_access();
  key_ = load_host_key();
  const std::vector<Vm> vms = kernel.vms().list();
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
  for (const Vm& vm : vms)
    host_record.annex.vms.push_back({vm.name, vm.pid, vm.vcpu_threads, vm.helper_threads});

  Folder folder = Folder::create(config_.output, config_.force);
  if (has_journals(folder))
    fail("{0} holds an unfinished recording; run 'tsync-host recover {0}', or remove it", folder.path());
  folder_ = std::move(folder);

  require_room(folder_->handle(), 0);
  for (GuestAddress& address : addresses) guests.push_back(dial(guests.size(), std::move(address)));
}

RecordedGuest Recorder::dial(std::size_t slot, GuestAddress address) {
  auto channel = std::make_unique<GuestChannel>(loop_, address, *key_, config_.port, config_.timeout_ns,
                                                [this] { run([] {}); });
  return {.slot = slot, .address = std::move(address), .channel = std::move(channel)};
}

std::size_t Recorder::chunk_bytes() const {
  std::size_t cpus = possible_cpus().back() + 1;
  for (const RecordedGuest& guest : guests) cpus += guest.controller().agent().cpu_count;
  return Chunk::bytes_for(cpus);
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
      std::make_unique<JournalWriter>(disk, kQueueBytes, JournalWriter::Packer::kDisk, chunk_bytes());
  guest.journal->append(guest.record);
  guest.channel->store_in(*guest.journal, disk, {choice_.scale, choice_.counts_ns()});
  guest.controller().configure(choice_.kernel_name(), guest.record.annex.spec, steady_ns());
}

void Recorder::configure() {
  log::debug("connected");
  phase_ = Phase::kConfiguring;
  std::vector<ClockOffer> offers = {{"the host", kernel.clocks()}};
  for (const RecordedGuest& guest : guests)
    offers.push_back({guest.address.name, guest.controller().agent().clocks});
  choice_ = choose_clock(config_, offers, [this] { return kernel.tsc_scale(); });
  if (!choice_.fallback_reason.empty())
    host_record.annex.notes.push_back("the clock is mono_raw, as " + choice_.fallback_reason);

  for (RecordedGuest& guest : guests) {
    configure(guest);
    open_journal(*guest.journal, guest.slot + 1);
  }

  constexpr std::size_t kQueueBytes = 64 << 20;
  host_record.annex.name = "host";
  host_record.annex.spec = config_.host_spec();
  host_record.clock = choice_.name();
  host_record.uname = describe_machine();
  host_record.release = kRelease;
  host_record.cpu_count = possible_cpus().back() + 1;
  host_anchors = {choice_.scale, choice_.counts_ns()};
  host_journal =
      std::make_unique<JournalWriter>(disk, kQueueBytes, JournalWriter::Packer::kCaller, chunk_bytes());
  host_journal->append(host_record);
  open_journal(*host_journal, 0);
  in_background(workers_, [this] { naming("host", [this] { set_up_host(); }); });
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
  for (RecordedGuest& guest : guests) naming(guest.address.name, [&] { begin_sync(guest); });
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
  for (RecordedGuest& guest : guests) {
    naming(guest.address.name, [&] { guest.sync->settle(); });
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
