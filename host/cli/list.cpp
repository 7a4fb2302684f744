#include <unistd.h>

#include "host/cli/commands.h"
#include "host/cli/json.h"
#include "host/cli/table.h"
#include "host/session/guest_channel.h"
#include "host/vm/vmm_command.h"

namespace tsync {

int list_command(const SurveyOptions& options) {
  const std::vector<Vm> vms = VmDirectory().list();
  std::vector<GuestAddress> reachable;
  for (const Vm& vm : vms) {
    if (vm.cid) reachable.push_back({vm.name, *vm.cid});
  }
  const std::vector<AgentAnswer> answers = greet_agents(reachable, options.port, options.timeout_ns);

  Json json = {{"vms", Json::array()}};
  Table table({"NAME", ">PID", ">CID", ">VCPUS", "AGENT"});
  auto next = answers.begin();
  for (const Vm& vm : vms) {
    const AgentAnswer answer = vm.cid ? *next++ : AgentAnswer{.problem = "it " + vsock_advice(vm)};
    const std::size_t vcpus = vm.vcpu_count;
    table.add({vm.name.empty() ? "-" : vm.name, std::to_string(vm.pid), vm.cid ? std::to_string(*vm.cid) : "-",
               vcpus > 0 ? std::to_string(vcpus) : "?",
               answer.hello ? "yes, " + answer.hello->release : "no: " + answer.problem});
    json["vms"].push_back({{"name", text_or_null(vm.name)},
                           {"pid", vm.pid},
                           {"cid", vm.cid ? Json(*vm.cid) : Json()},
                           {"vcpus", vcpus > 0 ? Json(vcpus) : Json()},
                           {"vcpu_threads", vm.vcpu_threads},
                           {"agent", answer.hello ? Json(answer.hello->release) : Json()},
                           {"problem", text_or_null(answer.problem)}});
  }
  if (options.json) {
    print_json(json);
  } else if (vms.empty()) {
    print_line(geteuid() == 0 ? "No VM runs here."
                              : "No VM of this user's runs here. Run it with sudo to see all.");
  } else {
    table.print();
  }
  return kDone;
}

}  // namespace tsync
