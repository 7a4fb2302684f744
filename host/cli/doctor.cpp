#include <unistd.h>

#include <map>

#include "common/base/text.h"
#include "common/ftrace/instance.h"
#include "common/ftrace/x86.h"
#include "host/cli/commands.h"
#include "host/cli/json.h"
#include "host/cli/table.h"
#include "host/session/guest_channel.h"
#include "host/session/host_key.h"
#include "host/vm/proc_facts.h"

namespace tsync {
namespace {

enum class Need { kRequired, kOptional };

class Checklist {
 public:
  // `test` returns what it found, or throws what is wrong and how to mend it.
  bool check(const std::string& machine, const std::string& subject, Need need,
             const std::function<std::string()>& test) {
    std::string status = "ok";
    std::string detail;
    try {
      detail = test();
    } catch (const Error& error) {
      status = need == Need::kRequired ? "failed" : "limited";
      detail = error.what();
    }
    failed_ = failed_ || status == "failed";
    table_.add({machine, subject, status, detail});
    json_["checks"].push_back(
        {{"machine", machine}, {"check", subject}, {"status", status}, {"detail", detail}});
    return status == "ok";
  }

  int print(bool as_json) const {
    as_json ? print_json(json_) : table_.print();
    return failed_ ? kFailed : kDone;
  }

 private:
  Table table_{{"MACHINE", "CHECK", "STATUS", "DETAIL"}};
  Json json_;
  bool failed_ = false;
};

std::string kvm_format(const std::string& event) {
  return read_file(require_tracefs() + "/events/kvm/" + event + "/format").value_or("");
}

void check_host(Checklist& checklist) {
  checklist.check("host", "key", Need::kRequired, [] { return load_host_key().public_key().text(); });
  checklist.check("host", "vsock", Need::kOptional, [] {
    if (access("/sys/module/vhost_vsock", F_OK) != 0)
      fail("QEMU's guests cannot be reached; run: modprobe vhost_vsock");
    return "vhost_vsock is loaded";
  });
  checklist.check("host", "tsc2nsec", Need::kOptional, [] {
    try {
      const TickScale scale = x86::tsc_scale();
      return fmt::format("the TSC runs at {:.3f} GHz", 1e9 / static_cast<double>(scale.to_ns(1'000'000'000)));
    } catch (const Error& error) {
      fail("{}; recordings use mono_raw", error.what());
    }
  });
  if (!checklist.check("host", "tracefs", Need::kRequired, require_tracefs)) return;
  checklist.check("host", "KVM events", Need::kRequired, [] {
    if (kvm_format("kvm_entry").empty())
      fail("the kernel has none; {}",
           x86::kPresent ? "run: modprobe kvm_intel, or kvm_amd" : "it needs CONFIG_KVM");
    return "kvm_entry and kvm_exit";
  });
  checklist.check("host", "kprobes", Need::kOptional, [] {
    if (access((require_tracefs() + "/kprobe_events").c_str(), W_OK) != 0)
      fail("the kernel lacks CONFIG_KPROBE_EVENTS, so 'why' tells fewer causes apart{}",
           x86::kPresent ? "" : ", and the sync's bound is wide");
    return "there for the causes that have no event";
  });
  checklist.check("host", "exit probes", Need::kOptional, [] {
    if (!x86::kPresent || kvm_format("kvm_cpuid").find(" index;") == std::string::npos)
      fail("they take x86 and Linux 5.7; ptp_kvm or vsock probes are used instead");
    return "kvm_cpuid shows them";
  });
}

std::string check_pinning(const std::vector<Vm>& vms) {
  std::map<std::uint32_t, std::vector<std::string>> pinned;
  for (const Vm& vm : vms) {
    for (std::size_t vcpu = 0; vcpu < vm.vcpu_threads.size(); ++vcpu) {
      if (const auto cpu = parse_integer<std::uint32_t>(allowed_cpus_of(VmDirectory(), vm.vcpu_threads[vcpu])))
        pinned[*cpu].push_back(fmt::format("{} vCPU {}", address_of(vm).name, vcpu));
    }
  }
  std::vector<std::string> clashes;
  for (const auto& [cpu, vcpus] : pinned) {
    if (vcpus.size() > 1)
      clashes.push_back(fmt::format("{} are pinned to host CPU {}", join(vcpus, " and "), cpu));
  }
  if (!clashes.empty())
    fail("{}; they take time from each other, so give each a CPU of its own", join(clashes, "; "));
  return "no two vCPUs are pinned to one CPU";
}

void check_guest(Checklist& checklist, const GuestAddress& guest, const AgentAnswer& answer) {
  checklist.check(guest.name, "agent", Need::kRequired, [&] {
    if (!answer.hello) throw Error(answer.problem);
    return fmt::format("tsync-guest {}, protocol {}, on {}", answer.hello->release, answer.hello->protocol,
                       answer.hello->uname);
  });
  if (answer.hello) {
    checklist.check(guest.name, "clocks", Need::kOptional, [&] {
      if (!contains(answer.hello->clocks, "x86-tsc")) fail("it has no x86-tsc clock; recordings use mono_raw");
      return join(answer.hello->clocks, " ").substr(0, 200);
    });
    checklist.check(guest.name, "ptp_kvm", Need::kOptional, [&] {
      if (!contains(answer.hello->abilities, wire::kPtpKvm))
        fail(
            "the bound is wider without it; in the guest, run: modprobe ptp_kvm; systemctl try-restart "
            "tsync-guest");
      return "the guest can read the host's clock";
    });
  }
  checklist.check(guest.name, "vCPU threads", Need::kOptional, [&] {
    if (guest.vm.vcpu_threads.empty())
      fail("not named, so exit probes must find them; QEMU names them with -name NAME,debug-threads=on");
    std::vector<std::string> threads;
    for (const auto thread : guest.vm.vcpu_threads) {
      if (thread != 0) threads.push_back(std::to_string(thread));
    }
    return join(threads, " ");
  });
  checklist.check(guest.name, "KVM's offset", Need::kOptional, [&] {
    if (!x86::kPresent) fail("KVM shows it only on x86; probes are used instead");
    if (guest.vm.pid == 0) fail("its VMM is not known until a recording's probes find it");
    const auto folders = VmDirectory().kvm_folders(guest.vm.pid, guest.vm.vcpu_threads);
    if (folders.empty() || !read_kvm_clock(folders[0]))
      fail("not readable, so probes are used; run: mount -t debugfs nodev /sys/kernel/debug");
    return "readable, so the sync is exact";
  });
}

}  // namespace

int doctor_command(const SurveyOptions& options) {
  Checklist checklist;
  check_host(checklist);
  const std::vector<Vm> vms = VmDirectory().list();
  checklist.check("host", "pinning", Need::kOptional, [&] { return check_pinning(vms); });
  std::vector<GuestAddress> guests;
  for (const std::string& name : options.guests) {
    checklist.check(name, "VM", Need::kRequired, [&] {
      const GuestAddress& guest = guests.emplace_back(resolve_guest(name, vms));
      return guest.socket_path.empty() ? fmt::format("CID {}", guest.cid) : guest.socket_path;
    });
  }
  const std::vector<AgentAnswer> answers = greet_agents(guests, options.port, options.timeout_ns);
  for (std::size_t i = 0; i < guests.size(); ++i) {
    if (auto peer = VmDirectory().find(answers[i].peer_pid)) guests[i].vm = std::move(*peer);
    check_guest(checklist, guests[i], answers[i]);
  }
  return checklist.print(options.json);
}

}  // namespace tsync
