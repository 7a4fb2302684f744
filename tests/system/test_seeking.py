"""--from seeks, and the answer is that of a full read however long ago its cause began."""

import os
import pty
import random
import subprocess

import pytest

from tests.support.programs import BIN, GOLDEN, HOST_COMMAND, events_in, files_of, run, tsync, tsync_json
from tests.support.scenes import MS, SECOND, START, US
from tests.support.stage import OTHER, RUNNABLE, Stage
from tests.support.tracedat import Trace


def work_for(stage, seconds):
    for _ in range(seconds * 10):
        stage.run(100 * MS)
        stage.switch(0, RUNNABLE, 0, cpu=0)
        if stage.guests:
            stage.guest_switch(50, RUNNABLE, 50)


def since(stage):
    return "--from", f"{stage.now / SECOND:.9f}"


@pytest.mark.parametrize("age", [0, 3, 20, 150])
def test_a_theft_that_began_before_the_range(tmp_path, age):
    stage = Stage()
    work_for(stage, 300 - age)
    stage.switch(200, RUNNABLE, OTHER)
    stage.now += age * SECOND
    window = since(stage)
    stage.now += 400 * MS
    stage.switch(OTHER, RUNNABLE, 200)
    [finding] = tsync_json("why", stage.write(tmp_path), *window)["findings"]
    assert (finding["cause"], finding["culprit"]["comm"], finding["ns"]) == ("host_cpu", "backup", 400 * MS)


def test_a_thread_born_long_before_is_still_its_vms(tmp_path):
    stage = Stage()
    stage.guest()
    stage.host.names[555] = "worker"
    stage.log("task_newtask", pid=555, comm="CPU 0/KVM", clone_flags=0x10000)
    work_for(stage, 100)
    window = since(stage)
    stage.wake(0, 555)
    stage.give_way(555, 20 * MS)
    thief = tsync_json("analyze", "stalls", stage.write(tmp_path), *window)["stalls"][0]["stolen_by"][0]
    assert (thief["comm"], thief["vm"]) == ("worker", "vm1")


def test_a_request_that_was_issued_long_before_and_never_ends(tmp_path):
    stage = Stage()
    stage.guest()
    for event in ("block_rq_issue", "block_rq_complete", "block_rq_issue"):
        stage.in_guest(event, 50, dev=1, sector=8)
    work_for(stage, 100)
    window = since(stage)
    work_for(stage, 1)
    [guest] = tsync_json("analyze", "io", stage.write(tmp_path), *window)["guests"]
    assert guest["legs"]["unfinished"]["max_ns"] > 100 * SECOND


@pytest.fixture(scope="module")
def long_recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("long")
    for path in files_of(GOLDEN):
        run(BIN / "tsync-tile", path, folder / path.name, 200, 20 * 10**9)
    return folder


@pytest.mark.parametrize("command", [["why"], ["analyze", "steal"], ["export", "--format", "html", "-o", "-"]])
def test_what_lies_long_before_the_range_is_not_read(long_recording, tmp_path, command):
    end = tsync_json("info", long_recording)["machines"][0]["last_ts"]
    window = "--from", f"{(end - 500 * MS) / SECOND:.9f}"
    for path in files_of(long_recording):
        data = bytearray(path.read_bytes())
        at = data.index(b"\x28\xb5\x2f\xfd", len(data) // 2)
        data[at + 100] ^= 0xFF
        (tmp_path / path.name).write_bytes(data)
    assert "is damaged" in tsync(*command, tmp_path, status=3).stderr
    assert tsync(*command, tmp_path, *window).stdout == tsync(*command, long_recording, *window).stdout


def test_the_merge_keeps_order_through_ties_and_steps_back(tmp_path):
    rng, trace, expected = random.Random(3), Trace(cpus=7), []
    trace.steps_back = True
    for cpu in range(trace.cpus):
        now = latest = START
        for serial in range(rng.choice([1, 300, 9000])):
            now += rng.choice([0, 0, US, US, 40 * US, -US // 2])
            latest = max(latest, now) if serial else now
            trace.add(cpu, now, serial + 1, "softirq_entry")
            expected.append((latest, cpu, serial + 1))
    trace.write(tmp_path / "trace.dat")
    found = [(cpu, pid) for _, cpu, pid, _ in events_in(tsync("report", tmp_path).stdout)]
    assert found == [each[1:] for each in sorted(expected)]


def test_a_long_read_shows_progress_on_a_terminal_alone(long_recording):
    command = [*HOST_COMMAND, "export", "--format", "html", "-o", os.devnull, long_recording]
    screen, terminal = pty.openpty()
    subprocess.run(command, stderr=terminal, check=True)
    os.set_blocking(screen, False)
    shown = os.read(screen, 1 << 16)
    assert b"Reading" in shown and shown.endswith(b"\r\x1b[K\r")
    assert run(*command).stderr == ""
