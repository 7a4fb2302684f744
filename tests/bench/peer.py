"""Runs a benchmark's script in a lab that has trace-cmd too."""

from pathlib import Path

from tests.support.lab import Lab, run_scenario
from tests.support.programs import DEBIAN_TRACE_CMD


def run_beside_peer(script: Path, folder: Path, *programs: object) -> Lab:
    folder.mkdir(parents=True, exist_ok=True)
    whole = folder / "script.sh"
    whole.write_text(script.with_name("peer.sh").read_text() + script.read_text())
    return run_scenario(whole, folder, DEBIAN_TRACE_CMD, "/usr/bin/time", *programs, machine="counted")
