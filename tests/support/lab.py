"""Runs a scenario in the lab, and reads what it left."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support import judge
from tests.support.programs import BIN, ROOT, run, tsync

CRASHED = 125
KERNELS = {
    "5.10": "linux-image-cloud-amd64/bullseye",
    "6.1": "linux-image-cloud-amd64",
    "6.12": "linux-image-6.12-cloud-amd64",
    "rt": "linux-image-rt-amd64/trixie",
}


@dataclass
class Step:
    status: int
    out: str
    err: str
    seconds: float


@dataclass
class Lab:
    folder: Path

    def __truediv__(self, name: str) -> Path:
        return self.folder / name

    def text(self, name: str) -> str:
        return (self / name).read_text(errors="replace")

    def number(self, name: str) -> int:
        return int(self.text(name))

    def step(self, name: str) -> Step:
        out, err, seconds = (self.text(f"{name}.{part}") for part in ("out", "err", "seconds"))
        return Step(self.number(f"{name}.status"), out, err, float(seconds))

    def manifest(self, name: str) -> Any:
        return json.loads(self.text(f"{name}/tsync.json"))

    def errors_and_bounds(self, name: str) -> list[tuple[int, int]]:
        """Each event of vm1: its error by KVM's offset as trace-cmd reads it, and the bound that we state."""
        report = tsync("report", self / name, "--machine", "vm1", "--bounds").stdout
        stated = sorted(re.findall(r" \[(\d{3})\] .* \[±(\d+)\]$", report, re.M), key=lambda found: found[0])
        errors = judge.true_errors(self / name / "trace-vm1.dat", self.number("tsc-offset"))
        return [(error, int(bound)) for error, (_, bound) in zip(errors, stated, strict=True)]

    def held_out_misses(self, name: str) -> tuple[list[int], list[int]]:
        """How far the map puts each held-out probe outside its bracket, before and after the longest pause."""
        samples = judge.map_of(self / name / "trace-vm1.dat")
        probes = sorted(
            (earliest - guest, max(earliest - host, host - latest, 0))
            for vcpu in self.manifest(name)["evidence"]
            for guest, earliest, latest, _ in vcpu["held_out"]
            for host in [judge.to_host(samples[vcpu["cpu"]], guest)]
        )
        between = (probes[0][0] + probes[-1][0]) // 2
        return [miss for at, miss in probes if at < between], [miss for at, miss in probes if at >= between]


def run_scenario(
    script: Path,
    folder: Path,
    *programs: object,
    options: Sequence[object] = (),
    machine: str = "amd",
    kernel: str = "",
) -> Lab:
    ours = ROOT / "build-arm64/bin" if machine == "arm64" else BIN
    if machine == "arm64":
        run(ROOT / "scripts/build-static", "arm64", "tsync-host", "tsync-guest")
    flags = [word for p in (ours / "tsync-host", ours / "tsync-guest", *programs) for word in ("-p", p)]
    flags += ["-m", machine, *options]
    environment = os.environ | ({"TSYNC_LAB_KERNEL": kernel} if kernel else {})
    for _ in range(2):  # the emulator crashes now and then
        result = run(
            ROOT / "tests/lab/vmlab", *flags, "-t", 2400, "-o", folder, script, status=None, env=environment
        )
        if result.returncode != CRASHED:
            break
    if result.returncode == CRASHED or not (folder / ".status").exists():
        raise RuntimeError(f"the lab did not start, or crashed twice:\n{result.stdout}{result.stderr}")
    # Not retried, since the agent could be its cause.
    for console in folder.glob("*.console"):
        if b"] Oops: " in console.read_bytes():
            raise RuntimeError(f"a guest's kernel crashed; see {console}")
    return Lab(folder)
