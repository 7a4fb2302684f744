"""The sync, and `why` on a stolen CPU, on each architecture and with each kernel as host and as guest."""

import statistics

import pytest

from tests.support import judge
from tests.support.lab import KERNELS, run_scenario
from tests.support.programs import ROOT, tsync_json

IN_CI = [("counted", "6.12"), ("arm64", "6.12")]
OTHERS = [("intel", "6.12"), ("intel", "5.10"), ("counted", "5.10"), ("counted", "6.1"), ("counted", "rt")]


@pytest.fixture(
    scope="module",
    params=[*IN_CI, *(pytest.param(each, marks=pytest.mark.long) for each in OTHERS)],
    ids="-".join,
)
def lab(request, tmp_path_factory):
    machine, kernel = request.param
    script = ROOT / "tests/lab/scenarios/machines.sh"
    return run_scenario(script, tmp_path_factory.mktemp(machine), machine=machine, kernel=KERNELS[kernel])


@pytest.mark.parametrize("name", ["default", "paused", "ptp-kvm"])
def test_the_bound_is_tight_and_holds(lab, name):
    assert lab.step(name).status == 0, lab.step(name).err
    sync = lab.manifest(name)["machines"][1]["sync"]
    counts = judge.containment(lab / name, fast_path=" 5.10." in lab.manifest(name)["machines"][0]["uname"])
    print(name, sync, dict(counts))
    assert counts["inside"] > 500 and counts["outside"] == 0
    assert sync["bound_ns"]["median"] < 1000
    assert sync["held_out"]["agreeing"] == sync["held_out"]["checked"] > 5
    assert (sync["method"] == "ptp-kvm") == (name == "ptp-kvm")
    if (lab / "tsc-offset").exists():
        found = lab.errors_and_bounds(name)
        print("median error by KVM's offset:", statistics.median(error for error, _ in found), "ns")
        assert all(error <= bound for error, bound in found)


def test_the_wall_clock_did_step(lab):
    walls = [anchor["wall_ns"] for anchor in lab.manifest("ptp-kvm")["machines"][0]["anchors"]]
    assert walls[0] - walls[-1] > 3500e9


def test_why_names_the_thief(lab):
    first = tsync_json("why", lab / "stolen")["findings"][0]
    assert (first["cause"], first["culprit"]["comm"], first["victim"]["comm"]) == (
        "host_cpu",
        "backup",
        "postgres",
    )
    assert first["ns"] == pytest.approx(lab.number("run-delay"), rel=0.2)


def test_all_of_the_vcpus_time_is_known(lab):
    [vcpu] = tsync_json("analyze", "steal", lab / "stolen")["vcpus"]
    assert vcpu["ns"]["host_irq"] > 0
    assert vcpu["ns"]["unknown"] < sum(vcpu["ns"].values()) / 50


def test_disk_requests_are_split(lab):
    [guest] = tsync_json("analyze", "io", lab / "stolen")["guests"]
    assert guest["legs"]["vmm"]["count"] >= 18
    assert 2e6 < guest["legs"]["vmm"]["median_ns"] < 5e6  # the disk is set to take 2 ms
