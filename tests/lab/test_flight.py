"""The flight recorder, tripped in each way."""

import json

import pytest

from tests.support import judge
from tests.support.programs import tsync, tsync_json
from tests.support.scenes import MS


@pytest.fixture(scope="module")
def lab_options():
    return ["-p", "chrt"]


def test_nothing_is_written_before_a_trigger_and_no_instance_after(lab):
    assert lab.text("before-trigger") == lab.text("instances-after") == ""


def test_a_stall_trips_it_and_is_in_the_save(lab):
    assert lab.manifest("stall/save-1")["trigger"].startswith("vm1 vCPU 0 waiting")
    worst = tsync_json("analyze", "stalls", lab / "stall/save-1")["stalls"][0]
    print(worst["text"])
    assert worst["duration_ns"] > 150 * MS and worst["whole"] and worst["stolen_by"][0]["comm"] == "rt-hog"


def test_it_goes_on_until_the_last_save(lab):
    assert lab.step("stall").status == 0 and lab.manifest("stall/save-2")["trigger"] == "SIGUSR1"
    first, second = (tsync_json("info", lab / f"stall/save-{n}")["machines"][1] for n in (1, 2))
    assert first["last_ts"] < second["first_ts"]


@pytest.mark.parametrize(
    ("number", "trigger", "text"),
    [
        (1, "the event sched_process_exec in vm1", "filename=/tmp/culprit"),
        (2, "a marker in vm1", "request timeout"),
        (3, "a marker on the host", "deploy"),
    ],
)
def test_events_and_markers_trip_it(lab, number, trigger, text):
    save = json.loads(lab.step("triggers").out)["saves"][number - 1]
    assert (save["trigger"], save["incomplete"]) == (trigger, False)
    assert text in tsync("report", lab / save["folder"]).stdout


@pytest.mark.parametrize("save", ["stall/save-1", "stall/save-2"])
def test_the_clocks_stay_synced(lab, save):
    counts = judge.containment(lab / save)
    assert counts["inside"] > 100 and counts["outside"] == 0


def test_a_bad_trigger_is_refused(lab):
    assert lab.step("bad-trigger").status == 1 and "refuses the trigger" in lab.step("bad-trigger").err
