"""Who is blamed for a real vCPU's lost time."""

import re

import pytest

from tests.support.programs import tsync, tsync_json
from tests.support.scenes import MS, SECOND


def test_stolen_time_is_the_kernels_run_delay(lab):
    report = tsync("report", lab / "hog", "-e", "print").stdout
    (first, before), (last, after) = re.findall(r" (\d+\.\d+): print: .*run_delay=(\d+)", report)
    [vcpu] = tsync_json("analyze", "steal", lab / "hog", "--from", first, "--to", last)["vcpus"]
    ours, kernels = vcpu["ns"]["preempted"] + vcpu["ns"]["waiting"], int(after) - int(before)
    print(f"stolen {ours} ns, run delay {kernels} ns")
    assert kernels > SECOND and ours == pytest.approx(kernels, rel=0.05)
    assert (vcpu["stolen_by"][0]["comm"], vcpu["stolen_from"][0]["comm"]) == ("backup", "postgres")


def test_the_summary_ends_with_the_thief(lab):
    assert re.match(
        r"host_cpu: postgres-\d+ in vm1 lost .* because backup-\d+ held", lab.step("hog").out.splitlines()[-1]
    )


def test_two_guests_on_one_cpu_blame_each_other(lab):
    vcpus = tsync_json("analyze", "steal", lab / "rivals")["vcpus"]
    blamed = {v["guest"]: (v["stolen_by"][0]["vm"], v["stolen_by"][0]["vcpu"]) for v in vcpus}
    assert blamed == {"vm1": ("vm2", 0), "vm2": ("vm1", 0)}
    assert "because vm2 vCPU 0" in lab.step("unrecorded-rival").out


def test_a_quota_is_no_theft(lab):
    [vcpu] = tsync_json("analyze", "steal", lab / "quota")["vcpus"]
    assert vcpu["throttled_ns"] > SECOND
    assert sum(thief["ns"] for thief in vcpu["stolen_by"]) < vcpu["throttled_ns"] / 5
    worst = tsync_json("analyze", "stalls", lab / "quota")["stalls"][0]
    assert worst["cause"] == "throttled" and "quota" in worst["text"]


def test_a_pause_is_no_theft_and_no_fault(lab):
    assert lab.step("pause").status == 0
    worst = tsync_json("analyze", "stalls", lab / "pause")["stalls"][0]
    assert worst["cause"] == "blocked" and worst["duration_ns"] > 2500 * MS
    assert sum(thief["ns"] for thief in worst["stolen_by"]) < 100 * MS
