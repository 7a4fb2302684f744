"""Files as other people really have them."""

import json
import os
import resource
import shutil

import pytest

from tests.support.programs import GOLDEN, HOST_COMMAND, events_in, run, tsync, tsync_json
from tests.support.protobuf import message
from tests.support.scenes import MS, OFFSET, SECOND, START, US, write_pair
from tests.support.stage import IO, OTHER, Stage
from tests.support.tracedat import Trace

WALL = 1_782_900_000 * SECOND  # 2026-07-01T10:00:00Z


@pytest.mark.parametrize("seed", range(1, 9))
def test_options_may_come_in_any_order_and_twice(tmp_path, seed):
    def shuffle(host, guest):
        host.shuffle = guest.shuffle = seed

    plain, shuffled = (
        write_pair(tmp_path / name, length=20 * MS, edit=edit) for name, edit in (("a", None), ("b", shuffle))
    )
    assert tsync("report", shuffled).stdout == tsync("report", plain).stdout
    assert tsync_json("info", shuffled)["machines"][1]["cpus"] == 2


def test_an_offset_of_the_wrong_sign_is_violated(tmp_path):
    result = tsync("check", write_pair(tmp_path, error=-2 * OFFSET), status=1).stdout
    assert "violated" in result and "resync" in result
    assert "from -53.99" in tsync("info", tmp_path).stdout
    assert " -53.99" in tsync("report", tmp_path).stdout.splitlines()[0]


def test_exits_are_timed_without_the_scheduler(tmp_path):
    stage = Stage(scheduler=False)
    for _ in range(100):
        stage.run(50 * US, IO, 30 * US)
    found = tsync_json("analyze", "exits", stage.write(tmp_path))
    assert [e["total_ns"] for e in found["exits"] if e["reason"] == "IO_INSTRUCTION"] == [3 * MS]
    assert any("sleep and preemption are included" in note for note in found["notes"])
    row = tsync("analyze", "steal", tmp_path).stdout.splitlines()[1]
    assert row.count("not recorded") == 7 and " 0.0 %" not in row


def test_loss_that_only_the_statistics_show(tmp_path):
    stage = Stage(scheduler=False)
    stage.host.option(2, b"CPU: 1\nentries: 0\noverrun: 0\ndropped events: 0\nread events: 9800\n\0")
    assert "9,000 at unknown places" in tsync("info", stage.write(tmp_path)).stdout
    for kind in ("steal", "stalls", "exits"):
        assert (
            "9,000 events at unknown places, by its CPUs' statistics. Such a hole"
            in tsync("analyze", kind, tmp_path).stdout
        )


def test_a_vm_whose_vcpus_are_listed_in_part_stays_one(tmp_path):
    def list_one(host, guest):
        host.options.clear()
        guest.options.clear()
        host.adopt(guest, "vm1", [200], OFFSET)

    vcpus = tsync_json("analyze", "steal", write_pair(tmp_path, edit=list_one))["vcpus"]
    assert [(v["guest"], v["vcpu"], v["tid"]) for v in vcpus] == [("vm1", 0, 200), ("vm1", 1, 201)]


def test_a_copy_is_no_second_guest_and_a_missing_one_is_named(tmp_path):
    shutil.copy(write_pair(tmp_path) / "trace-vm1.dat", tmp_path / "trace-vm1 (copy).dat")
    info = tsync_json("info", tmp_path)
    assert [m["name"] for m in info["machines"]] == ["host", "vm1"] and "is a copy of" in info["notes"][0]
    assert "vm1 was recorded too" in tsync("info", tmp_path / "trace.dat").stderr


def test_uptime_counts_hundredths_and_an_instance_has_its_own_clock(tmp_path):
    trace = Trace()
    trace.clock, trace.clocks = "uptime", {"fine": "mono"}
    for hundredths in (10_000, 10_250):
        trace.add(0, hundredths, 0, "softirq_entry")
    trace.add(0, START + 5, 0, "softirq_exit", instance="fine")
    result = tsync("report", trace.write(tmp_path / "trace.dat"))
    assert [time for time, *_ in events_in(result.stdout)] == [START, START + 5, START + 2500 * MS]
    assert "a clock of its own" in result.stderr


def test_a_name_can_neither_reorder_a_line_nor_break_a_table(tmp_path):
    stage = Stage()
    stage.host.names |= {OTHER: "数据库", 301: "a\u202eb"}
    stage.give_way(OTHER, 2 * MS)
    stage.give_way(301, 3 * MS)
    text = tsync("analyze", "steal", stage.write(tmp_path)).stdout
    narrow, wide = (line for line in text.splitlines() if line.endswith("%") and "-30" in line)
    assert "\u202e" not in text + tsync("report", tmp_path).stdout and len(wide) + 3 == len(narrow)


def test_a_ulimit_is_not_blamed_on_the_trace():
    for mebibytes in range(24, 64, 4):
        limit = (mebibytes << 20,) * 2
        result = tsync(
            "report",
            GOLDEN,
            status=None,
            preexec_fn=lambda limit=limit: resource.setrlimit(resource.RLIMIT_AS, limit),
        )
        assert result.returncode in (0, 127) or (
            "ulimit" in result.stderr and "damaged" not in result.stderr
        ), result.stderr


@pytest.mark.skipif(os.geteuid() != 0, reason="it takes root")
def test_root_without_capabilities_reads_its_own_recording(tmp_path):
    write_pair(tmp_path, length=10 * MS)
    assert (
        "vm1"
        in run("setpriv", "--bounding-set=-all", "--inh-caps=-all", *HOST_COMMAND, "info", tmp_path).stdout
    )


def test_a_missing_kind_is_called_that():
    assert "KIND comes first" in tsync("analyze", GOLDEN, status=2).stderr


def anchored(folder, host_step=0):
    """The guest's wall clock is 5 s slow, and its dmesg counts from 10 s before the start."""

    def anchor(host, guest):
        host.clock = guest.clock = "mono_raw"
        times = [START + tenth * 100 * MS for tenth in range(11)]
        wall = [WALL + time - START for time in times]
        steps = [host_step * (time > START + 450 * MS) for time in times]
        host.annex(f5=[message(f1=t, f2=t, f3=w + s) for t, w, s in zip(times, wall, steps, strict=True)])
        own = [
            message(f1=t - OFFSET, f2=t, f3=w - 5 * SECOND, f4=t - START + 10 * SECOND)
            for t, w in zip(times, wall, strict=True)
        ]
        guest.annex(f2=1, f3=b"vm1", f5=own)

    return write_pair(folder, edit=anchor)


@pytest.mark.parametrize(
    "when", ["[   10.500000]", "[   10.500000] eth0: link down", "2026-07-01T09:59:55.5Z", "11:59:55.5 CEST"]
)
def test_a_time_from_a_guests_log_is_on_its_clock(tmp_path, when):
    berlin = os.environ | {"TZ": "CET-1CEST,M3.5.0,M10.5.0/3"}
    expected = tsync("report", anchored(tmp_path), "--machine", "vm1", "--from", "100.5").stdout
    assert (
        expected
        and tsync("report", tmp_path, "--machine", "vm1", "--from", when, env=berlin).stdout == expected
    )


def test_dmesg_needs_its_machine_and_the_skew_is_shown(tmp_path):
    assert (
        "select that machine alone" in tsync("report", anchored(tmp_path), "--from", "[ 10.5]", status=2).stderr
    )
    assert "vm1: its wall clock is 5.00 s behind the host's" in tsync("info", tmp_path).stdout
    assert "no such time" in tsync("report", tmp_path, "--from", "2026-11-31 10:00:00", status=2).stderr


def test_a_step_of_the_hosts_wall_clock_is_told_and_followed(tmp_path):
    assert "host: its wall clock stepped forward" in tsync("info", anchored(tmp_path, 3600 * SECOND)).stdout
    rows = map(json.loads, tsync("export", tmp_path, "--format", "jsonl", "-o", "-").stdout.splitlines())
    leads = {
        (row["ts"] - START) // (100 * MS): row["wall_ns"] and row["wall_ns"] - row["ts"] + START - WALL
        for row in rows
    }
    assert (leads[3], leads[4], leads[5]) == (0, None, 3600 * SECOND)
