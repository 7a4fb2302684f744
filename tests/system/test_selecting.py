"""Selecting events by time, machine, CPU, task and event."""

import datetime
import os
import random

import pytest

from tests.support.programs import GOLDEN, events_in, tsync, tsync_json
from tests.support.scenes import SECOND, START, US
from tests.support.tracedat import Trace


def selected(*flags, path=GOLDEN, **options):
    return events_in(tsync("report", path, *flags, **options).stdout)


def seconds(time):
    return f"{time // SECOND}.{time % SECOND:09}"


@pytest.fixture(scope="module")
def everything():
    return selected()


def long_trace(compression):
    trace = Trace(compression=compression)
    for i in range(60000):
        trace.add(i % 2, START + i // 3 * US, 0, "sched_waking")
    return trace


@pytest.mark.parametrize("compression", ["none", "zlib"])
def test_any_range_equals_filtering_the_whole(tmp_path, compression):
    path = long_trace(compression).write(tmp_path / "trace.dat")
    whole = selected(path=path)
    rng = random.Random(1)
    for _ in range(15):
        first, last = sorted(rng.choice(whole)[0] for _ in range(2))
        expected = [event for event in whole if first <= event[0] <= last]
        assert selected("--from", seconds(first), "--to", seconds(last), path=path) == expected


def test_a_range_leaves_the_other_chunks_packed(tmp_path):
    path = long_trace("zlib").write(tmp_path / "trace.dat")
    data = bytearray(path.read_bytes())
    first_chunk = data.index(b"\x00\xa0\x00\x00\x78\x9c", 4096)
    data[first_chunk + 20 : first_chunk + 30] = bytes(10)
    path.write_bytes(data)
    assert "damaged" in tsync("report", path, status=3).stderr
    assert len(selected("--from", seconds(START + 19000 * US), path=path)) == 3000


def test_one_instant_however_it_is_written(everything):
    wall = (everything[0][0] + tsync_json("info", GOLDEN)["wall_offset_ns"] + 200_000_000) // US
    time = wall * US - tsync_json("info", GOLDEN)["wall_offset_ns"]
    utc = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC) + datetime.timedelta(microseconds=wall)
    local = utc.astimezone(datetime.timezone(datetime.timedelta(hours=9)))
    expected = [event for event in everything if event[0] >= time]
    assert 0 < len(expected) < len(everything)
    for text in [
        seconds(time),
        seconds(time) + ":",
        f"+{time - everything[0][0]}ns",
        f"@{wall // 10**6}.{wall % 10**6:06}",
        f"{utc:%Y-%m-%dT%H:%M:%S.%f}Z",
        f"{utc:%Y-%m-%d %H:%M:%S.%f} UTC",
        local.isoformat(),
        f"[{local:%Y-%m-%d %H:%M:%S,%f}]",
        f"{local:%b %e %H:%M:%S.%f}",
        f"{local:%H:%M:%S.%f}",
    ]:
        assert selected("--from", text, env=os.environ | {"TZ": "JST-9"}) == expected, text


def test_machine_cpu_task_and_event(everything):
    assert len(selected("--machine", "host")) + len(selected("--machine", "vm1")) == len(everything)
    assert selected("--cpu", "1-2") == [event for event in everything if event[1] >= 1]
    wanted = ("kvm_exit", "softirq_entry", "softirq_exit")
    assert selected("-e", "kvm:kvm_exit, softirq_*") == [event for event in everything if event[3] in wanted]
    thread = tsync_json("info", GOLDEN)["machines"][1]["vcpu_threads"][1]
    by_pid = selected("--machine", "host", "--task", thread)
    assert by_pid and {event[2] for event in by_pid} == {thread}
    for task in ("CPU 1/KVM", "CPU 1*", f"CPU 1/KVM-{thread}"):
        assert selected("--task", task) == by_pid


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--machine", "vm2"], "host, vm1"),
        (["-e", "sched_swich"], "no event 'sched_swich'"),
        (["--from", "noon"], "cannot read"),
        (["--from", "12:00:00 XYZ"], "cannot read the time"),
        (["--from", "+2", "--to", "+1"], "after"),
        (["--task", "nosuch"], "no task 'nosuch'"),
        (["--cpu", "99"], "no machine has CPU 99"),
    ],
)
def test_a_selection_that_cannot_be_meant_names_the_cause(flags, cause):
    assert cause in tsync("report", GOLDEN, *flags, status=2).stderr


def test_an_empty_range_tells_what_the_recording_covers():
    assert "the recording runs from" in tsync("report", GOLDEN, "--to", "1").stderr
