"""Whatever goes wrong, what reached the host is kept, and neither side keeps an instance."""

import json
import re

import pytest

from tests.support.programs import DEBIAN_TRACE_CMD, events_in, peer_report, tsync, tsync_json

GUEST_LOST = ["long-pause", "restored", "rebooted", "migrated", "guest-killed"]
CLEAN = ["cpu-offline", "host-cpu-offline"]


@pytest.mark.parametrize("name", [*GUEST_LOST, *CLEAN, "disk-full"])
def test_events_from_a_second_before_are_kept(lab, name):
    for file in ("trace.dat", "trace-vm1.dat"):
        assert "filename=/tmp/witness" in peer_report(lab / name / file, program=DEBIAN_TRACE_CMD)


@pytest.mark.parametrize("name", [*GUEST_LOST, *CLEAN, "disk-full", "capped"])
def test_no_instance_is_left(lab, name):
    assert lab.text(f"{name}.instances") == ""


@pytest.mark.parametrize("name", [*CLEAN, "capped"])
def test_a_clean_stop(lab, name):
    assert lab.step(name).status == 0
    assert "missing" not in lab.step(name).out


@pytest.mark.parametrize("name", [*GUEST_LOST, "disk-full"])
def test_the_summary_says_what_is_missing_and_since_when(lab, name):
    assert lab.step(name).status == 3
    assert re.search(r"^(vm1|host): missing after \d+\.\d+: \w", lab.step(name).out, re.M)
    assert tsync_json("check", lab / name, status=3)["guests"][0]["outside"] == 0


def test_a_restored_guest_has_one_file(lab):
    assert lab.manifest("restored")["machines"][1]["files"] == ["trace-vm1.dat"]


def test_a_full_disk_is_named(lab):
    assert "No space left" in lab.step("disk-full").out


def test_the_size_limit_stops_the_recording(lab):
    assert "size limit" in lab.step("capped").err
    assert sum(path.stat().st_size for path in (lab / "capped").iterdir()) < 14 * 2**20


def test_an_offline_cpu_is_shown(lab):
    assert re.search(r"vm1: CPU 1 was offline", lab.step("cpu-offline").out)
    assert re.search(r"host: CPU 2 was offline", lab.step("host-cpu-offline").out)


def test_one_guests_end_is_not_anothers(lab):
    machines = tsync_json("info", lab / "guest-killed", status=3)["machines"]
    assert {m["name"]: bool(m["incomplete"]) for m in machines} == {"host": False, "vm1": True, "vm2": False}
    later = events_in(tsync("report", lab / "guest-killed", "--task", "survivor", status=3).stdout)
    assert later[0][0] > next(m["last_ts"] for m in machines if m["name"] == "vm1")


def test_a_guests_own_processes_are_not_served(lab):
    [agent] = (check for check in json.loads(lab.step("loopback").out)["checks"] if check["check"] == "agent")
    assert agent["status"] == "failed" and "serves only the host, not CID" in agent["detail"]
