"""The PEP 517 backend: CMake builds the package, and this packs it. It needs nothing from an index."""

import base64
import hashlib
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

SOURCES = ["CHANGELOG.md", "CMakeLists.txt", "LICENSE", "README.md", "pyproject.toml"]
SOURCES += ["cmake", "common", "docs", "guest", "host", "proto", "systemd"]


def _stem() -> str:
    [version] = re.findall(r'kRelease = "(.*?)"', Path("common/base/version.h").read_text())
    return f"tsync-{version}"


def _metadata() -> str:
    return (
        f"Metadata-Version: 2.1\nName: tsync\nVersion: {_stem().partition('-')[2]}\n"
        "Summary: Host and guest kernel traces on one timeline\nLicense: Apache-2.0\nRequires-Python: >=3.9\n"
        'Provides-Extra: pandas\nRequires-Dist: pandas; extra == "pandas"\n'
    )


def _build_package() -> dict[str, bytes]:
    # Beside the sources, so that ccache knows the files again wherever pip unpacked them.
    with tempfile.TemporaryDirectory(prefix="build-", dir=".") as build:
        options = ["-DBUILD_TESTING=OFF", "-DTSYNC_PYTHON=ON", f"-DPython3_EXECUTABLE={sys.executable}"]
        options += shlex.split(os.environ.get("CMAKE_ARGS", ""))
        if subprocess.run(["cmake", "-S", ".", "-B", build, *options]).returncode != 0:
            raise SystemExit("tsync cannot be built here; docs/install.md lists the packages that it needs")
        command = [
            "cmake",
            "--build",
            build,
            "--target",
            "tsync_python",
            "--parallel",
            str(os.cpu_count() or 1),
        ]
        subprocess.run(command, check=True, env=os.environ | {"CCACHE_BASEDIR": os.getcwd()})
        return {
            f"tsync/{path.name}": path.read_bytes() for path in sorted(Path(build, "python/tsync").iterdir())
        }


def build_wheel(wheel_directory: str, config_settings: object = None, metadata_directory: object = None) -> str:
    python = f"cp{sys.version_info.major}{sys.version_info.minor}"
    tag = f"{python}-{python}{sys.abiflags}-{re.sub('[-.]', '_', sysconfig.get_platform())}"
    info = f"{_stem()}.dist-info"
    files = _build_package()
    files[f"{info}/METADATA"] = _metadata().encode()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: tsync\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    files[f"{info}/LICENSE"] = Path("LICENSE").read_bytes()

    record = f"{info}/RECORD,,\n"
    name = f"{_stem()}-{tag}.whl"
    with zipfile.ZipFile(Path(wheel_directory, name), "w", zipfile.ZIP_DEFLATED) as wheel:
        for path, content in files.items():
            digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
            record += f"{path},sha256={digest},{len(content)}\n"
            wheel.writestr(path, content)
        wheel.writestr(f"{info}/RECORD", record)
    return name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    name = f"{_stem()}.tar.gz"
    with tarfile.open(Path(sdist_directory, name), "w:gz") as archive, tempfile.NamedTemporaryFile("w") as info:
        info.write(_metadata())
        info.flush()
        archive.add(info.name, f"{_stem()}/PKG-INFO")
        for source in SOURCES:
            archive.add(source, f"{_stem()}/{source}")
    return name
