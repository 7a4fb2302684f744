"""How finishing, resync and the page grow with guests, events and CPUs, and that a file may pass 4 GB."""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from tests.bench.speed import measure, tile
from tests.bench.table import print_table
from tests.support.programs import BIN, GOLDEN, PEER, run, tsync, tsync_json
from tests.support.tracedat import Trace

HOST = BIN / "tsync-host"


def finish(folder: Path, guests: int, runs: int, noise: int) -> float:
    """The seconds from the journals to the files, without the summary that follows."""
    shutil.rmtree(folder, ignore_errors=True)
    run(BIN / "tsync-journals", folder, guests, runs, noise)
    began = time.time()
    tsync("recover", folder)
    return (folder / "tsync.json").stat().st_mtime - began


def finishing(folder: Path) -> None:
    one, many = (sorted(finish(folder, guests, 4_000_000, 1) for _ in range(3))[1] for guests in (1, 64))
    print_table(
        ["Finishing 12 million events", "1 guest", "64 guests", "Ratio"],
        [["seconds", f"{one:.2f}", f"{many:.2f}", f"{many / one:.2f}"]],
    )


def large_file(folder: Path) -> None:
    runs = 2_300_000
    finish(folder, 1, runs, 120)
    size = (folder / "trace.dat").stat().st_size
    ours = tsync_json("info", folder)["machines"][0]["events"]
    theirs = run("bash", "-c", '"$0" report -N -i "$1" | grep -c kvm_e', PEER, folder / "trace.dat").stdout
    row = [f"{size / 1e9:.2f} GB", f"{2 * runs:,}", f"{ours:,}", f"{int(theirs):,}"]
    print_table(["The host's file", "Events written", "Read by tsync", "By trace-cmd"], [row])


def resyncing(folder: Path) -> None:
    rows = []
    for runs in (300_000, 3_000_000):
        finish(folder, 1, runs, 0)
        (folder / "tsync.json").unlink()
        seconds, peak = measure([HOST, "resync", folder, "--force", "-o", f"{folder}-copy"], 1)
        rows.append([f"{3 * runs:,}", "repaired", f"{seconds:.1f}", f"{peak:.0f}"])
    shutil.rmtree(folder)
    folder.mkdir()
    events = tile(GOLDEN, folder, 6_700_000)
    seconds, peak = measure([HOST, "resync", folder, "--force", "-o", f"{folder}-copy"], 1, status=1)
    rows.append([f"{events:,}, repetitive", "refused", f"{seconds:.1f}", f"{peak:.0f}"])
    print_table(["Events to `resync`", "Outcome", "Seconds", "Peak MiB"], rows)


def page_of_many_cpus(folder: Path) -> None:
    rows = []
    for cpus in (256, 512):
        trace = Trace(cpus=cpus)
        for cpu in range(cpus):
            for turn in range(400):
                before, after = 1000 + 2 * cpu + turn % 2, 1001 + 2 * cpu - turn % 2
                trace.add(
                    cpu, 10**9 + turn * 10**6 + cpu, before, "sched_switch", prev_pid=before, next_pid=after
                )
        trace.write(folder / "cpus.dat")
        rows.append(
            [
                str(cpus),
                f"{measure([HOST, 'export', '--format', 'html', '-o', '-', folder / 'cpus.dat'], 3)[0]:.2f}",
            ]
        )
    print_table(["The page, CPUs", "Seconds"], rows)


def main() -> None:
    argparse.ArgumentParser(description=f"{__doc__} It needs 20 GB in the temporary folder.").parse_args()
    for table in (finishing, resyncing, page_of_many_cpus, large_file):
        with tempfile.TemporaryDirectory() as temporary:
            (Path(temporary) / "rec").mkdir()
            table(Path(temporary) / "rec")


if __name__ == "__main__":
    main()
