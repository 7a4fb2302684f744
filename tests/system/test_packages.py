"""What users install: the Debian packages in a clean root, and the Python package through pip."""

import gzip
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.programs import GOLDEN, ROOT, as_root, run, tsync


def test_lintian_finds_no_error(dist):
    result = run("lintian", "--allow-root", "--fail-on", "error", *dist.glob("*.deb"), status=None)
    assert result.returncode == 0, result.stdout


@pytest.fixture(scope="module")
def root(dist, tmp_path_factory):
    folder = tmp_path_factory.mktemp("root")
    shutil.copytree(GOLDEN, folder / "rec")
    as_root(ROOT / "tests/tools/debian-root", folder, *dist.glob("*.deb"))
    yield folder
    as_root("rm", "-rf", folder)


def inside(root, line):
    return as_root("chroot", root, "bash", "-ec", line).stdout


def test_the_packages_bring_what_they_need(root):
    assert inside(root, "tsync-host report /rec") == tsync("report", GOLDEN).stdout
    assert "'neighbour'" in inside(
        root, "/usr/bin/python3 /usr/share/doc/tsync-host/examples/who_stole.py /rec"
    )
    assert inside(root, "systemctl is-enabled tsync-guest.socket") == "enabled\n"


def test_the_example_builds_against_the_package(root):
    counts = inside(
        root,
        "DEBIAN_FRONTEND=noninteractive apt-get -qq install -y g++ pkg-config >&2; cd /tmp;"
        "g++ -std=c++20 /usr/share/doc/tsync-host/examples/*.cpp $(pkg-config --cflags --libs tsync);"
        "./a.out /rec",
    )
    assert counts.split()[::2] == ["host", "vm1"]


def test_manual_pages_and_completion(root):
    pages = {
        side: gzip.decompress((root / f"usr/share/man/man1/tsync-{side}.1.gz").read_bytes())
        for side in ("host", "guest")
    }
    assert b'.SH "RECORD"' in pages["host"] and rb"\-\-host\-key" in pages["guest"]
    offered = inside(
        root,
        ". /usr/share/bash-completion/completions/tsync-host;"
        "COMP_WORDS=(tsync-host record --fl); COMP_CWORD=2;"
        '_tsync_host tsync-host --fl record; echo "${COMPREPLY[@]}"',
    )
    assert offered == "--flight-recorder\n"


@pytest.mark.long
@pytest.mark.parametrize(("architecture", "machine"), [("amd64", "x86_64"), ("arm64", "aarch64")])
def test_the_static_packages(architecture, machine, tmp_path):
    made = [
        Path(line) for line in run(ROOT / "scripts/package", architecture).stdout.split() if "/dist/" in line
    ]
    debs, rpms = ([path for path in made if path.suffix == suffix] for suffix in (".deb", ".rpm"))
    assert [run("dpkg-deb", "-f", deb, "Architecture").stdout for deb in debs] == [architecture + "\n"] * 2
    install = ["rpm", "--root", tmp_path, "-i", "--noscripts", "--nodeps", "--ignorearch", *rpms]
    assert (
        run("rpm", "-qp", "--qf", "%{NAME}.%{ARCH} ", *rpms).stdout
        == f"tsync-guest.{machine} tsync-host.{machine} "
    )
    assert "systemctl -q enable tsync-guest.socket" in run("rpm", "-qp", "--scripts", rpms[0]).stdout
    as_root(*install)
    assert (tmp_path / "usr/lib/systemd/system/tsync-guest.socket").exists()
    emulator = ["qemu-aarch64"] * (architecture == "arm64")
    assert (
        run(*emulator, tmp_path / "usr/bin/tsync-host", "report", GOLDEN).stdout
        == tsync("report", GOLDEN).stdout
    )
    as_root("rm", "-rf", tmp_path)


def test_pip_builds_the_python_package_from_a_git_url(tmp_path, monkeypatch):
    monkeypatch.setenv("CMAKE_ARGS", "-GNinja -DTSYNC_WERROR=ON")  # as scripts/check builds, for ccache
    # A repository of its own, so that what is tested is the files as they stand.
    git = [
        "git",
        f"--git-dir={tmp_path}/tsync.git",
        f"--work-tree={ROOT}",
        "-c",
        "user.name=t",
        "-c",
        "user.email=t@t",
    ]
    for words in (["init"], ["add", "-A"], ["commit", "-m", "Test"]):
        run(*git, *words, cwd=ROOT)
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-index",
        "--target",
        "site",
        f"git+file://{tmp_path}/tsync.git",
        cwd=tmp_path,
    )
    assert (tmp_path / "site/tsync/py.typed").exists()
    assert (
        "'neighbour'"
        in run(
            sys.executable,
            ROOT / "host/examples/who_stole.py",
            GOLDEN,
            env={"PYTHONPATH": str(tmp_path / "site")},
        ).stdout
    )
