"""Who is blamed, and what counts as unknown, in stories acted out for the purpose."""

import pytest

from tests.support.programs import GOLDEN, tsync, tsync_json
from tests.support.scenes import MS, OFFSET, US
from tests.support.stage import ASLEEP, HLT, MAIN, OTHER, RUNNABLE, VCPU, Stage


def thieves(folder):
    [vcpu] = tsync_json("analyze", "steal", folder)["vcpus"]
    return [(thief["comm"], thief["ns"]) for thief in vcpu["stolen_by"]]


def worst_stall(folder):
    return tsync_json("analyze", "stalls", folder)["stalls"][0]


def test_a_reused_pid_is_another_task(tmp_path):
    stage = Stage()
    stage.give_way(OTHER, 300 * MS)
    stage.host.names[OTHER] = "cron"
    stage.give_way(OTHER, MS)
    assert thieves(stage.write(tmp_path)) == [("backup", 300 * MS), ("cron", MS)]


def test_a_short_lived_worker_is_its_vms(tmp_path):
    stage = Stage()
    stage.guest()
    stage.host.names[555] = "worker"
    stage.log("task_newtask", pid=555, comm="CPU 0/KVM", clone_flags=0x10000)
    stage.give_way(555, 20 * MS)
    thief = worst_stall(stage.write(tmp_path))["stolen_by"][0]
    assert (thief["comm"], thief["vm"], thief["vcpu"]) == ("worker", "vm1", None)


def test_a_gap_on_another_cpu_hides_nothing_here(tmp_path):
    stage = Stage()
    stage.give_way(OTHER, 400 * MS)
    stage.carry_on()
    stage.host.lose(0, stage.now, 5000)
    stage.log("softirq_entry", 0, 0)
    assert thieves(stage.write(tmp_path)) == [("backup", 400 * MS)]
    assert "lost events" in tsync("analyze", "stalls", tmp_path).stdout


def test_a_long_softirq_is_no_quota(tmp_path):
    stage = Stage()
    stage.run(US, HLT)
    stage.switch(VCPU, ASLEEP, 0)
    stage.log("softirq_entry", 0, vec=3)
    stage.wake(0, VCPU, cpu=1, flags=0x10)
    stage.now += 14 * MS
    stage.log("softirq_exit", 0, vec=3)
    stage.switch(0, RUNNABLE, VCPU)
    text = worst_stall(stage.write(tmp_path))["text"]
    assert "the NET_RX softirq (14.0 ms)" in text and "quota" not in text


def test_a_vcpu_that_loses_its_cpu_while_it_polls_has_stalled_if_it_then_has_work(tmp_path):
    stage = Stage()
    stage.run(US, HLT)
    stage.give_way(OTHER, 500 * MS)
    stage.now += 20 * US
    [finding] = tsync_json("why", stage.write(tmp_path))["findings"]
    assert (finding["cause"], finding["culprit"]["comm"], finding["ns"]) == ("host_cpu", "backup", 500 * MS)


def woken_late(stage):
    """A timer wakes shop, and backup keeps the halted vCPU waiting for 300 ms."""
    stage.guest()
    stage.in_guest("hrtimer_start", 50, hrtimer=1, expires=stage.now - OFFSET + MS)
    stage.guest_switch(50, ASLEEP, 0)
    stage.run(US, HLT)
    stage.switch(VCPU, ASLEEP, OTHER)
    stage.now += MS
    stage.wake(OTHER, VCPU, cpu=1)
    stage.now += 300 * MS
    stage.switch(OTHER, ASLEEP, VCPU)
    stage.log("kvm_entry")
    stage.now += 10 * US
    stage.in_guest("hrtimer_expire_entry", hrtimer=1, now=stage.now - OFFSET)
    stage.in_guest("sched_waking", pid=50)
    stage.in_guest("hrtimer_expire_exit")
    stage.now += 10 * US
    stage.guest_switch(0, RUNNABLE, 50)
    stage.now += 10 * US
    stage.log("kvm_exit", exit_reason=1, isa=1)
    return stage


def test_time_stolen_from_a_woken_vcpu_is_lost_by_the_task_it_was_woken_for(tmp_path):
    [vcpu] = tsync_json("analyze", "steal", woken_late(Stage()).write(tmp_path))["vcpus"]
    assert (vcpu["stolen_from"][0]["comm"], vcpu["stolen_from"][0]["ns"]) == ("shop", 300 * MS)


def in_cycles(folder):
    """The same story on a clock of 2 GHz."""
    stage = woken_late(Stage())
    stage.write(folder)
    guest = stage.guests["vm1"]
    stage.host.options, guest.options = [], []
    stage.host.adopt(guest, "vm1", [VCPU], 2 * OFFSET)
    for trace, name in ((stage.host, "trace.dat"), (guest, "trace-vm1.dat")):
        trace.clock = "x86-tsc"
        for records in trace.buffers[""].values():
            records[:] = [(2 * time, payload) for time, payload in records]
        trace.write(folder / name)
    return folder


@pytest.mark.parametrize("kind", ["steal", "stalls", "exits", "wakeups", "why"])
def test_cycles_with_a_rate_are_nanoseconds(tmp_path, kind):
    expected = tsync_json("analyze", kind, woken_late(Stage()).write(tmp_path / "ns"))
    assert tsync_json("analyze", kind, in_cycles(tmp_path / "cycles"), "--ts2secs", "2GHz") == expected


def test_with_no_rate_no_verdict_rests_on_time(tmp_path):
    assert any(
        "no rate" in note for note in tsync_json("analyze", "wakeups", in_cycles(tmp_path / "a"))["notes"]
    )
    stage = Stage()
    stage.host.clock = "x86-tsc"
    stage.give_way(0, 2 * MS)
    assert worst_stall(stage.write(tmp_path / "b"))["throttled_ns"] == 0


def test_a_sleep_in_the_vmm_shows_without_entries_and_exits(tmp_path):
    stage = Stage(exits=False)
    stage.enter_vmm()
    stage.sleep(ASLEEP, 300 * MS, MAIN)
    stage.now += US
    stage.log("kvm_userspace_exit", reason=2)
    stall = worst_stall(stage.write(tmp_path))
    assert stall["ns"]["blocked"] == 300 * MS and "slept in the VMM" in stall["text"]


def test_a_share_is_of_what_could_be_seen(tmp_path):
    stage = Stage()
    stage.give_way(OTHER, 20 * MS)
    stage.run(US)
    stage.now += 800 * MS
    stage.host.lose(1, stage.now, 9)
    last = tsync("analyze", "steal", stage.write(tmp_path)).stdout
    assert "that could be seen (9." in last and "of its time is unknown" in last


def test_a_request_that_never_completes_is_the_worst(tmp_path):
    stage = Stage()
    stage.guest()
    for event, sector in (("issue", 8), ("complete", 8), ("issue", 16)):
        stage.in_guest(f"block_rq_{event}", 50, sector=sector)
        stage.run(MS)
    stage.carry_on()
    stage.in_guest("softirq_entry")
    worst = tsync_json("analyze", "io", stage.write(tmp_path))["worst"][0]
    assert not worst["finished"] and worst["duration_ns"] > 50 * MS and "never completed" in worst["text"]


def test_a_range_outside_the_recording_is_no_all_clear():
    assert "the recording runs from" in tsync("analyze", "stalls", GOLDEN, "--from", "9999", status=2).stderr
