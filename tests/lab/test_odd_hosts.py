"""Sparse and hot-plugged vCPUs, files recorded apart, and kernels that will not trace."""

import json
import statistics

import pytest

from tests.support import judge
from tests.support.programs import DEBIAN_TRACE_CMD, events_in, tsync, tsync_json


@pytest.fixture(scope="module")
def lab_options():
    return ["-p", DEBIAN_TRACE_CMD]


def test_vcpus_are_counted_whatever_their_ids_and_the_programs_name(lab):
    assert [json.loads(lab.step(f"{name}-list").out)["vms"][0]["vcpus"] for name in ("sparse", "plugged")] == [
        2,
        3,
    ]


def test_a_vcpu_that_is_plugged_in_gets_its_thread_and_a_bound(lab):
    threads = [int(thread) for thread in lab.text("plugged-threads").split()]
    assert [thread for thread in lab.manifest("plugged")["machines"][1]["vcpu_threads"] if thread] == threads
    report = tsync("report", lab / "plugged", "--task", "newcomer", "--machine", "vm1", "--bounds").stdout
    assert events_in(report) and report.splitlines()[-1].endswith("[±0]")
    [guest] = tsync_json("check", lab / "plugged")["guests"]
    assert guest["inside"] > 1000 and guest["outside"] == 0


@pytest.mark.parametrize("clock", ["x86-tsc", "local"])
def test_files_recorded_apart_are_joined(lab, clock, tmp_path):
    apart = lab / f"apart-{clock}"
    tsync("resync", apart / "guest/trace.dat", apart / "host/trace.dat", "-o", tmp_path / "joined")
    host, guest = tmp_path / "joined/trace.dat", tmp_path / "joined/trace-guest.dat"
    assert judge.vcpu_threads(host, guest) == [int(thread) for thread in lab.text("apart-threads").split()]
    assert judge.containment(tmp_path / "joined")["outside"] == 0
    if clock == "x86-tsc":
        assert statistics.median(judge.true_errors(guest, lab.number("tsc-offset"))) < 100_000


def test_files_of_different_runs_are_refused(lab, tmp_path):
    files = lab / "apart-x86-tsc/guest/trace.dat", lab / "apart-local/host/trace.dat"
    assert "cannot resync" in tsync("resync", *files, "-o", tmp_path / "joined", status=1).stderr


def test_doctor_names_a_kernel_with_no_ftrace(lab):
    assert lab.step("no-ftrace").status == 1 and "CONFIG_FTRACE=y" in lab.step("no-ftrace").out


def test_doctors_advice_on_lockdown_works(lab):
    for name in ("locked-guest", "locked-host"):
        assert lab.step(name).status == 1 and "lockdown=integrity" in lab.step(name).out
    assert {check["status"] for check in json.loads(lab.step("integrity-doctor").out)["checks"]} == {"ok"}
    assert lab.step("integrity").status == 0
