#include "host/vm/vmm_command.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <map>
#include <nlohmann/json.hpp>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"

namespace tsync {
namespace {

using Manager = Vm::Manager;

// QEMU's "value,key=value", in which ",," is a comma. The value without a key gets `first_key`.
std::map<std::string, std::string> parse_properties(std::string_view text, const std::string& first_key) {
  std::vector<std::string> items(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',' && !text.substr(i).starts_with(",,")) {
      items.emplace_back();
    } else {
      items.back() += text[text[i] == ',' ? ++i : i];
    }
  }
  std::map<std::string, std::string> properties;
  for (const std::string& item : items) {
    const auto equals = item.find('=');
    if (equals != std::string::npos) properties[item.substr(0, equals)] = item.substr(equals + 1);
    if (equals == std::string::npos && &item == items.data()) properties[first_key] = item;
  }
  return properties;
}

std::optional<std::uint32_t> parse_cid(std::string_view text) {
  return text.starts_with("0x") ? parse_integer<std::uint32_t>(text.substr(2), 16)
                                : parse_integer<std::uint32_t>(text);
}

std::optional<std::uint32_t> cid_of_device(std::string_view device) {
  if (device.find("guest-cid") == std::string_view::npos) return std::nullopt;
  if (!device.starts_with('{')) return parse_cid(parse_properties(device, "driver")["guest-cid"]);
  const auto json = nlohmann::json::parse(device, nullptr, false);
  const bool has_cid = json.is_object() && json.contains("guest-cid") && json["guest-cid"].is_number();
  return has_cid ? parse_cid(json["guest-cid"].dump()) : std::nullopt;
}

// Incus and LXD list the devices in a file, with lines such as: guest-cid = "12"
std::optional<std::uint32_t> cid_in_config(const std::string& path) {
  constexpr std::size_t kLongest = 1 << 20;
  // To open a device or a FIFO could block, or set it off.
  const File place(open(path.c_str(), O_PATH | O_CLOEXEC), path);
  struct stat status {};
  if (fstat(place.descriptor(), &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0)
    return std::nullopt;
  try {
    const std::string text =
        File::open(fmt::format("/proc/self/fd/{}", place.descriptor()), O_RDONLY | O_NONBLOCK)
            .read_at(0, kLongest);
    for (const std::string_view line : split(text, "\n")) {
      const auto words = split(line, " \t=\"");
      if (words.size() == 2 && words[0] == "guest-cid") return parse_cid(words[1]);
    }
  } catch (const Error&) {
    // It is then a VM with no known CID.
  }
  return std::nullopt;
}

void read_qemu_option(const std::string& process_folder, std::string_view option, std::string_view value,
                      Vm& vm) {
  const auto mentions = [&](std::string_view text) { return value.find(text) != std::string_view::npos; };
  if (option == "-name") vm.name = parse_properties(value, "guest")["guest"];
  if (option == "-device" && !vm.cid) vm.cid = cid_of_device(value);
  if (option == "-device" && mentions("vhost-user-vsock")) vm.vsock_by_daemon = true;
  if (option == "-readconfig" && !vm.cid)
    vm.cid =
        cid_in_config(fmt::format("{}/{}/{}", process_folder, value.starts_with('/') ? "root" : "cwd", value));
  if (option == "-readconfig" && (mentions("/incus/") || mentions("/lxd/"))) vm.manager = Manager::kIncus;
  if (mentions("/kubevirt")) vm.manager = Manager::kKubeVirt;
  if (option == "-id" && parse_integer<std::uint32_t>(value)) {  // which only Proxmox's QEMU takes
    vm.manager = Manager::kProxmox;
    vm.manager_id = value;
  }
  if (vm.manager == Manager::kUnknown && (option == "-m" || option == "-machine" || option == "-name"))
    vm.manager = Manager::kQemu;
}

}  // namespace

void read_vmm_command(const std::string& process_folder, Vm& vm) {
  const std::string line = read_file(process_folder + "/cmdline").value_or("");
  const auto words = split(line, {"\0", 1});
  const std::string program = words.empty() ? "" : base_name(std::string(words[0]));
  if (program.starts_with("cloud-hypervisor")) vm.manager = Manager::kCloudHypervisor;
  if (program.starts_with("firecracker")) vm.manager = Manager::kFirecracker;
  for (std::size_t i = 1; i + 1 < words.size() && vm.manager != Manager::kCloudHypervisor; ++i) {
    const std::string_view option = words[i].starts_with("--") ? words[i].substr(1) : words[i];
    if (vm.manager != Manager::kFirecracker) {
      read_qemu_option(process_folder, option, words[i + 1], vm);
    } else if (option == "-id") {
      vm.name = words[i + 1];
    }
  }
}

std::string vsock_advice(const Vm& vm) {
  // It goes into commands that will be pasted.
  const bool is_plain =
      !vm.name.empty() && !vm.name.starts_with('-') && std::all_of(vm.name.begin(), vm.name.end(), [](char c) {
        return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '-' || c == '_' || c == '.';
      });
  const std::string name = is_plain ? vm.name : "NAME";
  const auto by_socket = [&](const char* where) {
    return fmt::format("is reached through a Unix socket; give --guest {}=unix:PATH, with {}", name, where);
  };
  if (vm.vsock_by_daemon) return by_socket("the --uds-path of its vhost-device-vsock");
  switch (vm.manager) {
    case Manager::kFirecracker:
      return by_socket(R"(the uds_path of "vsock": {"guest_cid": 3, "uds_path": "PATH"} in its configuration)");
    case Manager::kCloudHypervisor:
      return by_socket("the path of its --vsock cid=3,socket=PATH");
    case Manager::kLibvirt:
      return fmt::format(
          "has no vsock device; run: echo \"<vsock model='virtio'><cid auto='yes'/></vsock>\" | virsh "
          "attach-device {} /dev/stdin --persistent",
          name);
    case Manager::kProxmox:
      return fmt::format(
          "has no vsock device; add '-device vhost-vsock-pci,guest-cid={0}' to args in "
          "/etc/pve/qemu-server/{0}.conf, then run: qm reboot {0}",
          vm.manager_id);
    case Manager::kKubeVirt:
      return "has no vsock device; turn on KubeVirt's VSOCK feature gate, set autoattachVSOCK: true under its "
             "domain's devices, and restart it";
    case Manager::kIncus:
      return fmt::format(
          "has a CID that cannot be read; give --guest {0}=CID, with the number from: incus config get {0} "
          "volatile.vsock_id",
          name);
    case Manager::kQemu:
      return "has no vsock device; start it with -device vhost-vsock-pci,guest-cid=N, for an N from 3 up that "
             "no other VM has";
    case Manager::kUnknown:
      break;
  }
  return fmt::format("shows no vsock device; if it has one, give --guest {0}=CID or {0}=unix:PATH", name);
}

}  // namespace tsync
