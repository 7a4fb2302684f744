"""compare, and --fail-over."""

import re

import pytest

from tests.support.programs import GOLDEN, tsync, tsync_json
from tests.support.protobuf import message
from tests.support.scenes import MS, START
from tests.support.stage import ASLEEP, MAIN, OTHER, VCPU, Stage


def record(folder, rounds, taken=0, elsewhere=0, cpus=b"1", name=b"vm1", exits=True):
    """In every 100 ms, backup takes so long from the vCPU, or runs so long on another CPU."""
    stage = Stage(exits=exits)
    sample = message(f1=START, f2=VCPU, f5=ord("R"), f9=cpus)
    stage.host.annex(f6=message(f1=name, f2=MAIN, f3=VCPU, f5=b"no agent was asked"), f16=sample)
    for _ in range(rounds):
        if taken:
            stage.give_way(OTHER, taken)
        stage.switch(0, 0, OTHER, cpu=0)
        stage.run(elsewhere + 1)
        stage.switch(OTHER, ASLEEP, 0, cpu=0)
        stage.run(100 * MS - taken - elsewhere)
    folder.mkdir()
    return stage.write(folder)


@pytest.fixture
def before(tmp_path):
    return record(tmp_path / "before", 100, taken=40 * MS)


def compared(before, after):
    [vm] = tsync_json("compare", before, after)["vms"]
    return vm


def test_a_cure_shows_with_the_change_of_pinning(before, tmp_path):
    after = record(tmp_path / "after", 100, elsewhere=40 * MS, cpus=b"1-3")
    vm = compared(before, after)
    assert vm["verdict"] == "better" and vm["pinning"] == {"0": {"before": "1", "after": "1-3"}}
    assert vm["lost_ns_per_second"]["host_cpu"] == {"before": pytest.approx(400 * MS, rel=0.03), "after": 0}
    assert list(vm["culprit_load"]["backup"].values()) == pytest.approx([0.4, 0.4], rel=0.03)
    assert vm["stalls"]["p99_ns"]["before"] == pytest.approx(40 * MS, rel=0.01)
    text = tsync("compare", before, after).stdout
    assert re.search(r"preempted +39\.\d % +0\.0 %", text) and "Worst before: vm1 lost 4.00 s" in text


def test_a_quiet_neighbour_is_no_cure(before, tmp_path):
    vm = compared(before, record(tmp_path / "after", 100))
    assert vm["verdict"] == "unproven" and "backup ran far less" in vm["text"]


def test_a_shorter_recording_is_no_cure(before, tmp_path):
    vm = compared(before, record(tmp_path / "after", 25, taken=40 * MS, name=b"renamed"))
    lost = vm["lost_ns_per_second"]["host_cpu"]
    assert vm["verdict"] == "same" and lost["after"] == pytest.approx(lost["before"], rel=0.07)


def test_what_a_recording_cannot_show_is_not_zero(before, tmp_path):
    vm = compared(before, record(tmp_path / "after", 100, taken=40 * MS, exits=False))
    assert vm["exits_per_second"]["all"]["after"] is None and vm["state_share"]["guest"]["after"] is None


def test_fail_over_is_a_gate(before, tmp_path):
    after = record(tmp_path / "after", 20, taken=5 * MS)
    assert "a stall of 40.0 ms passed" in tsync("why", before, "--fail-over", "30 ms", status=4).stderr
    tsync("why", before, "--fail-over", "41ms")
    assert tsync_json("why", after, "--fail-over", "4ms", status=4)["findings"] == []
    tsync("compare", before, after, "--fail-over", "30ms")
    tsync("compare", after, before, "--fail-over", "30ms", status=4)
    assert "--fail-over" in tsync("why", before, "--fail-over", "soon", status=2).stderr


def test_the_recording_at_fault_is_named(before):
    assert f"{before}: no VM called 'x'" in tsync("compare", before, GOLDEN, "--guest", "x", status=2).stderr
    assert "AFTER" in tsync("compare", before, status=2).stderr
    assert compared(GOLDEN, GOLDEN)["verdict"] == "same"
