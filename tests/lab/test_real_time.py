"""PREEMPT_RT on both sides, with a CPU on which no ordinary thread ever runs."""

import pytest

from tests.support.lab import KERNELS, run_scenario
from tests.support.programs import ROOT


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    script = ROOT / "tests/lab/scenarios/real_time.sh"
    return run_scenario(script, tmp_path_factory.mktemp("rt"), "chrt", machine="mended", kernel=KERNELS["rt"])


@pytest.mark.parametrize("name", ["starved-guest-1", "starved-guest-2", "spinning", "spinning-resized"])
def test_the_recording_ends(lab, name):
    assert lab.step(name).status == 0, lab.step(name).err


def test_it_says_which_buffer_kept_its_size(lab):
    assert "vm1: -b was not applied to CPU 1" in lab.step("starved-guest-1").out
    assert "host: -b was not applied to CPU 2" in lab.step("spinning-resized").out


def test_nothing_is_left(lab):
    assert (lab.text("left-by-starved"), lab.text("left-by-spinning"), lab.number("agent-threads")) == (
        "",
        "",
        1,
    )
