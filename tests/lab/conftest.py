import pytest

from tests.support.lab import run_scenario
from tests.support.programs import ROOT


@pytest.fixture(scope="module")
def lab(request, tmp_path_factory):
    """What scenarios/NAME.sh left behind, for test_NAME.py."""
    name = request.path.stem.removeprefix("test_")
    programs = getattr(request.module, "PROGRAMS", [])
    return run_scenario(ROOT / f"tests/lab/scenarios/{name}.sh", tmp_path_factory.mktemp(name), *programs)
