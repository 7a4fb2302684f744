"""The vCPU state model and what is built on it, against stories whose truth is known."""

import re
from collections import Counter

import pytest

from tests.support.programs import GOLDEN, events_in, peer_report, tsync, tsync_json
from tests.support.scenes import MS, START, US
from tests.support.tracedat import Trace
from tests.support.vcpu_story import THIEF, VCPU, Story


@pytest.mark.parametrize("seed", range(12))
def test_states_and_exits_are_the_storys(tmp_path, seed):
    story = Story(seed, isa=1 + seed % 2)
    path = story.host.write(tmp_path / "trace.dat")
    steal = tsync_json("analyze", "steal", path)
    [vcpu] = steal["vcpus"]
    assert vcpu["ns"] == {"unknown": 0, **story.truth}
    assert sum(vcpu["ns"].values()) == steal["span_ns"] == story.now - START
    stolen = story.truth["preempted"] + story.truth["waiting"]
    assert [(thief["pid"], thief["ns"]) for thief in vcpu["stolen_by"]] == [(THIEF, stolen)]
    assert {e["reason"]: e["count"] for e in tsync_json("analyze", "exits", path)["exits"]} == story.exits


@pytest.mark.parametrize("seed", range(12))
def test_lost_events_make_time_unknown_and_nothing_is_guessed(tmp_path, seed):
    story = Story(seed)
    story.lose_some()
    path = story.host.write(tmp_path / "trace.dat")
    steal = tsync_json("analyze", "steal", path)
    states = steal["vcpus"][0]["ns"]
    assert sum(states.values()) == steal["span_ns"] and states.pop("unknown") > 0
    assert all(ns <= story.truth[state] for state, ns in states.items())
    in_file = sum(name == "kvm_exit" for *_, name in events_in(peer_report(path)))
    assert sum(e["count"] for e in tsync_json("analyze", "exits", path)["exits"]) == in_file


def test_a_real_recording_adds_up():
    steal = tsync_json("analyze", "steal", GOLDEN)
    assert [sum(vcpu["ns"].values()) for vcpu in steal["vcpus"]] == [steal["span_ns"]] * 2
    assert steal["vcpus"][1]["stolen_by"][0]["comm"] == "neighbour"
    theirs = Counter(re.findall(r"kvm_exit: .*reason (\w+)", peer_report(GOLDEN / "trace.dat", "-N")))
    ours = Counter()
    for exit in tsync_json("analyze", "exits", GOLDEN)["exits"]:
        ours[exit["reason"].replace("tsync probe", "cpuid")] += exit["count"]
    assert ours == theirs


def one_stall(folder, holder):
    story = Story(0, steps=5)
    began = story.now + MS
    story.now = began
    story.log("kvm_exit", exit_reason=1, isa=1)
    story.switch(VCPU, 0, holder)
    story.now += 48 * MS
    story.switch(holder, 0, VCPU)
    story.log("kvm_entry")
    guest = Trace(cpus=1)
    guest.names[812] = "postgres"
    guest.add(0, began - 500 * US, 0, "sched_switch", next_pid=812, next_comm="postgres")
    guest.add(0, story.now + US, 812, "sched_switch", prev_pid=812)
    story.now += MS
    story.log("kvm_exit", exit_reason=1, isa=1)
    story.host.adopt(guest, "vm1", [VCPU], 0)
    story.host.write(folder / "trace.dat")
    guest.write(folder / "trace-vm1.dat")
    return tsync("analyze", "stalls", folder, "--top", 1).stdout.splitlines()[0]


def test_a_stall_is_told_in_a_line(tmp_path):
    line = one_stall(tmp_path, THIEF)
    assert re.fullmatch(
        r"vm1 vCPU 0 stood still 48\.0 ms at 100\.\d{3} s .*: host CPU 1 ran backup-300 \(48\.0 ms\)", line
    )


def test_nobody_is_blamed_for_an_idle_cpu(tmp_path):
    line = one_stall(tmp_path, 0)
    assert "quota" in line and "backup" not in line


@pytest.mark.parametrize(("kind", "flag"), [("wakeups", "--profile rt"), ("io", "--profile io")])
def test_a_recording_without_the_events_names_the_flag(kind, flag):
    assert flag in tsync("analyze", kind, GOLDEN, status=1).stderr
