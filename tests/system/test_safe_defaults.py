"""The reading commands destroy nothing, hide no damage, and show no tenant to another."""

import random
import shutil
import signal
import subprocess

import pytest

from tests.support.programs import BIN, GOLDEN, HOST_COMMAND, run, tsync, tsync_json
from tests.support.scenes import MS, US, write_pair
from tests.support.stage import two_tenants


def shell(line, folder):
    return run(
        "bash", "-o", "pipefail", "-c", line, cwd=folder, status=None, env={"PATH": f"{BIN}:/usr/bin:/bin"}
    )


def without_a_reader(*arguments):
    with subprocess.Popen(
        [*HOST_COMMAND, *map(str, arguments)], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        process.stdout.close()
    return process.returncode


def test_force_removes_only_the_old_recordings_own_files(tmp_path):
    old = shutil.copytree(GOLDEN, tmp_path / "old")
    shutil.copy(old / "trace.dat", old / "trace-monday.dat")
    new = write_pair(tmp_path / "new")
    (new / "trace-vm1.dat").rename(new / "trace-web.dat")
    tsync("resync", new, "-o", old, "--force")
    assert sorted(path.name for path in old.iterdir()) == ["trace-monday.dat", "trace-web.dat", "trace.dat"]


def test_an_export_to_dev_stdout_appends(tmp_path):
    shell(f"echo earlier >log; tsync-host export {GOLDEN} --format csv -o /dev/stdout >>log", tmp_path)
    assert (tmp_path / "log").read_text().startswith("earlier\nts,")


def test_a_closed_pipe_keeps_no_draft_and_changes_no_verdict(tmp_path):
    warns = write_pair(tmp_path / "unsynced", error=None)
    tsync("export", warns, "-o", tmp_path / "whole.jsonl")
    assert without_a_reader("export", warns, "-o", tmp_path / "x.jsonl") == 0
    assert (tmp_path / "x.jsonl").read_bytes() == (tmp_path / "whole.jsonl").read_bytes()
    assert without_a_reader("check", write_pair(tmp_path / "violated", error=300 * US)) == 1


def test_an_ignored_sigchld_changes_nothing(tmp_path):
    ignoring = {"preexec_fn": lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)}
    assert tsync("analyze", "steal", GOLDEN, **ignoring).stdout == tsync("analyze", "steal", GOLDEN).stdout
    assert tsync("check", write_pair(tmp_path, error=300 * US), status=None, **ignoring).returncode == 1


@pytest.fixture
def ours(tmp_path):
    """Written by this release."""
    tsync("resync", GOLDEN, "-o", tmp_path / "ours")
    return tmp_path / "ours"


@pytest.mark.parametrize("name", ["trace.dat", "trace-vm1.dat"])
def test_no_flipped_bit_changes_the_report_unnoticed(ours, name):
    sound, whole = (ours / name).read_bytes(), tsync("report", ours).stdout
    rng = random.Random(1)
    places = [at for at, byte in enumerate(sound) if byte]
    for at in rng.sample(places, 80) + rng.sample(places[:600], 20):
        (ours / name).write_bytes(sound[:at] + bytes([sound[at] ^ 1 << rng.randrange(8)]) + sound[at + 1 :])
        result = tsync("report", ours, status=None)
        assert result.stdout == whole or (result.returncode != 0 and result.stderr), at


def test_a_zeroed_cpu_is_a_loss_and_stays_one_in_a_copy(ours, tmp_path):
    data = bytearray((ours / "trace.dat").read_bytes())
    first_chunk = next(
        at for at in range(4096, len(data), 4096) if data[at + 12 : at + 16] == b"\x28\xb5\x2f\xfd"
    )
    data[first_chunk : first_chunk + 4096] = bytes(4096)
    (ours / "trace.dat").write_bytes(data)
    assert tsync_json("info", ours, status=3)["machines"][0]["gaps"] > 0
    shutil.copy(GOLDEN / "tsync.json", ours)
    tsync("resync", ours, "-o", tmp_path / "copy", status=3)
    assert "damaged" in tsync("report", tmp_path / "copy", status=3).stderr


@pytest.mark.parametrize("machines", ["vm1", "vm1,host"])
@pytest.mark.parametrize(
    "command",
    [("export", "-o", "-", "--format", kind) for kind in ("html", "perfetto", "jsonl", "csv", "folded")]
    + [("analyze", kind, *json) for kind in ("steal", "stalls", "exits", "why") for json in ([], ["--json"])]
    + [("report", "--guest-symbols")],
    ids=" ".join,
)
def test_a_result_for_one_tenant_holds_no_other(tmp_path, command, machines):
    text = tsync(*command, two_tenants(tmp_path), "--machine", machines).stdout
    secrets = ["globex", "payroll", "c0003123", str(0xC0003123), "vfs_read"]
    secrets += ["secret-host", "backup"] if machines == "vm1" else []
    assert "vm1" in text and [secret for secret in secrets if secret in text] == []


def test_the_tenant_still_learns_what_it_lost(tmp_path):
    [vcpu] = tsync_json("analyze", "steal", two_tenants(tmp_path), "--machine", "vm1")["vcpus"]
    thieves = [(thief["comm"], thief["pid"], thief["ns"]) for thief in vcpu["stolen_by"]]
    assert thieves == [("another VM", None, 300 * MS), ("a host task", None, 100 * MS)]
    for kind in ("html", "perfetto"):
        assert (
            "preempted by another VM"
            in tsync("export", tmp_path, "--machine", "vm1", "--format", kind, "-o", "-").stdout
        )
