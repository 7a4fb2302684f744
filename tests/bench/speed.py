"""Times our readers beside trace-cmd 3.3.1 on long recordings, all writing to /dev/null."""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.table import print_table
from tests.support.programs import BIN, GOLDEN, PEER, files_of, run, tsync_json

PERIOD = 60 * 10**9  # ticks between copies


def tile(source: Path, target: Path, events: int) -> int:
    """Repeats the recording until it has that many events, and returns how many it has."""
    once: int = sum(machine["events"] for machine in tsync_json("info", source)["machines"])
    copies = -(-events // once)
    for path in files_of(source):
        run(BIN / "tsync-tile", path, target / path.name, copies, PERIOD)
    return once * copies


def measure(command: list[object], repeats: int) -> tuple[float, float]:
    """The median seconds, and the peak MiB of the program and its children."""
    seconds, peak = [], 0.0
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as memory, open(os.devnull, "w") as sink:
            timed = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *map(str, command)]
            began = time.monotonic()
            subprocess.run(timed, stdout=sink, stderr=sink, check=True)
            seconds.append(time.monotonic() - began)
            peak = max(peak, int(memory.read()) / 1024)
    return sorted(seconds)[repeats // 2], peak


def jobs(folder: Path) -> dict[str, list[object]]:
    found: dict[str, list[object]] = {"report": ["report"]}
    if len(files_of(folder)) > 1:
        found |= {name: [*name.split()] for name in ("check", "analyze steal")}
    for kind in ("perfetto", "jsonl", "csv", "html"):
        found[f"export {kind}"] = ["export", "--format", kind, "-o", "-"]
    return {name: [BIN / "tsync-host", *words, folder] for name, words in found.items()}


def benchmark(source: Path, events: int, longer: bool) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        count = tile(source, folder, events)
        inputs = [word for path in files_of(folder) for word in ("-i", path)]
        theirs, memory = measure([PEER, "report", *inputs], 1)
        rows = [["trace-cmd report", f"{theirs:.2f}", "1", f"{memory:.0f}", *[""] * 2 * longer]]
        ours = {name: measure(command, 3) for name, command in jobs(folder).items()}
        if longer:
            tile(source, folder, 10 * count)
        for name, command in jobs(folder).items():
            seconds, memory = ours[name]
            rows.append([name, f"{seconds:.2f}", f"{theirs / seconds:.1f}", f"{memory:.0f}"])
            if longer:
                long_seconds, long_memory = measure(command, 1)
                rows[-1] += [f"{long_seconds / seconds:.1f}", f"{long_memory:.0f}"]
        headings = [f"{source.name}, {count:,} events", "Seconds", "Times faster", "Peak MiB"]
        print_table(headings + ["Time ratio at 10 times the events", "Peak MiB there"] * longer, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recordings", nargs="*", type=Path, default=[GOLDEN], help="folders or files to tile")
    parser.add_argument("--events", type=int, default=10**7)
    parser.add_argument("--longer", action="store_true", help="also run the first at ten times the events")
    arguments = parser.parse_args()
    for index, source in enumerate(arguments.recordings):
        benchmark(source, arguments.events, arguments.longer and index == 0)


if __name__ == "__main__":
    main()
