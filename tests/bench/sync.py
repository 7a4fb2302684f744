"""Measures our sync beside trace-cmd's in one lab run, with the truth taken from KVM."""

import argparse
import statistics
import tempfile
from pathlib import Path

from tests.bench.peer import run_beside_peer
from tests.bench.table import print_table
from tests.support import judge
from tests.support.lab import Lab
from tests.support.programs import tsync


def micro(ns: float) -> str:
    return f"{ns / 1000:.3f} µs"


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
    for method in ("auto", "ptp-kvm", "exit", "ptp"):
        found = lab.errors_and_bounds(method)
        error, bound = (statistics.median(column) for column in zip(*found, strict=True))
        held = f"{sum(e <= b for e, b in found):,} of {len(found):,} events"
        share = f"{micro(error)} ({error / theirs:.3f} of trace-cmd's)"
        rows.append([f"`--sync {method}`", share, micro(bound), held, outside(lab / method)])
    rows.append(["trace-cmd on `mono_raw`, paused", "", "none", "", outside(lab / "peer-paused", threads)])
    before, after = (f"{side.count(0)} of {len(side)}" for side in lab.held_out_misses("paused"))
    sync = lab.manifest("paused")["machines"][1]["sync"]
    held = f"{sync['held_out']['agreeing']} of {sync['held_out']['checked']} held-out probes"
    hit = f"inside their bracket: {before} before, {after} after"
    rows.append(
        ["`--sync auto`, the same", hit, micro(sync["bound_ns"]["median"]), held, outside(lab / "paused")]
    )
    scratch = lab / "resynced"
    rows.append(resync_row("trace-cmd's probed pair", lab / "peer-probed", scratch, offset, ns_per_tick))
    rows.append(resync_row("trace-cmd's paused pair", lab / "peer-paused", scratch, None, 1))
    for pair in pairs:
        folder, *truth = pair.split(",")
        known = (int(truth[0]), 1 / float(truth[1])) if truth else (None, 1.0)
        rows.append(resync_row(f"`{Path(folder).name}`", Path(folder), scratch, *known))
    print_table(["Case", "Median true error", "Median bound", "Bound held for", "Outside their run"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", nargs="*", metavar="DIR[,TSC_OFFSET,GHZ]", help="more pairs to resync")
    parser.add_argument("--keep", type=Path, help="leave the recordings in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.keep or Path(temporary)
        lab = run_beside_peer(Path(__file__).with_suffix(".sh"), folder)
        accuracy(lab, arguments.pairs)


if __name__ == "__main__":
    main()
