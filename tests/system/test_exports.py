"""Each export, read back by something that we did not write."""

import csv
import io
import json
import os
import re
import resource
import signal
import subprocess

import pytest

from tests.support.programs import BIN, GOLDEN, ROOT, events_in, peer_report, run, tsync
from tests.support.scenes import START
from tests.support.tracedat import SYMBOLS, Trace

HOSTILE = ['=cmd|"x",y', "\x1b[2J\r", "\udcff\udcfe", "@SUM(A1)", " +1", "</script><b>"]


def export(path, kind):
    return subprocess.run(
        [BIN / "tsync-host", "export", path, "--format", kind, "-o", "-"], capture_output=True, check=True
    ).stdout


def rows_of(path, kind):
    text = export(path, kind).decode()
    if kind == "jsonl":
        return [json.loads(line) for line in text.splitlines()]
    return [row | {"fields": json.loads(row["fields"])} for row in csv.DictReader(io.StringIO(text))]


@pytest.fixture
def hostile(tmp_path):
    trace = Trace()
    for pid, name in enumerate(HOSTILE, start=1):
        trace.names[pid] = name
        text = name.encode(errors="surrogateescape")
        trace.add(0, START + pid, pid, "sched_waking", comm=text, pid=-pid)
        trace.add(0, START + pid, pid, "print", buf=text)
        frames = [SYMBOLS["schedule"] + 4, SYMBOLS["vfs_read"] + 4]
        trace.add(0, START + pid, pid, "kernel_stack", size=2, caller=frames)
    return trace.write(tmp_path / "trace.dat")


@pytest.mark.parametrize("kind", ["jsonl", "csv"])
def test_rows_are_trace_cmds_events(kind):
    rows = rows_of(GOLDEN, kind)
    ours = [(int(r["ts"]), int(r["cpu"]), int(r["pid"]), r["event"]) for r in rows]
    assert sorted(ours) == sorted(events_in(peer_report(GOLDEN, "-N")))
    assert all(int(row["error_ns"]) > 0 for row in rows if row["machine"] == "vm1")
    switches = [row["fields"]["next_pid"] for row in rows if row["event"] == "sched_switch"]
    assert sorted(switches) == sorted(map(int, re.findall(r"next_pid=(\d+)", peer_report(GOLDEN, "-N"))))


@pytest.mark.parametrize("kind", ["jsonl", "csv", "folded"])
def test_hostile_names_stay_text(hostile, kind):
    text = export(hostile, kind).decode()
    assert not re.search(r"[\x00-\x09\x0b-\x1f]", text)
    assert text.count("\n") == {"jsonl": 18, "csv": 19, "folded": 6}[kind]


def test_no_cell_is_a_formula(hostile):
    cells = [cell for row in csv.reader(io.StringIO(export(hostile, "csv").decode())) for cell in row]
    assert '\'=cmd|"x",y' in cells and not [cell for cell in cells if re.match(r"\s*[=+@-]", cell)]
    assert rows_of(hostile, "csv")[0]["fields"] == {"comm": HOSTILE[0], "pid": -1, "prio": 0, "target_cpu": 0}


def test_folded_stacks_go_from_the_root(hostile):
    assert "host;@SUM(A1);vfs_read;schedule 1" in export(hostile, "folded").decode().splitlines()


def test_the_documented_query_runs_across_recordings(tmp_path):
    duckdb = run(ROOT / "tests/tools/conda-program", "duckdb", "duckdb-cli").stdout.strip()
    [query] = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/exports.md").read_text(), re.S)
    for name in ("monday", "tuesday"):
        for kind in ("jsonl", "csv"):
            tsync("export", GOLDEN, "-o", tmp_path / f"{name}.{kind}")
    theirs = events_in(peer_report(GOLDEN, "-N"))
    answer = json.loads(run(duckdb, "-json", "-c", query, cwd=tmp_path).stdout)
    assert sum(row["switches"] for row in answer) == 2 * sum(name == "sched_switch" for *_, name in theirs)
    count = run(duckdb, "-csv", "-noheader", "-c", "SELECT count(*) FROM '*.csv'", cwd=tmp_path).stdout
    assert int(count) == 2 * len(theirs)


def decoded(path):
    return subprocess.run(
        ["protoc", "--decode_raw"], input=export(path, "perfetto"), capture_output=True, check=True
    ).stdout.decode()


def test_perfetto_has_each_machines_events_at_their_times():
    times = {"trace.dat": [], "trace-vm1.dat": []}
    text = decoded(GOLDEN)
    for packet in re.split(r"^1 \{\n", text, flags=re.M):
        if re.search(r"^  1 \{", packet, re.M):
            machine = "trace-vm1.dat" if "\n  98: 1\n" in packet else "trace.dat"
            times[machine] += map(int, re.findall(r"^    2 \{\n      1: (\d+)", packet, re.M))
    for file, found in times.items():
        assert sorted(found) == sorted(time for time, *_ in events_in(peer_report(GOLDEN / file, "-N")))
    assert '"vm1 vCPU 1"' in text and "preempted by neighbour" in text and "vm1 vCPU 1 sync bound" in text


def test_perfetto_gets_only_valid_text(hostile):
    text = decoded(hostile)
    assert "SUM(A1)" in text and "\\377" not in text and "\\033" not in text


def test_a_failed_export_leaves_no_half_file(tmp_path):
    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    (tmp_path / "out.csv").write_text("earlier")
    result = tsync("export", GOLDEN, "-o", tmp_path / "out.csv", status=1, preexec_fn=small_disk)
    assert "cannot write" in result.stderr
    assert os.listdir(tmp_path) == ["out.csv"] and (tmp_path / "out.csv").read_text() == "earlier"
