"""libtsync and the Python package, recording."""

import os
import re
import sysconfig
from pathlib import Path

import pytest

from tests.support.programs import BIN, events_in, peer_report


@pytest.fixture(scope="module")
def lab_options(installed, cpp_example):
    # scripts/check points this at a build with ThreadSanitizer.
    tests = Path(os.environ.get("TSYNC_SESSION_TESTS", BIN / "tsync-session-tests")).resolve()
    [package] = installed.glob("lib/python3*/dist-packages")
    example = installed / "share/doc/tsync-host/examples/who_stole.py"
    launcher = cpp_example.with_name("who_stole")
    launcher.write_text(f'#!/bin/sh\nPYTHONPATH={package} exec /usr/bin/python3 {example} "$@"\n')
    launcher.chmod(0o755)
    python = cpp_example.with_name("python")
    python.write_text(f'#!/bin/sh\nPYTHONPATH={package} exec /usr/bin/python3 "$@"\n')
    python.chmod(0o755)
    files = ["/usr/bin/python3", sysconfig.get_path("stdlib"), package, example]
    return [
        "-p",
        tests,
        "-p",
        cpp_example,
        "-p",
        launcher,
        "-p",
        python,
        *(word for file in files for word in ("-f", file)),
    ]


def test_sessions(lab):
    step = lab.step("sessions")
    assert step.status == 0 and "[  PASSED  ] 4 tests" in step.out, step.out + step.err
    assert lab.text("instances-after") == ""


def test_only_started_sessions_leave_recordings(lab):
    assert sorted(path.name for path in lab.folder.glob("deferred-*")) == [f"deferred-{n}" for n in range(3)]
    for number, event in enumerate(["sched_switch", "sched_waking", "softirq_entry"]):
        assert {name for *_, name in events_in(peer_report(lab / f"deferred-{number}"))} == {event}


def test_the_examples_record(lab):
    assert re.fullmatch(r"host [1-9]\d+\nvm1 [1-9]\d+\n", lab.step("c++").out), lab.step("c++").err
    assert re.search(r"vm1 vCPU 1 lost .* to 'neighbour'", lab.step("python").out), lab.step("python").err


def test_a_session_takes_every_vm_with_or_without_agents(lab):
    assert lab.step("python-all").out == "host vm1 vm1\nhost vm1\n", lab.step("python-all").err
