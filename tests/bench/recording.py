"""Measures in one lab run what a flood costs us and trace-cmd, and how fast a deferred session starts."""

import argparse
import re
import statistics
import tempfile
from collections import Counter
from pathlib import Path

from tests.bench.peer import run_beside_peer
from tests.bench.table import print_table
from tests.support.lab import Lab
from tests.support.programs import BIN, peer_report


def kept_and_lost(file: Path) -> tuple[int, int]:
    """The flood's events in the file, and those that the kernel says it dropped."""
    report = peer_report(file, "-N")
    # By pid, since trace-cmd does not always keep a guest task's name.
    [(_, kept)] = Counter(re.findall(r"-(\d+) +\[\d+\] ", report)).most_common(1)
    return kept, sum(map(int, re.findall(r"\[(\d+) EVENTS DROPPED", report)))


def flood(lab: Lab) -> None:
    rows = []
    for label, who in (("tsync", "ours"), ("trace-cmd", "peer")):
        names = [f"{who}-{number}" for number in (1, 2, 3)]
        if any(lab.step(name).status != 0 for name in names):
            raise SystemExit(f"a recording failed: {[lab.step(name) for name in names]}")
        agent = [[int(word) for word in lab.text(f"{name}.agent").split()] for name in names]
        seconds = {
            "host": [sum(map(float, lab.text(f"{name}.cpu").split())) for name in names],
            "guest": [(after - before) / 100 for before, after in agent],
        }
        for side, file in (("host", "trace.dat"), ("guest", "trace-vm1.dat")):
            counts = zip(*(kept_and_lost(lab / name / file) for name in names), strict=True)
            columns = [" / ".join(f"{count:,}" for count in column) for column in counts]
            rows.append([f"{label}, {side}", *columns, " / ".join(f"{each:.1f}" for each in seconds[side])])
    print_table(["Three floods", "Events kept", "Dropped", "CPU seconds"], rows)


def start(lab: Lab) -> None:
    if lab.step("start").status != 0:
        raise SystemExit(lab.step("start").err)
    pairs = [[int(word) for word in line.split()] for line in lab.step("start").out.splitlines()]
    ours, bare = (statistics.median(column) / 1e6 for column in zip(*pairs, strict=True))
    row = [f"median of {len(pairs)}", f"{ours:.2f} ms", f"{bare:.2f} ms", f"{ours / bare:.1f}"]
    print_table(["", "StartTracing to tracing", "Bare vsock round trip", "Ratio"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--keep", type=Path, help="leave the recordings in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        lab = run_beside_peer(
            Path(__file__).with_suffix(".sh"), folder, BIN / "tsync-start-latency", "/usr/bin/time"
        )
        flood(lab)
        start(lab)


if __name__ == "__main__":
    main()
