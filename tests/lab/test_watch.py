"""The packaged watch under real systemd, with Debian's Prometheus."""

import json
import re

import pytest

from tests.support.programs import ROOT, as_root, tsync_json

STAGES = ["quiet", "neighbour", "pause", "boot", "quota", "storm", "calm", "kill", "full", "room"]


@pytest.fixture(scope="module")
def lab_options(dist, tmp_path_factory):
    image = tmp_path_factory.mktemp("disk") / "image"
    as_root(ROOT / "tests/tools/service-image", image, *dist.glob("tsync-host_*.deb"), "prometheus")
    return ["-s", image, "-p", ROOT / "build/bin/tsync-zoo", "-p", "chrt"]


def listed(lab, stage):
    return json.loads(lab.text(f"after-{stage}.json"))["incidents"]


def new_in(lab, stage):
    earlier = listed(lab, STAGES[STAGES.index(stage) - 1]) if stage != STAGES[0] else []
    return [incident for incident in listed(lab, stage) if incident not in earlier]


def folder_of(lab, incident):
    return lab / "incidents" / incident["folder"].rpartition("/")[2]


def test_the_unit_is_installed_but_not_enabled(lab):
    assert lab.text("enabled") == "disabled\n"


@pytest.mark.parametrize("stage", ["quiet", "boot", "calm"])
def test_nothing_is_saved_for_no_reason(lab, stage):
    assert new_in(lab, stage) == []


@pytest.mark.parametrize(
    ("stage", "vm", "cause", "culprit"),
    [
        ("neighbour", "vm1", "host_cpu", "plain"),
        ("pause", "plain", "paused", None),
        ("quota", "late", "cpu_quota", "/backup.service"),
        ("storm", "vm1", "exit_storm", "victim"),
    ],
)
def test_each_stall_leaves_one_incident(lab, stage, vm, cause, culprit):
    [incident] = new_in(lab, stage)
    print(incident["text"])
    assert (incident["vm"], incident["cause"], incident["culprit"]) == (vm, cause, culprit)
    folder = folder_of(lab, incident)
    kept = json.loads((folder / "why.json").read_text())
    assert kept["findings"] == tsync_json("why", folder, "--guest", vm)["findings"]
    assert (folder / f"trace-{vm}.dat").exists() == (vm == "vm1")
    lines = [json.loads(line) for line in lab.text("journal.txt").splitlines() if line.startswith("{")]
    assert lines.count(incident) == 1 and f"\n{incident['folder']}\n" in lab.text("journal.txt")


def test_prometheus_scrapes_it_and_an_alert_fires(lab):
    assert lab.step("promtool").status == 0, lab.step("promtool").err
    assert re.findall(r"(\S+):9824", lab.text("listening")) == ["127.0.0.1"]
    alerts = json.loads(lab.text("alerts.json"))["data"]["alerts"]
    firing = {
        (a["labels"]["alertname"], a["labels"]["vm"], a["labels"]["cause"])
        for a in alerts
        if a["state"] == "firing"
    }
    assert ("TsyncVmStalled", "vm1", "exit_storm") in firing and (
        "TsyncVmStalled",
        "late",
        "cpu_quota",
    ) in firing


def test_it_comes_back_from_a_kill_with_every_finished_incident(lab):
    assert lab.text("unfinished") != "" and listed(lab, "kill") == listed(lab, "calm")
    assert lab.text("left-by-kill") == lab.text("left-by-stop") == ""


def test_a_full_disk_costs_only_the_incidents_of_that_time(lab):
    assert listed(lab, "full") == listed(lab, "calm")
    assert re.search(r'tsync_trips_total\{outcome="failed"\} [1-9]', lab.text("metrics-full.txt"))
    assert [(each["vm"], each["culprit"]) for each in new_in(lab, "room")] == [("vm1", "rt-hog")]
