"""When the recorder or the agent is ended, what reached the host is kept, and no instance is."""

import re

import pytest

from tests.support.programs import DEBIAN_TRACE_CMD, peer_report, tsync_json


@pytest.mark.parametrize("name", ["TERM", "HUP", "recorder-killed", "agent-killed"])
def test_events_from_a_second_before_are_kept_and_nothing_is_left(lab, name):
    for file in ("trace.dat", "trace-vm1.dat"):
        assert "filename=/tmp/witness" in peer_report(lab / name / file, program=DEBIAN_TRACE_CMD)
    assert lab.text(f"{name}.instances") == ""


@pytest.mark.parametrize("name", ["TERM", "HUP"])
def test_a_signal_is_a_clean_stop(lab, name):
    assert lab.step(name).status == 0 and "missing" not in lab.step(name).out


def test_the_summary_says_since_when_the_agent_is_missing(lab):
    assert lab.step("agent-killed").status == 3
    assert re.search(r"^vm1: missing after \d+\.\d+: \w", lab.step("agent-killed").out, re.M)
    assert tsync_json("check", lab / "agent-killed", status=3)["guests"][0]["outside"] == 0


def test_recover_finishes_what_a_killed_recorder_left(lab):
    assert "tsync-host recover" in lab.step("before-recover").err
    assert "tsync-" in lab.text("left-by-recorder")
    assert lab.step("recover").status == 3 and "cut off" in lab.step("recover").out
