import pytest

from tests.support.lab import run_scenario
from tests.support.programs import ROOT

IN_CI = ("test_recording", "test_clocks", "test_machines", "test_deaths")


@pytest.fixture(scope="module")
def lab_options():
    """More flags for vmlab. A module that needs some has its own fixture of this name."""
    return []


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory, lab_options):
    """What scenarios/NAME.sh left behind, for test_NAME.py."""
    name = request.path.stem.removeprefix("test_")
    return run_scenario(
        ROOT / f"tests/lab/scenarios/{name}.sh", tmp_path_factory.mktemp(name), options=lab_options
    )


def pytest_collection_modifyitems(items):
    """Emulation is slow, and a cold scripts/check has 50 minutes on two cores."""
    for item in items:
        if item.path.parent.name == "lab" and item.path.stem not in IN_CI:
            item.add_marker("long")
