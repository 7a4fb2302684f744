"""With default settings, nothing is lost and nobody without the key gets in."""

import json
import re

import pytest

from tests.support.programs import BIN, events_in, peer_report, tsync, tsync_json
from tests.support.scenes import MS, SECOND


@pytest.fixture(scope="module")
def lab_options():
    return ["-p", "chrt", "-p", "setpriv", "-p", BIN / "tsync-intruder"]


def test_an_agent_with_no_key_serves_no_one_and_the_fix_is_given(lab):
    command = "sudo tsync-guest --add-host-key " + lab.text("the-key").strip()
    assert lab.step("keyless").status == lab.step("doctor").status == 1
    assert command in lab.step("keyless").err and command in lab.step("doctor").out
    assert lab.text("key-mode") == "600 0\n"
    assert "0.1.0" in lab.step("old-agent").err and command in lab.step("old-agent").err


def test_only_the_key_gets_in(lab):
    assert lab.step("stranger").out == "the agent does not trust this host's key\n"
    assert "cannot read this host's key" in lab.step("keyless-user").out
    assert re.fullmatch("admitted\n.*does not answer this connection's challenge\n", lab.step("replay").out)
    assert "another guest" in lab.step("relay").out


def test_strangers_do_not_crowd_the_host_out(lab):
    assert lab.step("crowded").out == "admitted\n"


def test_a_long_stall_is_recorded_and_so_is_what_follows(lab):
    assert lab.step("stalled").status == 0, lab.step("stalled").err
    assert "as it is paused or starved" in lab.step("stalled").err
    assert "after-pause" in peer_report(lab / "stalled/trace-vm1.dat")
    assert tsync_json("analyze", "stalls", lab / "stalled")["stalls"][0]["duration_ns"] > 15 * SECOND


def test_no_other_vms_kvm_events_are_recorded(lab):
    events = events_in(peer_report(lab / "stalled/trace.dat", "-N"))
    names = {name for _, _, pid, name in events if pid == lab.number("other-thread")}
    assert "sched_switch" in names and not [name for name in names if name.startswith("kvm_")]


def test_steps_of_both_wall_clocks_are_followed(lab):
    host, guest = tsync_json("info", lab / "stalled")["machines"]
    assert [round(step["ns"] / SECOND / 10) for step in host["wall_steps"]] == [360]
    assert guest["wall_steps"][-1]["ns"] < -3600 * SECOND
    rows = tsync("export", lab / "stalled", "--format", "jsonl", "-o", "-", "-e", "sched_process_exec").stdout
    offsets = [row["wall_ns"] - row["ts"] for row in map(json.loads, rows.splitlines()) if row["wall_ns"]]
    assert offsets[-1] - offsets[0] == pytest.approx(3600 * SECOND, abs=2 * SECOND)


def test_a_line_of_the_guests_dmesg_selects_its_moment(lab):
    line = lab.text("dmesg-line").strip()
    execs = ("report", lab / "stalled", "--machine", "vm1", "-e", "sched_process_exec")
    assert "after-log" not in tsync(*execs, "--to", line).stdout
    later = tsync(*execs, "--from", line).stdout
    assert "after-log" in later and "after-pause" not in later and "/bin/date" not in later


def test_the_host_goes_on_without_a_guest_which_is_then_reached_again(lab):
    assert lab.step("rejoined").status == 3
    assert "filename=/tmp/meanwhile" in peer_report(lab / "rejoined/trace.dat")
    assert "after-return" in peer_report(lab / "rejoined/trace-vm1+1.dat")
    assert "after-return" in tsync("report", lab / "rejoined", "--machine", "vm1", status=3).stdout
    assert [g["outside"] for g in tsync_json("check", lab / "rejoined", status=3)["guests"]] == [0]


@pytest.mark.parametrize(("number", "length"), [(1, 3 * SECOND), (2, 700 * MS)])
def test_a_save_holds_its_whole_stall(lab, number, length):
    save = json.loads(lab.step("flight").out)["saves"][number - 1]
    assert not save["incomplete"] and save["reach_ns"] > 0
    worst = tsync_json("analyze", "stalls", lab / save["folder"])["stalls"][0]
    assert worst["whole"] and worst["duration_ns"] > 0.8 * length and worst["stolen_by"][0]["comm"] == "rt-hog"


def test_the_flight_recorder_says_that_it_is_armed_and_how_far_back_it_reaches(lab):
    assert re.search(r"armed.*save-1, after vm1 vCPU 0 waiting .* reaches back", lab.step("flight").err, re.S)


def test_a_floor_of_the_disk_stays_free(lab):
    assert lab.step("floor").status == 3 and "tsync leaves 2.4 MiB" in lab.step("floor").err
    assert min(map(int, lab.text("floor.free").split())) > 48 * 1024 / 21
    assert tsync_json("info", lab / "floor", status=3)["machines"][1]["events"] > 10_000


def test_markers_that_were_there_stay_and_so_does_anothers_tracer(lab):
    assert lab.step("markers").status == 0 and "during" in peer_report(lab / "markers/trace.dat")
    assert "from-before" in lab.text("top-trace") and lab.text("top-after") == lab.text("top-before")
    assert lab.text("top-joined") == "1\nsched:sched_process_fork\n"
    assert lab.text("instances-after") == ""
