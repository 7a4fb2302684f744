#include <algorithm>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/ftrace/x86.h"
#include "host/session/recorder.h"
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
  for (const Vm& vm : vms)
    host_record.annex.vms.push_back({vm.name, vm.pid, vm.vcpu_threads, vm.helper_threads});

  Folder folder = Folder::create(config_.output, config_.force);
  if (has_journals(folder))
    fail("{0} holds an unfinished recording; run 'tsync-host recover {0}', or remove it", folder.path());
  folder_ = std::move(folder);

  for (GuestAddress& address : addresses) {
    auto channel = std::make_unique<GuestChannel>(loop_, address, config_.port, config_.timeout_ns,
                                                  [this] { run([] {}); });
    guests.push_back({std::move(address), std::move(channel)});
  }
}

void Recorder::configure() {
  log::debug("connected");
  phase_ = Phase::kConfiguring;
  std::vector<ClockOffer> offers = {{"the host", available_clocks()}};
  for (const RecordedGuest& guest : guests)
    offers.push_back({guest.address.name, guest.controller().agent().clocks});
  choice_ = choose_clock(config_, offers, x86::tsc_scale);
  if (!choice_.fallback_reason.empty())
    host_record.annex.notes.push_back("the clock is mono_raw, as " + choice_.fallback_reason);

  const auto journal_for = [this](std::size_t machine) {
    return config_.flight.enabled ? std::make_unique<JournalWriter>()
                                  : std::make_unique<JournalWriter>(*folder_, machine);
  };
  for (std::size_t i = 0; i < guests.size(); ++i) {
    RecordedGuest& guest = guests[i];
    const wire::Hello& agent = guest.controller().agent();
    guest.record = {.annex = {.is_guest = true, .name = guest.address.name, .spec = config_.guest_spec(i)},
                    .clock = choice_.name,
                    .uname = agent.uname,
                    .release = agent.release,
                    .cpu_count = agent.cpu_count,
                    .tighten = config_.sync == SyncMode::kAuto,
                    .cpus_agree = contains(agent.system_wide_clocks, choice_.kernel)};
    guest.journal = journal_for(i + 1);
    guest.channel->store_in(*guest.journal);
    guest.controller().configure(choice_.kernel, guest.record.annex.spec, steady_ns());
  }

  host_record.annex.name = "host";
  host_record.annex.spec = config_.host_spec();
  host_record.clock = choice_.name;
  host_record.uname = describe_machine();
  host_record.release = kRelease;
  host_record.cpu_count = possible_cpus().back() + 1;
  host_journal = journal_for(0);
  in_background([this] { naming("host", [this] { set_up_host(); }); });
}

void Recorder::set_up_host() {
  remove_stale_instances();
  const CaptureSink sink{
      [this](const Metadata& piece) { host_journal->append(piece); },
      [this](std::uint32_t cpu, std::string_view pages) {
        host_journal->append_pages(cpu, pages, host_record.layout);
      },
      [this](const std::string& cause) { loop_.post([this, cause] { save(cause + " on the host"); }); }};
  tracing.capture = std::make_unique<Capture>(config_.host_spec(), choice_.kernel, sink);
  tracing.clock = std::make_unique<TraceClock>(choice_.kernel);
  tracing.watch = std::make_unique<KvmWatch>(choice_.kernel, *tracing.clock);
  if (config_.flight.stall_ns) tracing.stalls = std::make_unique<StallWatch>();
}

void Recorder::begin_first_round() {
  log::debug("configured");
  host_record.layout = tracing.capture->layout();
  host_record.scale = choice_.scale;
  if (choice_.counts_tsc()) host_record.scale.start = static_cast<std::uint64_t>(tracing.clock->now());
  for (RecordedGuest& guest : guests) {
    write_record(guest);
    naming(guest.address.name, [&] {
      const GuestSync::Host host{config_, choice_, *tracing.clock, *tracing.watch};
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
  auto& vms = host_record.annex.vms;
  for (RecordedGuest& guest : guests) {
    naming(guest.address.name, [&] { guest.sync->settle(); });
    const auto& own = guest.sync->threads();
    std::copy_if(own.begin(), own.end(), std::back_inserter(threads),
                 [](std::int32_t thread) { return thread != 0; });
    all_known = all_known && guest.sync->knows_all_threads();
    std::erase_if(vms, [&](const VmThreads& vm) { return vm.pid == guest.sync->vmm_pid(); });
    vms.push_back({guest.address.name, guest.sync->vmm_pid(), own, guest.address.vm.helper_threads});
  }
  if (all_known) {
    tracing.capture->limit_defaults(vcpu_events(), thread_filter(threads));
    tracing.watch->limit_edges(thread_filter(threads));
  }
  if (tracing.stalls) {
    if (threads.empty()) fail("--trigger-stall cannot tell the vCPUs' threads; 'tsync-host doctor' says why");
    tracing.stalls->follow(threads, *config_.flight.stall_ns);
  }
  if (config_.flight.enabled)
    flight_.emplace(config_.flight, static_cast<Machines&>(*this), *folder_,
                    [this](auto job) { in_background(std::move(job)); });
  write_records(false);
  require_sound_journals();

  log::debug("synced");
  phase_ = Phase::kReady;
  if (config_.deferred_start) publish(SessionStatus::State::kConfigured);
}

// The host goes first, so that its trace encloses the guests'.
void Recorder::begin_tracing() {
  tracing.capture->start();
  phase_ = Phase::kStarting;
  for (RecordedGuest& guest : guests) guest.controller().start(steady_ns());
  host_record.annex.anchors.push_back(tracing.clock->anchor());
}

}  // namespace tsync
