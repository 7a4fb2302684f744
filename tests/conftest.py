import pytest

from tests.support.programs import BIN, ROOT, run


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """The prefix of a `cmake --install`."""
    prefix = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BIN.parent, "--prefix", prefix)
    return prefix


@pytest.fixture(scope="session")
def cpp_example(installed, tmp_path_factory):
    build = tmp_path_factory.mktemp("example")
    run(
        "cmake",
        "-S",
        installed / "share/doc/tsync-host/examples",
        "-B",
        build,
        f"-DCMAKE_PREFIX_PATH={installed}",
    )
    run("cmake", "--build", build)
    return build / "count_events"


@pytest.fixture(scope="session")
def dist():
    """The folder with the Debian packages and the static agent."""
    run(ROOT / "scripts/package", "-DTSYNC_WERROR=ON")
    return ROOT / "build-package/dist"
