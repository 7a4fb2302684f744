#include "common/ftrace/setup.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <filesystem>
#include <fstream>

#include "host/session/clock_choice.h"
#include "host/session/kvm_watch.h"
#include "host/vm/address.h"
#include "host/vm/proc_facts.h"
#include "host/vm/vmm_command.h"

// What is decided before a recording starts. Nothing here touches tracefs or vsock.
namespace tsync {
namespace {

using namespace std::string_literals;

template <class Work>
std::string error_of(Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class FakeHost : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_NE(mkdtemp(root.data()), nullptr);
    put("proc/10/cmdline",
        "/usr/bin/qemu-system-x86_64\0--name\0a,,b,debug-threads=on\0-device\0vhost-vsock-pci,guest-cid=3\0"s);
    put("proc/10/task/11/comm", "CPU 0/KVM\n");
    put("proc/10/task/13/comm", "CPU 1/KVM\n");
    put("proc/10/task/100/comm", "CPU 1/KVM\n");
    put("proc/20/cmdline",
        "/usr/libexec/qemu-kvm\0-name\0guest=db,process=x\0-device\0{\"driver\":\"vhost-vsock-pci\",\"guest-cid\":7}\0"s);
    put("proc/30/cmdline", "qemu-system-x86_64\0-name\0guest=plugged\0"s);
    put("run/libvirt/qemu/plugged.xml",
        "<domstatus pid='30'><vcpus><vcpu id='0' pid='35'/></vcpus><domain><name>plugged</name>"
        "<devices><vsock model='virtio'><cid auto='yes' address='9'/></vsock></devices></domain></domstatus>");
    put("proc/40/cmdline", "kvm\0-name\0deaf\0"s);
    put("proc/50/cmdline", "qemu-system-x86_64\0-accel\0tcg\0-name\0db\0"s);
    for (const int pid : {10, 20, 30, 40}) open_in(pid, 9, "kvm-vm");
    open_in(50, 9, "[eventfd]");
  }
  void open_in(int pid, int descriptor, const std::string& what) const {
    const std::string folder = fmt::format("{}/proc/{}/fd/", root, pid);
    std::filesystem::create_directories(folder);
    std::filesystem::create_symlink("anon_inode:" + what, folder + std::to_string(descriptor));
  }
  Vm started_as(const std::string& command) {
    put(fmt::format("proc/{}/cmdline", ++last_pid), command);
    open_in(last_pid, 9, "kvm-vm");
    return VmDirectory(root).find(last_pid).value_or(Vm{});
  }
  void TearDown() override { std::filesystem::remove_all(root); }

  void put(const std::string& path, const std::string& text) const {
    const std::filesystem::path file = root + "/" + path;
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text;
  }
  GuestAddress resolve(const char* typed) const { return resolve_guest(typed, VmDirectory(root).list()); }

  int last_pid = 60;
  std::string root = testing::TempDir() + "tsync-XXXXXX";
};

TEST_F(FakeHost, FindsQemusStartedByHandAndByLibvirt) {
  EXPECT_EQ(resolve("a,b").vm.vcpu_threads, (std::vector{11, 13}));
  EXPECT_EQ(resolve(" db ").cid, 7);
  EXPECT_EQ(resolve("plugged").cid, 9);
  EXPECT_EQ(resolve("plugged").vm.vcpu_threads, std::vector{35});
  EXPECT_EQ(resolve("7").name, "db");
  EXPECT_EQ(resolve("x=3").vm.pid, 10);
  EXPECT_EQ(resolve("fc=unix:/run/a=b.sock").socket_path, "/run/a=b.sock");
}

TEST_F(FakeHost, TakesNamesFromEachManager) {
  const Vm proxmox = started_as("/usr/bin/kvm\0-id\0"s + "104\0-name\0mail,debug-threads=on\0"s);
  EXPECT_EQ(proxmox.name, "mail");
  EXPECT_NE(vsock_advice(proxmox).find("qm reboot 104"), std::string::npos);

  put("proc/62/root/run/incus/c1/qemu.conf",
      "[device \"qemu_vsock\"]\ndriver = \"vhost-vsock-pci\"\nguest-cid = \"2882343476\"\n");
  const Vm incus = started_as("qemu-system-x86_64\0-S\0-name\0c1\0-readconfig\0/run/incus/c1/qemu.conf\0"s);
  EXPECT_EQ(std::tie(incus.name, incus.cid), std::tuple("c1", 2882343476U));

  const Vm kubevirt = started_as(
      "/usr/libexec/qemu-kvm\0-name\0guest=default_web\0-chardev\0socket,path=/var/run/kubevirt-private/s\0"s);
  EXPECT_EQ(kubevirt.name, "default_web");
  EXPECT_NE(vsock_advice(kubevirt).find("autoattachVSOCK"), std::string::npos);

  put("proc/64/task/66/comm", "fc_vcpu 0\n");
  const Vm firecracker = started_as("/firecracker\0--id\0f1\0"s);
  EXPECT_EQ(firecracker.vcpu_threads, std::vector{66});
  EXPECT_NE(vsock_advice(firecracker).find("--guest f1=unix:PATH"), std::string::npos);

  put("proc/65/task/67/comm", "vcpu0\n");
  put("proc/65/task/68/comm", "vcpu3\n");
  EXPECT_EQ(started_as("renamed-vmm\0"s).vcpu_count, 2);
}

TEST_F(FakeHost, ANameNeverBecomesPartOfACommand) {
  EXPECT_EQ(vsock_advice({.name = "a; reboot", .manager = Vm::Manager::kLibvirt}).find("reboot"),
            std::string::npos);
}

TEST_F(FakeHost, ALackOfDescriptorsDoesNotPassForALackOfVms) {
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit none{0, usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const std::string error = error_of([&] { resolve("db"); });
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_NE(error.find("raise ulimit -n"), std::string::npos) << error;
}

TEST_F(FakeHost, AWrongNameListsTheRightOnes) {
  EXPECT_EQ(error_of([&] { resolve("web"); }),
            "no VM is called 'web'; running here: a,b (CID 3), db (CID 7), deaf (no CID), plugged (CID 9)");
  EXPECT_NE(error_of([&] { resolve("deaf"); }).find("-device vhost-vsock-pci"), std::string::npos);
  EXPECT_THROW(resolve("2"), UsageError);
}

TEST_F(FakeHost, ReadsKvmClocksAcrossGapsInVcpuIds) {
  put("sys/kernel/debug/kvm/10-8/vcpu0/tsc-offset", "-5\n");
  put("sys/kernel/debug/kvm/10-8/vcpu16/tsc-offset", "-6\n");
  put("sys/kernel/debug/kvm/10-8/vcpu16/tsc-scaling-ratio", "2147483648\n");
  put("sys/kernel/debug/kvm/10-8/vcpu16/tsc-scaling-ratio-frac-bits", "32\n");
  const auto folders = VmDirectory(root).kvm_folders(10, {11, 13});
  EXPECT_EQ(read_kvm_clock(folders.at(0))->at({1000}).guest.count, 995);
  EXPECT_EQ(read_kvm_clock(folders.at(1))->at({1000}).guest.count, 494);
}

TEST_F(FakeHost, FindsTheQuotaAboveAThreadInEitherKindOfCgroup) {
  put("proc/11/task/11/cgroup", "0::/machine.slice/vm/vcpu0\n");
  put("proc/mounts", "none /cg cgroup2 rw 0 0\n");
  put("cg/machine.slice/cpu.max", "max 100000\n");
  put("cg/machine.slice/vm/cpu.max", "50000 100000\n");
  auto quotas = quotas_above(VmDirectory(root), {11});
  EXPECT_EQ(quotas.at(0).quota_us, 0);
  EXPECT_EQ(std::tie(quotas.at(1).cgroup, quotas.at(1).quota_us), std::tuple("/machine.slice/vm", 50000));
  put("proc/11/task/11/cgroup", "3:cpu,cpuacct:/old\n2:cpuset:/\n0::/new\n");
  put("proc/mounts", "none /cg cgroup2 rw 0 0\nnone /v1 cgroup rw,cpu,cpuacct 0 0\n");
  put("v1/old/cpu.cfs_quota_us", "2000\n");
  put("v1/old/cpu.cfs_period_us", "10000\n");
  EXPECT_EQ(quotas_above(VmDirectory(root), {11}).at(0).period_us, 10000);
}

TEST(Events, AThreadFilterFitsTheKernelHoweverManyVms) {
  std::vector<std::int32_t> threads;
  for (std::int32_t thread = 1'000'000; thread < 4'000'000; thread += 1500) threads.push_back(thread);
  EXPECT_LT(thread_filter(threads).size(), 4000);
}

TEST(GuestNames, StayApartAndInsideTheFolder) {
  std::vector<GuestAddress> guests = {{"../x"}, {"..?x"}, {"host"}};
  make_names_distinct(guests);
  EXPECT_EQ(guests[0].name + " " + guests[1].name + " " + guests[2].name, ".._x .._x-2 host-2");
}

TEST(Events, EverySpellingSelectsTheSameEvent) {
  for (const char* pattern :
       {"sched", "sched_switch", "sched:sched_switch", "sched/sched_switch", "sched:*", "sched:", "*_switch"}) {
    const std::vector<EventChoice> choices = {{pattern}};
    const EnabledEvents events = match_events(choices, "sched:sched_switch\nirq:softirq_entry\n");
    EXPECT_TRUE(events.size() == 1 && events.contains("sched/sched_switch")) << pattern;
  }
  EXPECT_THROW(match_events({{"shed"}}, "sched:sched_switch\n"), Error);
}

TEST(Events, NamesThatAreCommandsOrPathsAreRefused) {
  EXPECT_THROW(validate({.events = {{"../../x"}}}), UsageError);
  EXPECT_THROW(validate({.events = {{"sched", "a\nb"}}}), UsageError);
  EXPECT_THROW(validate({.tracer = "function", .functions = {"schedule:traceoff"}}), UsageError);
  EXPECT_THROW(validate({.tracer = "hwlat"}), UsageError);
}

TEST(Events, ThreadFiltersJoinNeighbours) {
  EXPECT_EQ(thread_filter({9, 5, 6}), "(common_pid>=5&&common_pid<=6)||(common_pid>=9&&common_pid<=9)");
}

TEST(ClockChoice, FallsBackOnlyWhenNoClockWasNamed) {
  const std::vector<ClockOffer> offers = {{"the host", {"x86-tsc", "mono_raw", "local"}},
                                          {"vm1", {"mono_raw", "local"}}};
  const auto scale = [] { return TickScale{1, 0}; };
  EXPECT_EQ(choose_clock({}, {offers[0]}, scale).name(), "tsc2nsec");
  EXPECT_EQ(choose_clock({.clock = "x86-tsc", .tsc2nsec = true}, {offers[0]}, scale).name(), "tsc2nsec");
  EXPECT_EQ(choose_clock({}, offers, scale).name(), "mono_raw");
  EXPECT_EQ(choose_clock({}, {offers[0]}, []() -> TickScale { fail("unstable"); }).name(), "mono_raw");
  EXPECT_EQ(error_of([&] { choose_clock({.clock = "tsc2nsec"}, offers, scale); }),
            "vm1 has no clock 'x86-tsc'; it has mono_raw, local");
  EXPECT_THROW(choose_clock({.clock = "local", .tsc2nsec = true}, offers, scale), UsageError);
}

}  // namespace
}  // namespace tsync
