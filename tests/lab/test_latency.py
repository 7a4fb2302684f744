"""Wake-ups, disk requests and markers, judged by cyclictest and the guest's own counters."""

import re

import pytest

from tests.support import judge
from tests.support.programs import tsync, tsync_json
from tests.support.scenes import MS, US


@pytest.fixture(scope="module")
def lab_options(tmp_path_factory):
    disk = tmp_path_factory.mktemp("disk") / "image"
    disk.write_bytes(bytes(4 << 20))
    return ["-p", "cyclictest", "-p", "chrt", "-d", disk]


def test_the_worst_wakeup_is_cyclictests_and_the_hog_is_named(lab):
    theirs = int(re.search(r"Max: *(\d+)", lab.text("cyclictest"))[1]) * US
    worst = tsync_json("analyze", "wakeups", lab / "rt", "--task", "cyclictest")["worst"][0]
    print(f"worst wake-up {worst['duration_ns']} ns, cyclictest {theirs} ns")
    assert theirs > 100 * MS and worst["duration_ns"] == pytest.approx(theirs, rel=0.1)
    assert worst["stolen_by"]["comm"] == "rt-hog" and "rt-hog" in worst["text"]
    assert sum(leg["ns"] for leg in worst["legs"]) == worst["duration_ns"]


def requests(lab, name):
    before, after = ([int(n) for n in line.split()[3:]] for line in lab.text(f"{name}.diskstats").splitlines())
    [guest] = tsync_json("analyze", "io", lab / name)["guests"]
    print(f"{name}: {guest['total_ns']} ns, diskstats {after[3] - before[3]} ms")
    assert guest["count"] == after[0] - before[0] == 40
    return guest, (after[3] - before[3]) * MS


def test_a_throttled_disks_delay_is_the_vmms(lab):
    guest, kernels = requests(lab, "throttled")
    assert guest["total_ns"] == pytest.approx(kernels, rel=0.1)
    assert guest["legs"]["vmm"]["total_ns"] > 0.8 * guest["total_ns"]
    assert guest["legs"]["host_block"]["count"] >= 38
    free, _ = requests(lab, "unthrottled")
    assert free["legs"]["vmm"]["total_ns"] < guest["legs"]["vmm"]["total_ns"] / 10


def test_overlapping_requests_are_not_split(lab):
    found = tsync_json("analyze", "io", lab / "overlapping")
    assert found["guests"][0]["legs"]["overlapped"]["count"] >= 10
    assert any("one to one" in note for note in found["notes"])


def test_helper_threads_are_the_vms(lab):
    rows = tsync(
        "export",
        lab / "throttled",
        "--format",
        "csv",
        "-o",
        "-",
        "-e",
        "block_rq_issue",
        "--machine",
        "host,vm1",
    )
    assert {row.split(",")[-4] for row in rows.stdout.splitlines() if ",host," in row} == {"vm1"}


@pytest.mark.parametrize(("name", "title"), [("rt", "Wake-ups"), ("throttled", "Disk requests")])
def test_the_page_has_the_analysis(lab, name, title):
    assert f'"title":"{title}"' in tsync("export", lab / name, "--format", "html", "-o", "-").stdout


def test_a_guests_marker_is_inside_its_vcpus_run(lab):
    assert re.search(r"vm1: .* print: .*checkpoint-7", tsync("report", lab / "markers").stdout)
    counts = judge.containment(lab / "markers")
    assert (counts["outside"], counts["unjudged"]) == (0, 0)
    assert lab.text("top-after") == lab.text("top-before")


def test_another_tracers_top_buffer_is_left_alone(lab):
    step = lab.step("top-in-use")
    if "copy_trace_marker" in lab.text("options"):
        assert step.status == 0
    else:
        assert step.status == 1 and "set_event is not empty" in step.err
    assert lab.text("other-tracer") == "sched:sched_process_fork\n"
