"""Measures our sync beside trace-cmd's in one lab run, with the truth taken from KVM."""

import argparse
import re
import statistics
import tempfile
from pathlib import Path

from tests.bench.peer import run_beside_peer
from tests.bench.table import print_table
from tests.support import judge
from tests.support.lab import Lab
from tests.support.programs import tsync


def micro(ns: float) -> str:
    return f"{ns / 1000:.1f} µs"


def outside(recording: Path, threads: list[int] | None = None) -> str:
    counts = judge.containment(recording, threads)
    judged = counts["inside"] + counts["outside"]
    return f"{counts['outside']:,} of {judged:,} ({100 * counts['outside'] / judged:.0f} %)"


def resync_row(name: str, pair: Path, scratch: Path, offset: int | None, ns_per_tick: float) -> list[str]:
    result = tsync("resync", pair, "-o", scratch, "--force", status=None)
    if result.returncode != 0:
        return [f"`resync` of {name}", result.stderr.strip(), "", "", ""]
    errors = judge.true_errors(scratch / "trace-vm1.dat", offset) if offset is not None else []
    error = micro(statistics.median(errors) * ns_per_tick) if errors else ""
    return [f"`resync` of {name}", error, "", "", outside(scratch)]


def accuracy(lab: Lab, pairs: list[str]) -> None:
    threads = [int(word) for word in lab.text("threads").split()]
    offset = lab.number("tsc-offset")
    scale = lab.manifest("exit")["tsc2nsec"]
    ns_per_tick = scale["multiplier"] / 2 ** scale["shift"]
    theirs = statistics.median(judge.true_errors(lab / "peer-probed/trace-vm1.dat", offset)) * ns_per_tick
    rows = [["trace-cmd, probing", micro(theirs), "none", "", outside(lab / "peer-probed", threads)]]
    for method in ("exit", "ptp"):
        found = lab.errors_and_bounds(method)
        error, bound = (statistics.median(column) for column in zip(*found, strict=True))
        held = f"{sum(e <= b for e, b in found):,} of {len(found):,} events"
        share = f"{micro(error)} ({error / theirs:.3f} of trace-cmd's)"
        rows.append([f"`--sync {method}`", share, micro(bound), held, outside(lab / method)])
    for clock in ("mono_raw", "local"):
        name = f"paused-{clock}"
        rows.append([f"trace-cmd on `{clock}`, paused", "", "none", "", outside(lab / f"peer-{name}", threads)])
        before, after = (f"{side.count(0)} of {len(side)}" for side in lab.held_out_misses(name))
        stated = micro(lab.manifest(name)["machines"][1]["sync"]["bound_ns"]["median"])
        held = f"held-out probes: {before} before, {after} after"
        rows.append([f"`--sync auto` on `{clock}`, paused", "", stated, held, outside(lab / name)])
    scratch = lab / "resynced"
    rows.append(resync_row("trace-cmd's probed pair", lab / "peer-probed", scratch, offset, ns_per_tick))
    rows.append(resync_row("trace-cmd's paused pair", lab / "peer-paused-local", scratch, None, 1))
    for pair in pairs:
        folder, *truth = pair.split(",")
        known = (int(truth[0]), 1 / float(truth[1])) if truth else (None, 1.0)
        rows.append(resync_row(f"`{Path(folder).name}`", Path(folder), scratch, *known))
    print_table(["Case", "Median true error", "Median bound", "Bound held for", "Outside their run"], rows)


def disturbance(lab: Lab) -> None:
    rows = []
    for label, name in (("none", "none"), ("tsync", "ours"), ("trace-cmd", "peer")):
        runs = re.findall(r"Min: *(\d+).*Avg: *(\d+) Max: *(\d+)", lab.text(f"cyclictest-{name}"))
        rows.append([label, *(", ".join(column) for column in zip(*runs, strict=True))])
    print_table(["Recorder", "cyclictest min (µs)", "mean (µs)", "max (µs)"], rows)


def start_up(lab: Lab) -> None:
    steps = [[lab.step(f"{who}-{n}") for n in (1, 2, 3)] for who in ("true", "peer-true")]
    if any(step.status != 0 for runs in steps for step in runs):
        raise SystemExit(f"a recording failed: {steps}")
    ours, theirs = (statistics.median(step.seconds for step in runs) for runs in steps)
    row = ["`record -- true`, median of 3", f"{ours:.2f} s", f"{theirs:.2f} s", f"{ours / theirs:.2f}"]
    print_table(["Wall time", "tsync", "trace-cmd", "Ratio"], [row])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", metavar="DIR[,TSC_OFFSET,GHZ]", help="more pairs to resync")
    parser.add_argument("--keep", type=Path, help="leave the recordings in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        lab = run_beside_peer(Path(__file__).with_suffix(".sh"), folder, "cyclictest")
        accuracy(lab, arguments.pairs)
        disturbance(lab)
        start_up(lab)


if __name__ == "__main__":
    main()
