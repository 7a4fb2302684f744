"""Runs our programs and trace-cmd, and reads what they print."""

import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("TSYNC_BUILD", ROOT / "build")) / "bin"
HOST_COMMAND = [*os.environ.get("TSYNC_EMULATOR", "").split(), str(BIN / "tsync-host")]
PEER = ROOT / "tests/tools/peer-trace-cmd"
DEBIAN_TRACE_CMD = Path("/usr/bin/trace-cmd")
GOLDEN = ROOT / "tests/golden/version1"

EVENT_LINE = re.compile(r"-(-?\d+) +\[(\d{3,})\] (?:[a-zA-Z.]\S{4})? *(\d+)(?:\.(\d{9}))?: (\w+):")


def run(*command: object, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    result = subprocess.run(
        [str(word) for word in command], capture_output=True, text=True, errors="surrogateescape", **options
    )
    if status is not None and result.returncode != status:
        raise AssertionError(f"{command} ended with {result.returncode}, not {status}:\n{result.stderr}")
    return result


def as_root(*command: object) -> subprocess.CompletedProcess[str]:
    return run(*["sudo", "--preserve-env=TSYNC_LAB_KERNEL,TSYNC_TOOLS_CACHE"] * (os.geteuid() != 0), *command)


def tsync(*arguments: object, status: int | None = 0, **options: Any) -> subprocess.CompletedProcess[str]:
    return run(*HOST_COMMAND, *arguments, status=status, **options)


def tsync_json(*arguments: object, status: int | None = 0) -> Any:
    return json.loads(tsync(*arguments, "--json", status=status).stdout)


def files_of(recording: Path) -> list[Path]:
    """The host's first."""
    if recording.is_file():
        return [recording]
    return sorted(recording.glob("*.dat"), key=lambda path: (path.name != "trace.dat", path.name))


def peer_report(recording: Path, *flags: str, program: Path = PEER) -> str:
    inputs = [word for path in files_of(recording) for word in ("-i", path)]
    return run(program, "report", "-t", *flags, *inputs).stdout


def events_in(report: str) -> list[tuple[int, int, int, str]]:
    """(time, cpu, pid, name) of each event in either program's report."""
    found = (EVENT_LINE.search(line) for line in report.split("\n"))
    return [(int(m[3] + (m[4] or "")), int(m[2]), int(m[1]), m[5]) for m in found if m]


def event_texts(report: str) -> list[str]:
    """Each event's whole text, without the file's or machine's name, and without marks of losses."""
    texts: list[str] = []
    for line in report.split("\n"):
        if not line or re.search(r"cpus=\d+$|EVENTS DROPPED|: missed_events: ", line):
            continue
        if EVENT_LINE.search(line):
            texts.append(re.sub(r"^ *(host|vm\d*|\S+\.dat): ", "", line).lstrip())
        else:
            texts[-1] += "\n" + line
    return texts
