"""The Python package and the library, as installed. Recording is tested in the lab."""

import gc
import importlib
import os
import re
import signal
import sys

import pytest

from tests.support.programs import BIN, GOLDEN, ROOT, events_in, files_of, peer_report, run, tsync_json
from tests.support.scenes import START
from tests.support.tracedat import SYMBOLS, Trace


@pytest.fixture(scope="module")
def package(installed):
    [folder] = installed.glob("lib/python3*/dist-packages")
    return folder


@pytest.fixture(scope="module")
def tsync(package):
    sys.path.insert(0, str(package))
    return importlib.import_module("tsync")


def test_events_are_trace_cmds_in_host_time(tsync):
    trace = tsync.open(GOLDEN)
    assert (trace.long_size, trace.cpus, [m.name for m in trace.machines]) == (8, 3, ["host", "vm1"])
    events = list(trace)
    assert [e.ts for e in events] == sorted(e.ts for e in events)
    assert sorted((e.ts, e.cpu, e.pid, e.name) for e in events) == sorted(events_in(peer_report(GOLDEN, "-N")))
    assert {e.machine: e.error_ns > 0 for e in events} == {"host": False, "vm1": True}


def test_the_table_has_the_events_fields(tsync):
    trace = tsync.open(GOLDEN)
    table = trace.table("sched_switch", machine="vm1")
    events = list(trace.events("sched_switch", machine="vm1"))
    assert len(events) > 10
    for name in ("next_comm", "prev_state"):
        assert list(table[name]) == [event[name] for event in events]
    assert list(table.ts) == [event.ts for event in events]
    assert trace.table("sched_switch", "sched_waking").next_pid.isna().any()
    with pytest.warns(UserWarning, match="no event lies in that range"):
        assert trace.table("sched_switch", end=0).empty


def test_times_are_those_of_the_commands(tsync):
    trace = tsync.open(GOLDEN)
    first = next(iter(trace)).ts
    later = [event.ts for event in trace.events(start=first + 200_000_000)]
    assert later and later == list(trace.table(start="+200ms").ts) == list(
        trace.table(start=first / 1e9 + 0.2).ts
    )
    with pytest.raises(ValueError, match="for seconds, write 20.0"):
        trace.table(start=20, end=21)


@pytest.mark.parametrize(
    "code",
    [
        "pickle.dumps(event)",
        "pickle.dumps(event, 0)",
        "copy.copy(event)",
        "tsync.Event.__new__(tsync.Event).ts",
        "tsync.Machine.__new__(tsync.Machine).cpus",
        "type(cursor).__new__(type(cursor)).__next__()",
    ],
)
def test_what_cannot_be_done_is_a_type_error(package, code):
    start = f"import copy, pickle, tsync; cursor = tsync.open('{GOLDEN}').events(); event = next(cursor); "
    assert (
        "TypeError"
        in run(sys.executable, "-c", start + code, env={"PYTHONPATH": str(package)}, status=1).stderr
    )


def test_a_forked_child_does_not_hang_on_a_live_iterator(package):
    code = f"""import os, tsync
trace = tsync.open('{GOLDEN}'); cursor = trace.events(); next(cursor)
if os.fork(): os.wait()
else: del cursor; print(len(list(trace)))"""
    assert int(run(sys.executable, "-c", code, env={"PYTHONPATH": str(package)}, timeout=60).stdout) > 1000


@pytest.mark.parametrize("kind", ["steal", "exits", "stalls"])
def test_analyses_are_the_commands(tsync, kind):
    assert tsync.open(GOLDEN).analyze(kind) == tsync_json("analyze", kind, GOLDEN)


def test_why_is_the_commands(tsync):
    assert tsync.open(GOLDEN).why(guest="vm1", task="worker") == tsync_json(
        "why", GOLDEN, "--guest", "vm1", "--task", "worker"
    )


@pytest.mark.parametrize("long_size", [4, 8])
def test_stacks_and_missed_events(tsync, tmp_path, long_size):
    made = Trace(long_size=long_size)
    made.add(0, START, 1, "kernel_stack", size=2, caller=[SYMBOLS["schedule"] + 4, SYMBOLS["vfs_read"], -1])
    made.lose(0, START + 100, 7)
    made.add(0, START + 100, 1, "sched_waking", comm=b"\xff")
    stack, missed, waking = tsync.open(made.write(tmp_path / "trace.dat"))
    assert stack.stack_field() == stack.stack_field(long_size) == ["schedule", "vfs_read"]
    assert (missed.name, missed.ts, list(missed.fields.values())) == ("missed_events", START + 90, [7])
    assert waking["comm"] == "\\xff"
    with pytest.raises(TypeError, match="caller"):
        waking.stack_field()


def test_an_event_outlives_its_trace(tsync):
    with tsync.open(GOLDEN) as trace:
        event = next(trace.events("sched_switch"))
        fields = dict(event)
    with pytest.raises(ValueError, match="closed"):
        iter(trace)
    del trace
    gc.collect()
    assert dict(event) == fields and "next_pid" in fields


def test_errors_name_their_cause(tsync, tmp_path):
    with pytest.raises(tsync.Error, match="nonesuch"):
        tsync.open(tmp_path / "nonesuch")
    with pytest.raises(tsync.Error, match="unknown key 'lenght'"):
        tsync.record("vm1", lenght=3)


def test_signals_are_heard_during_an_analysis(tsync, tmp_path):
    for path in files_of(GOLDEN):
        run(BIN / "tsync-tile", path, tmp_path / path.name, 300, 60 * 10**9)
    trace, heard = tsync.open(tmp_path), []

    # Signals that wait for the call's end count as one.
    def interrupt_at_the_fifth(*_):
        heard.append(True)
        if len(heard) == 5:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, interrupt_at_the_fifth)
    signal.setitimer(signal.ITIMER_REAL, 0.002, 0.002)
    try:
        with pytest.raises(KeyboardInterrupt):
            trace.analyze("steal")
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


def test_the_examples_read_a_recording(installed, package, cpp_example):
    counts = "".join(f"{m['name']} {m['events']}\n" for m in tsync_json("info", GOLDEN)["machines"])
    assert run(cpp_example, GOLDEN).stdout == counts
    example = installed / "share/doc/tsync-host/examples/who_stole.py"
    assert "to 'neighbour'" in run(sys.executable, example, GOLDEN, env={"PYTHONPATH": str(package)}).stdout


@pytest.mark.parametrize("name", ["count_events.cpp", "who_stole.py"])
def test_the_manual_quotes_the_examples(name):
    assert (ROOT / "host/examples" / name).read_text() in (ROOT / "docs/api.md").read_text()


def test_pkg_config_finds_a_library_that_exports_its_api_alone(installed):
    [folder] = installed.glob("lib*/**/pkgconfig")
    flags = run("pkg-config", "--cflags", "--libs", "tsync", env=os.environ | {"PKG_CONFIG_PATH": str(folder)})
    include, library = (re.search(rf"-{flag}(\S+)", flags.stdout)[1] for flag in "IL")
    assert os.path.exists(f"{include}/tsync/session.h")
    exported = run("nm", "-DC", "--defined-only", f"{library}/libtsync.so").stdout.splitlines()
    assert exported and [line for line in exported if "tsync::api::" not in line] == []
