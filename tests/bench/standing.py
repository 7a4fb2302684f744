"""Measures what watch and top cost while nothing trips, and whether watch stays flat."""

import argparse
import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.table import print_table
from tests.support.lab import run_scenario
from tests.support.programs import BIN, run

FLEET = BIN / "tsync-fleet"


def print_cost(figures: str) -> None:
    runs = []
    for line in figures.splitlines():
        name, *words = line.split()
        halts, sums, *counts = map(int, words)
        length, idle, exits, sleeps = (b - a for a, b in zip(counts[:4], counts[4:], strict=True))
        runs.append((name, (halts, sums), length - idle, length, exits, sleeps))
    rows = []
    for name, job, used, length, exits, sleeps in runs:
        bare = min(each[2] for each in runs if each[:2] == ("none", job))
        work = f"{exits * 1e9 / length:,.0f} exits, {sleeps * 1e9 / length:,.0f} sleeps"
        shares = [used / length, (used - bare) / bare, (used - bare) / length]
        rows.append([name, work, *(f"{100 * share:.2f} %" for share in shares)])
    print_table(["Beside", "Each second", "CPU used", "Added to that", "Added, of the machine"], rows)


def print_polling(folder: Path) -> None:
    with subprocess.Popen([FLEET, "poll", folder, "200"], stdout=subprocess.PIPE, text=True) as ours:
        assert ours.stdout is not None
        peer = [
            "/usr/bin/time",
            "-f",
            "%U %S",
            "top",
            "-b",
            "-H",
            "-d",
            1,
            "-n",
            50,
            "-p",
            int(ours.stdout.readline()),
        ]
        began = time.monotonic()
        theirs = sum(map(float, run(*peer).stderr.split())) / (time.monotonic() - began)
        share, interval, vms = map(float, ours.stdout.readline().split())
    row = [
        f"{vms:.0f} VMs of 4 vCPUs",
        f"{interval / 1e6:.0f} ms",
        f"{100 * share:.2f} %",
        f"{100 * theirs:.2f} %",
    ]
    print_table(["Polling", "Every", "Of a CPU", "procps's top on the same threads, every second"], [row])


def print_soak(folder: Path) -> None:
    rows = [line.split() for line in run(FLEET, "soak", folder, 1000).stdout.splitlines()]
    print_table(["Incidents and restarts", "Descriptors", "Memory (KiB)", "Disk, of 1,048,576 bytes"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="lab, poll or soak; by default all")
    parts = parser.parse_args().parts or ["lab", "poll", "soak"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "lab" in parts:
            script = Path(__file__).with_suffix(".sh")
            print_cost(
                run_scenario(script, folder / "lab", BIN / "tsync-zoo", machine="counted").text("figures")
            )
        if "poll" in parts:
            print_polling(folder / "poll")
        if "soak" in parts:
            print_soak(folder / "soak")


if __name__ == "__main__":
    main()
