"""Times our readers beside trace-cmd 3.3.1 on long recordings, all writing to /dev/null."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.bench.table import print_table
from tests.support.programs import BIN, GOLDEN, PEER, files_of, run, tsync, tsync_json

PERIOD = 60 * 10**9  # ticks between copies


def tile(source: Path, target: Path, events: int) -> int:
    """Repeats the recording until it has that many events, and returns how many it has."""
    once: int = sum(machine["events"] for machine in tsync_json("info", source)["machines"])
    copies = -(-events // once)
    for path in files_of(source):
        run(BIN / "tsync-tile", path, target / path.name, copies, PERIOD)
    return once * copies


def measure(command: list[object], repeats: int, status: int = 0) -> tuple[float, float]:
    """The median seconds, and the peak MiB of the program and its children."""
    seconds, peak = [], 0.0
    for _ in range(repeats):
        with tempfile.NamedTemporaryFile("r") as memory, open(os.devnull, "w") as sink:
            timed = ["/usr/bin/time", "-f", "%M", "-o", memory.name, *map(str, command)]
            began = time.monotonic()
            ended = subprocess.run(timed, stdout=sink, stderr=sink).returncode
            # Tiling leaves the clock map behind, so check rightly finds events outside their runs.
            if ended != status and (ended, command[1]) != (1, "check"):
                raise SystemExit(f"{command} ended with {ended}")
            seconds.append(time.monotonic() - began)
            peak = max(peak, int(memory.read().split()[-1]) / 1024)
    return sorted(seconds)[repeats // 2], peak


def jobs(source: Path, folder: Path) -> dict[str, list[object]]:
    """Those that the recording has the events for."""
    found: dict[str, list[object]] = {}
    for name in ("report", "check", "why", "analyze steal", "analyze wakeups", "analyze io"):
        words = name.split()
        if name == "report" or tsync(*words, source, status=None).stdout:
            found[name] = [BIN / "tsync-host", *words, folder]
    for kind in ("perfetto", "jsonl", "csv", "html") if "check" in found else ("perfetto",):
        found[f"export {kind}"] = [BIN / "tsync-host", "export", "--format", kind, "-o", "-", folder]
    return found


def load_switches(folder: Path) -> list[str]:
    """The call alone, and the peak of the whole interpreter, which holds the table."""
    code = (
        "import resource, sys, time, pandas, tsync; began = time.monotonic();"
        "rows = len(tsync.open(sys.argv[1]).table('sched_switch'));"
        "print(rows, time.monotonic() - began, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024)"
    )
    runs = [run(sys.executable, "-c", code, folder, cwd=BIN.parent / "python").stdout.split() for _ in range(3)]
    return sorted(runs, key=lambda words: float(words[1]))[1]


def benchmark(source: Path, events: int, longer: bool) -> None:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        count = tile(source, folder, events)
        inputs = [word for path in files_of(folder) for word in ("-i", path)]
        theirs, memory = measure([PEER, "report", *inputs], 1)
        rows = [["trace-cmd report", f"{theirs:.2f}", "1", f"{memory:.0f}", *[""] * 3 * longer]]
        ours = {name: measure(command, 3) for name, command in jobs(source, folder).items()}
        switches, loading, held = load_switches(folder)
        if longer:
            tile(source, folder, 10 * count)
            host = tsync_json("info", folder)["machines"][0]
            last_hundredth = f"{(host['last_ts'] - (host['last_ts'] - host['first_ts']) // 100) / 1e9:.9f}"
        for name, command in jobs(source, folder).items():
            seconds, memory = ours[name]
            rows.append([name, f"{seconds:.2f}", f"{theirs / seconds:.1f}", f"{memory:.0f}"])
            if longer:
                long_seconds, long_memory = measure(command, 1)
                rows[-1] += [f"{long_seconds / seconds:.1f}", f"{long_memory:.0f}"]
                window = None if name == "check" else measure([*command, "--from", last_hundredth], 3)[0]
                rows[-1].append(f"{100 * window / long_seconds:.1f} %" if window else "")
        ratio = f"{theirs / float(loading):.1f}"
        if int(switches) > 0:
            rows.append([f"Python: table of {int(switches):,} switches", f"{float(loading):.2f}", ratio, held])
        headings = [f"{source.name}, {count:,} events", "Seconds", "Times faster", "Peak MiB"]
        print_table(
            headings + ["Time ratio at 10 times the events", "Peak MiB there", "Its last 1 %"] * longer, rows
        )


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
