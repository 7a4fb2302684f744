"""check and resync, on pairs whose truth is known."""

import json
import shutil

import pytest

from tests.support import judge
from tests.support.programs import GOLDEN, tsync, tsync_json
from tests.support.protobuf import message
from tests.support.scenes import MS, OFFSET, SECOND, START, US, write_pair


def checked(folder, *flags, status=0):
    return tsync_json("check", folder, *flags, status=status)["guests"][0]


@pytest.mark.parametrize("error", [0, 300 * US])
def test_check_counts_as_trace_cmd_does(tmp_path, error):
    result = checked(write_pair(tmp_path, error=error), status=int(error != 0))
    theirs = judge.containment(tmp_path)
    assert [result[key] for key in ("inside", "outside")] == [theirs["inside"], theirs["outside"]]
    assert result["verdict"] == ("violated" if error else "ok")
    assert error * 0.9 <= result["worst_miss_ns"] <= error


def test_a_bound_is_derived_where_the_file_has_none(tmp_path):
    assert 500 <= checked(write_pair(tmp_path, error=500))["bound_ns"]["median"] < 5 * US


def test_too_few_events_are_inconclusive(tmp_path):
    assert checked(write_pair(tmp_path, length=10 * MS))["verdict"] == "inconclusive"


def test_a_nameless_guest_with_no_cpus_is_found_among_other_vms(tmp_path):
    result = checked(write_pair(tmp_path, listed=False, other_vm=True))
    assert (result["name"], result["verdict"], result["vcpu_threads"]) == ("vm1", "ok", [200, 201])


def test_unknown_threads_are_inconclusive_until_given(tmp_path):
    write_pair(tmp_path, error=300 * US, listed=False, other_vm=True)
    assert "--threads" in checked(tmp_path)["reason"]
    assert checked(tmp_path, "--threads", "200,201", status=1)["verdict"] == "violated"


def lose_a_tenth(host, _):
    gap = range(START + 400 * MS, START + 500 * MS)
    host.buffers[""][0] = [record for record in host.buffers[""][0] if record[0] not in gap]
    host.lose(0, gap.stop, 100)


def test_lost_host_events_prove_nothing(tmp_path):
    result = checked(write_pair(tmp_path, edit=lose_a_tenth))
    assert result["verdict"] == "ok" and result["unjudged"] > 150


def test_a_guest_without_sync_is_never_shown_in_silence(tmp_path):
    write_pair(tmp_path, error=None)
    assert "no sync data" in tsync("report", tmp_path).stderr
    assert checked(tmp_path)["verdict"] == "inconclusive"


def test_a_guest_from_another_recording_is_refused(tmp_path):
    shutil.copy(GOLDEN / "trace-vm1.dat", write_pair(tmp_path))
    result = tsync("report", tmp_path, status=1)
    assert "another recording" in result.stderr and result.stdout == ""
    assert (
        "another recording" in checked(tmp_path, status=1)["reason"]
        and checked(tmp_path, status=1)["verdict"] == "violated"
    )


@pytest.mark.parametrize(
    "scene",
    [
        {"error": 300 * US},
        {"error": None, "listed": False, "other_vm": True},
        {"pause": 3 * SECOND},
        {"pause": 2 * MS},
        {"skew": 40 * MS},
        {"error": -5 * SECOND, "edit": lose_a_tenth},
    ],
    ids=lambda scene: "-".join(scene),
)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_resync_finds_the_truth_and_bounds_it(tmp_path, scene, seed):
    source = write_pair(tmp_path / "in", seed, **scene)
    before = [path.read_bytes() for path in sorted(source.iterdir())]
    result = tsync_json("resync", source, "-o", tmp_path / "out")["guests"][0]
    assert [path.read_bytes() for path in sorted(source.iterdir())] == before
    assert (result["verdict"], result["fitted"], result["outside"]) == ("ok", True, 0)
    assert result["bound_ns"]["median"] < 10 * US
    offsets = {OFFSET, OFFSET + scene.get("pause", 0), OFFSET + scene.get("skew", 0)}
    for _, raw, host in judge.raw_and_corrected(tmp_path / "out/trace-vm1.dat"):
        assert min(abs(host - raw - offset) for offset in offsets) <= min(result["bound_ns"]["max"], 20 * US)


def test_resync_refuses_when_several_offsets_fit(tmp_path):
    result = tsync("resync", write_pair(tmp_path / "in", period=4 * MS), "-o", tmp_path / "out", status=1)
    assert "ambiguous" in result.stderr
    assert not (tmp_path / "out").exists()


def test_resync_refuses_files_that_were_not_recorded_together(tmp_path):
    shutil.copy(write_pair(tmp_path / "other", seed=2) / "trace-vm1.dat", write_pair(tmp_path / "in"))
    assert "recorded together" in tsync("resync", tmp_path / "in", "-o", tmp_path / "out", status=1).stderr


def test_resync_never_writes_over_its_input(tmp_path):
    write_pair(tmp_path)
    assert "exists already" in tsync("resync", tmp_path, "-o", tmp_path, status=1).stderr
    assert "untouched" in tsync("resync", tmp_path, "-o", tmp_path, "--force", status=2).stderr


@pytest.mark.parametrize("seed", range(4))
def test_resync_refits_from_the_kept_probes_and_containment_keeps_the_truth(tmp_path, seed):
    """The vCPUs run like clockwork, so the events alone are ambiguous. The probes are lopsided."""

    def anchor(_, guest):
        guest.annex(f2=1, f3=b"vm1", f5=message(f1=7))

    source = write_pair(tmp_path / "in", seed, error=300 * US, period=4 * MS, edit=anchor)
    probes = [
        [t - OFFSET, t - 100 * US, t + 900 * US, "ptp"] for t in range(START - MS, START + 2 * SECOND, 300 * MS)
    ]
    machine = {"files": ["trace-vm1.dat"], "cpus": 2, "anchors": [{"trace": 7}], "sync": {}}
    (source / "tsync.json").write_text(
        json.dumps({"machines": [machine], "evidence": [{"brackets": probes, "steps": []}] * 2})
    )
    assert tsync_json("resync", source, "-o", tmp_path / "out")["guests"][0]["method"] == "ptp+containment"
    rows = tsync(
        "export", tmp_path / "out", "--machine", "vm1", "--format", "jsonl", "-o", "-"
    ).stdout.splitlines()
    bounds = [row["error_ns"] for row in sorted(map(json.loads, rows), key=lambda row: row["cpu"])]
    errors = judge.true_errors(tmp_path / "out/trace-vm1.dat", -OFFSET)
    assert all(error <= bound for error, bound in zip(errors, bounds, strict=True))
    assert sorted(bounds)[len(bounds) // 2] < 50 * US


@pytest.mark.parametrize("text", ["", "[]", '{"machines": [{"sync": 1}]}', "[" * 10**5])
def test_a_broken_manifest_costs_only_its_evidence(tmp_path, text):
    (write_pair(tmp_path / "in") / "tsync.json").write_text(text)
    assert "only the events are used" in tsync("resync", tmp_path / "in", "-o", tmp_path / "out").stderr
