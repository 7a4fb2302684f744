"""Measures in one lab run, in counted time, what recording costs with us and with trace-cmd."""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from tests.bench.peer import run_beside_peer
from tests.bench.table import print_table
from tests.support.lab import Lab
from tests.support.programs import BIN, peer_report

CYCLES = 5 * 2000


def require_done(lab: Lab, *names: str) -> None:
    for name in names:
        if lab.step(name).status != 0:
            raise SystemExit(f"{name} failed: {lab.step(name).err}")


def quiet_guest(lab: Lab) -> None:
    labels = {"none": "none", "peer": "trace-cmd", "ours": "tsync, the same events"}
    labels |= {"lean": "tsync, `--profile lean`", "default": "tsync, by default"}
    require_done(lab, *list(labels)[1:])
    rows = []
    for name, label in labels.items():
        found = re.findall(r"C: *(\d+) .*Avg: *(\d+) Max: *(\d+)", lab.text(f"{name}.cyclictest"))
        counts, means, maxima = ([int(word) for word in column] for column in zip(*found, strict=True))
        cycles, mean, most = sum(counts), statistics.mean(means), max(maxima)
        vcpu = sum(map(int, lab.text(f"{name}.vcpu").split()))
        rows.append(
            [label, f"{mean / 1e3:.1f}", f"{most / 1e3:.0f}", str(CYCLES - cycles), f"{vcpu / 1e6:.1f}"]
        )
    print_table(["Recorder", "Mean (µs)", "Maximum (µs)", "Missed cycles", "vCPU time (ms)"], rows)


def kept_and_lost(file: Path) -> tuple[int, int]:
    report = peer_report(file, "-N")
    return report.count(" sys_e"), sum(map(int, re.findall(r"\[(\d+) EVENTS DROPPED", report)))


def seconds_of(lab: Lab, name: str) -> dict[str, float]:
    before, after = map(int, lab.text(f"{name}.agent").split())
    return {"host": sum(map(float, lab.text(f"{name}.cpu").split())), "guest": (after - before) / 100}


def flood(lab: Lab) -> None:
    """The recorders' whole CPU time, and what the flood adds to that of a recording of nothing."""
    rows = []
    for label, who in (("tsync", "ours"), ("trace-cmd", "peer-after")):
        require_done(lab, f"{who}-true", f"{who}-flood")
        empty, flooded = (seconds_of(lab, f"{who}-{work}") for work in ("true", "flood"))
        files = {"host": "trace.dat", "guest": "trace-vm1.dat"}
        counts = {side: kept_and_lost(lab / f"{who}-flood" / file) for side, file in files.items()}
        kept, lost = map(sum, zip(*counts.values(), strict=True))
        whole = sum(flooded.values())
        spent = [whole, whole - sum(empty.values())]
        size = sum((lab / f"{who}-flood" / file).stat().st_size for file in files.values())
        cells = [f"{kept:,}", f"{lost:,}", *(f"{each / kept * 1e9:,.0f}" for each in spent)]
        rows.append([label, *cells, f"{size / 2**20:.1f}"])
    print_table(
        ["A flood", "Kept", "Dropped", "CPU an event, in all (ns)", "Added by it (ns)", "Files (MiB)"], rows
    )


def start_up(lab: Lab) -> None:
    labels = {"peer-true": "trace-cmd", "warm-up": "tsync, the same events, the agent's first session"}
    labels |= {"true": "tsync, the same events", "true-default": "tsync, by default"}
    require_done(lab, *labels)
    theirs = lab.step("peer-true").seconds
    rows = [
        [label, f"{(own := lab.step(name).seconds):.2f}", f"{own / theirs:.3f}"]
        for name, label in labels.items()
    ]
    print_table(["`record -- true`", "Seconds", "Of trace-cmd's"], rows)


def many_vcpus(lab: Lab) -> None:
    rows = []
    for cpus in (1, 16, 256):
        require_done(lab, f"cpus-{cpus}")
        found = re.findall(r"(\d+):(\d+):([\d.]+): debug: (.*)", lab.step(f"cpus-{cpus}").err)
        at = {
            step: int(hours) * 3600 + int(minutes) * 60 + float(seconds)
            for hours, minutes, seconds, step in found
        }
        spans = (at["synced"] - at["connected"], at["files written"] - at["synced"])
        rows.append([str(cpus), *(f"{span % 86400 * 1e3:.0f}" for span in spans)])
    print_table(["Simulated vCPUs", "Start (ms)", "Stop (ms)"], rows)


def deferred_start(lab: Lab) -> None:
    require_done(lab, "start")
    pairs = [[int(word) for word in line.split()] for line in lab.step("start").out.splitlines()]
    ours, bare = (statistics.median(column) / 1e6 for column in zip(*pairs, strict=True))
    row = [f"median of {len(pairs)}", f"{ours:.2f} ms", f"{bare:.2f} ms", f"{ours / bare:.1f}"]
    print_table(["", "StartTracing to tracing", "Bare vsock round trip", "Ratio"], [row])


def ways_to_read(lab: Lab) -> None:
    require_done(lab, "ways")
    rows = [line.split("\t") for line in lab.step("ways").out.splitlines()]
    print_table(["From the ring to a file", "CPU a page (µs)", "Bytes written for each"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="leave the recordings in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        programs = (
            *(BIN / f"tsync-{name}" for name in ("start-latency", "ways-to-read", "fake-agents")),
            "chrt",
            "cyclictest",
        )
        lab = run_beside_peer(Path(__file__).with_suffix(".sh"), arguments.keep or Path(temporary), *programs)
        for table in (quiet_guest, flood, start_up, many_vcpus, deferred_start, ways_to_read):
            table(lab)


if __name__ == "__main__":
    main()
