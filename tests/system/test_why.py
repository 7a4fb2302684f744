"""why, on stories whose cause is known. tests/lab/test_zoo.py has the real stalls."""

import re

import pytest

from tests.support.programs import BIN, GOLDEN, run, tsync, tsync_json
from tests.support.protobuf import message
from tests.support.scenes import MS, SECOND, START, US
from tests.support.stage import (
    ASLEEP,
    BLOCKED,
    EPT_VIOLATION,
    HLT,
    INTERRUPT,
    MAIN,
    OTHER,
    RUNNABLE,
    VCPU,
    Stage,
    two_tenants,
)


def findings(folder, *flags):
    return tsync_json("why", folder, *flags)["findings"]


def only(folder, cause, length, *flags):
    [finding] = findings(folder, *flags)
    assert (finding["cause"], finding["ns"]) == (cause, pytest.approx(length, rel=0.03))
    return finding


def chain(finding):
    return " | ".join(link["text"] for link in finding["chain"])


def test_a_healthy_vm_gets_nothing_found_and_what_was_looked_at(tmp_path):
    stage = Stage()
    stage.give_way(OTHER, 2 * MS)
    assert findings(stage.write(tmp_path)) == []
    text = tsync("why", tmp_path).stdout
    assert (
        re.match(r"Nothing found in .* \(1 vCPU\).* longest stall of a vCPU was 2.00 ms", text)
        and "cannot show" in text
    )


def test_many_short_stalls_are_one_finding_with_episodes(tmp_path):
    stage = Stage()
    for _ in range(2):
        for _ in range(200):
            stage.run(6500 * US)
            stage.give_way(OTHER, 3500 * US)
        stage.run(5 * SECOND)
    finding = only(stage.write(tmp_path), "host_cpu", 1400 * MS)
    assert finding["count"] == 400 and finding["culprit"]["comm"] == "backup"
    assert [
        (round((e["to"] - e["from"]) / SECOND), round(e["peak_share"], 1)) for e in finding["episodes"]
    ] == [(2, 0.4)] * 2
    only(tmp_path, "host_cpu", 700 * MS, "--at", "+8s")
    assert findings(tmp_path, "--at", "+5s") == []


def test_a_crowd_of_small_thieves_is_one_finding(tmp_path):
    stage = Stage()
    stage.host.names |= {pid: f"job{pid}" for pid in range(301, 311)}
    for _ in range(20):
        stage.run(4 * MS)
        for previous, following in zip([VCPU, *range(301, 311)], [*range(301, 311), VCPU], strict=True):
            stage.switch(previous, RUNNABLE, following)
            stage.now += 4 * MS * (following != VCPU)
    assert only(stage.write(tmp_path), "host_cpu", 800 * MS)["detail"]["others"]


def test_faults_back_to_back_are_the_hosts_memory(tmp_path):
    stage = Stage()
    for _ in range(50_000):
        stage.run(300, EPT_VIOLATION, 20 * US)
    assert only(stage.write(tmp_path), "host_memory", SECOND)["detail"]["kind"] == "unknown"


def test_a_lock_in_the_kernel_leads_to_its_holder(tmp_path):
    stage = Stage()
    stage.host.names[OTHER] = "numad"
    stage.run(US, EPT_VIOLATION)
    stage.sleep(BLOCKED, 8 * SECOND, OTHER)
    assert "numad" in chain(only(stage.write(tmp_path), "host_memory", 8 * SECOND))


def test_an_async_fault_counts_although_the_vcpu_looks_idle(tmp_path):
    stage = Stage()
    stage.host.names[OTHER] = "kworker/0:1"
    stage.run(US, EPT_VIOLATION)
    stage.log("kvm_async_pf_not_present", token=7)
    stage.switch(MAIN, ASLEEP, OTHER, cpu=0)
    stage.log("swap_in", OTHER, 0)
    stage.run(US, HLT)
    stage.sleep(ASLEEP, 80 * MS, OTHER)
    stage.log("kvm_async_pf_ready", token=7)
    assert only(stage.write(tmp_path), "host_memory", 80 * MS)["detail"]["kind"] == "swap_in"


def test_a_split_lock_is_no_idleness(tmp_path):
    stage = Stage()
    stage.run(US, 0)
    stage.log("split_lock")
    stage.sleep(ASLEEP, 30 * MS, 0)
    assert only(stage.write(tmp_path), "exit_storm", 30 * MS)["detail"]["kind"] == "split_lock"


def test_a_lock_in_the_vmm_leads_to_the_main_thread_and_its_wait(tmp_path):
    stage = Stage()
    stage.enter_vmm()
    stage.switch(MAIN, BLOCKED, 0, cpu=0)
    stage.host.add(0, stage.now + 2 * SECOND - US, 0, "sched_switch", next_pid=MAIN, next_comm="qemu")
    stage.sleep(ASLEEP, 2 * SECOND, MAIN)
    finding = only(stage.write(tmp_path), "vmm", 2 * SECOND)
    assert finding["culprit"]["pid"] == MAIN and "qemu-199 was blocked for 2.00 s" in chain(finding)


def root_long_ago(folder, events):
    """backup keeps the main thread off CPU 0. Many events later, that wakes the vCPU."""
    stage = Stage(cpus=3)
    stage.enter_vmm()
    stage.switch(VCPU, ASLEEP, 0)
    stage.switch(MAIN, RUNNABLE, OTHER, cpu=0)
    stage.now += SECOND
    stage.switch(OTHER, ASLEEP, MAIN, cpu=0)
    stage.log("softirq_exit", 0, 2)
    filler = stage.host.buffers[""][2]
    filler += [(stage.now + step * 100, filler[0][1]) for step in range(events)]
    stage.now += 200 * MS
    stage.wake(MAIN, VCPU)
    stage.switch(0, RUNNABLE, VCPU)
    return stage.write(folder)


def test_a_root_a_million_events_back_is_found_in_flat_memory(tmp_path):
    peaks = []
    for events in (250_000, 1_000_000):
        folder = root_long_ago(tmp_path / str(events), events)
        assert only(folder, "vmm", 1200 * MS)["culprit"]["comm"] == "backup"
        peaks.append(int(run("/usr/bin/time", "-f", "%M", BIN / "tsync-host", "why", folder).stderr))
    assert peaks[1] < peaks[0] + 4096


def test_a_wake_up_from_an_interrupt_blames_no_bystander(tmp_path):
    stage = Stage()
    stage.enter_vmm()
    stage.switch(VCPU, ASLEEP, 0)
    stage.now += 100 * MS
    stage.wake(OTHER, VCPU, flags=0x08)
    stage.switch(0, RUNNABLE, VCPU)
    finding = only(stage.write(tmp_path), "vmm", 100 * MS)
    assert finding["culprit"] is None and "an interrupt woke it" in chain(finding)


def test_halts_that_return_at_once_are_a_storm(tmp_path):
    stage = Stage()
    for _ in range(50_000):
        stage.run(300, HLT, 700)
    assert only(stage.write(tmp_path), "exit_storm", 50 * MS)["detail"]["per_second"] == pytest.approx(
        10**6, rel=0.01
    )


@pytest.mark.parametrize(("priority", "cause"), [(98, "rt_throttle"), (120, "unknown")])
def test_an_idle_cpu_proves_a_limit_only_for_a_real_time_thread(tmp_path, priority, cause):
    stage = Stage()
    for _ in range(3):
        stage.run(950 * MS)
        stage.give_way(0, 50 * MS, priority)
    finding = only(stage.write(tmp_path), cause, 150 * MS)
    assert ("cpu_quota" in finding["detail"].get("candidates", [])) == (cause == "unknown")


def test_under_a_quota_that_no_event_shows_no_bystander_is_blamed(tmp_path):
    stage = Stage()
    stage.host.annex(f17=message(f1=9, f2=b"/vm", f3=1000, f4=2000, f5=VCPU, f6=3))
    stage.give_way(OTHER, 70 * MS)
    finding = only(stage.write(tmp_path), "unknown", 70 * MS)
    assert finding["culprit"] is None and finding["detail"]["candidates"] == ["cpu_quota", "host_cpu"]


def test_a_spinlock_leads_to_the_sibling_and_on_to_its_thief(tmp_path):
    stage, sibling = Stage(), 201
    stage.host.names[sibling] = "CPU 1/KVM"

    def sibling_runs():
        stage.log("kvm_entry", sibling, 0, vcpu_id=1)
        stage.now += 10 * US
        stage.log("kvm_exit", sibling, 0, exit_reason=INTERRUPT, isa=1)

    sibling_runs()
    stage.switch(sibling, RUNNABLE, OTHER, cpu=0)
    stage.run(US, HLT)
    stage.switch(VCPU, ASLEEP, 0)
    stage.now += 354 * MS
    stage.switch(OTHER, ASLEEP, sibling, cpu=0)
    sibling_runs()
    stage.log("kvm_hypercall", sibling, 0, nr=5, a1=0)
    stage.wake(sibling, VCPU)
    stage.switch(0, RUNNABLE, VCPU)
    stage.log("kvm_entry", sibling, 0, vcpu_id=1)
    finding = only(stage.write(tmp_path), "sibling_vcpu", 354 * MS)
    assert (finding["vcpus"], finding["sibling"], finding["culprit"]["comm"]) == ([0], 1, "backup")


def test_a_starved_vhost_worker_is_a_helper_thread(tmp_path):
    stage, worker = Stage(), 210
    stage.host.names[worker] = "vhost-199"
    stage.host.annex(f6=message(f1=b"vm1", f2=MAIN, f3=VCPU, f4=worker))
    stage.switch(MAIN, ASLEEP, OTHER, cpu=0)
    stage.wake(OTHER, worker, target=0)
    stage.carry_on()
    stage.switch(OTHER, ASLEEP, worker, cpu=0)
    [finding] = findings(stage.write(tmp_path))
    assert (finding["cause"], finding["detail"]["thread"], finding["culprit"]["comm"]) == (
        "helper_thread",
        "vhost-199",
        "backup",
    )


@pytest.mark.parametrize(
    ("state", "stack", "cause"),
    [
        ("R", "", "host_cpu"),
        ("D", "swap_read handle_mm_fault", "host_memory"),
        ("S", "pipe_write", "vmm"),
        ("S", "futex_wait", "unknown"),
        ("S", "kvm_vcpu_block", None),
    ],
)
def test_a_vcpu_that_was_stuck_from_the_start_is_told_from_proc(tmp_path, state, stack, cause):
    stage, stuck = Stage(), 201
    stage.host.annex(f16=message(f1=START, f2=stuck, f5=ord(state), f7=stack.encode()))
    stage.host.option(13, b"vm1\0" + stage.host.pack("QIIiIi", 2, 2, 0, VCPU, 1, stuck))
    stage.host.buffers[""][0].clear()
    stage.host.add(0, START, OTHER, "softirq_exit")
    assert [(f["cause"], f["vcpus"]) for f in findings(stage.write(tmp_path))] == [(cause, [1])] * bool(cause)


def standing_ring(**sample):
    """As watch records until a trip: switches, wake-ups and the ends of halts. /proc is asked 200 ms in."""
    stage = Stage(scheduler=False, exits=False)
    stage.switch(0, RUNNABLE, VCPU)
    stage.sleep(ASLEEP, 300 * MS, MAIN)
    stage.log("kvm_vcpu_wakeup", waited=1)
    stage.now += MS
    vm = message(f1=b"vm1", f2=MAIN, f3=VCPU, f5=b"none was asked")
    samples = [message(f1=stage.now + 200 * MS, f2=VCPU, **sample)] * bool(sample)
    stage.host.annex(f4=message(f1=message(f1=b"sched_switch")), f6=vm, f16=samples)
    stage.host.without = {"sched_waking", "kvm_entry", "kvm_exit", "kvm_userspace_exit", "kvm_fpu"}
    return stage


@pytest.mark.parametrize("ends", [True, False])
@pytest.mark.parametrize(
    ("sample", "cause"),
    [
        ({"f5": ord("S"), "f7": b"futex_wait", "f8": 9}, "paused"),
        ({"f5": ord("S"), "f7": b"futex_wait", "f8": 0}, "vmm"),
        ({"f5": ord("S"), "f7": b"pipe_write"}, "vmm"),
        ({"f5": ord("S"), "f7": b"futex_wait"}, "unknown"),
    ],
)
def test_with_no_exits_a_sleep_is_told_from_proc(tmp_path, sample, cause, ends):
    stage = standing_ring(**sample)
    stage.sleep(ASLEEP, 500 * MS, MAIN) if ends else stage.switch(VCPU, ASLEEP, 0)
    stage.now += 500 * MS
    stage.switch(MAIN, ASLEEP, 0, cpu=0)
    only(stage.write(tmp_path), cause, 500 * MS)


def test_with_no_exits_a_later_halt_that_only_polled_does_not_excuse_a_sleep(tmp_path):
    stage = standing_ring()
    stage.sleep(ASLEEP, 500 * MS, MAIN)
    stage.now += MS
    stage.log("kvm_vcpu_wakeup", waited=0)
    assert only(stage.write(tmp_path), "unknown", 500 * MS)["culprit"] is None


def test_a_guests_own_hog_is_not_the_hosts_fault_and_task_keeps_to_what_it_lost(tmp_path):
    stage = Stage()
    stage.guest(tasks={50: "shop", 60: "rt-task"})
    stage.guest_switch(50, ASLEEP, 60)
    stage.give_way(OTHER, 900 * MS)
    stage.log("kvm_entry")
    stage.now += US
    for event in ("sched_waking", "sched_wakeup"):
        stage.in_guest(event, 60, flags=0x08, pid=50)
    stage.now += 407 * MS
    stage.log("kvm_exit", exit_reason=INTERRUPT, isa=1)
    stage.give_way(OTHER, 100 * MS)
    stage.log("kvm_entry")
    stage.now += US
    stage.guest_switch(60, ASLEEP, 50)
    stage.log("kvm_exit", exit_reason=INTERRUPT, isa=1)
    summary = [(f["cause"], round(f["ns"] / MS)) for f in findings(stage.write(tmp_path))]
    assert summary == [("host_cpu", 1000), ("guest_cpu", 407)]
    own, stolen = findings(tmp_path, "--task", "shop")
    assert (own["culprit"]["comm"], own["victim"]["comm"], round(stolen["ns"] / MS)) == ("rt-task", "shop", 100)
    assert "the host was not at fault" in own["text"]


def test_guest_asks_about_one_vm_and_machine_hides_the_others(tmp_path):
    assert [f["culprit"].get("vm") for f in findings(two_tenants(tmp_path), "--guest", "vm1")] == [
        "globex",
        None,
    ]
    assert [f["culprit"]["comm"] for f in findings(tmp_path, "--machine", "vm1")] == [
        "another VM",
        "a host task",
    ]
    assert "there is globex, vm1" in tsync("why", tmp_path, "--guest", "vm2", status=2).stderr


def test_a_real_recording_names_its_neighbour_with_the_time_on_both_clocks():
    first = findings(GOLDEN)[0]
    assert (first["cause"], first["culprit"]["comm"], first["victim"]["comm"]) == (
        "host_cpu",
        "neighbour",
        "worker",
    )
    assert abs(first["worst"]["wall_ns"] - first["worst"]["guest_wall_ns"]) < SECOND
    assert first["text"] in tsync("export", GOLDEN, "--format", "perfetto", "-o", "-").stdout
    assert findings(GOLDEN / "trace.dat")[0]["ns"] == first["ns"]
