"""Recording VMs that have no agent, top beside a recording, and compare."""

import json
import re

import pytest

from tests.support.programs import tsync, tsync_json


def vms_in(recording):
    return {vcpu["guest"] for vcpu in tsync_json("analyze", "steal", recording)["vcpus"]}


@pytest.mark.parametrize(("name", "files"), [("all", ["trace-vm1.dat"]), ("no-agent", []), ("paused", [])])
def test_all_takes_every_vm_with_its_agent_where_one_answers(lab, name, files):
    assert lab.step(name).status == 0, lab.step(name).err
    assert [path.name for path in (lab / name).glob("trace-*")] == files
    assert vms_in(lab / name) == {"vm1", "plain", "deaf"}
    assert "An agent would add" in tsync("why", lab / name).stdout


def test_no_agent_never_connects_and_takes_only_the_vm_that_is_named(lab):
    assert lab.text("agent-before") == lab.text("agent-after")
    assert vms_in(lab / "before") == {"plain"}


@pytest.mark.parametrize("vm", ["plain", "deaf"])
def test_a_named_guest_that_does_not_answer_fails_with_an_offer(lab, vm):
    assert lab.step(f"named-{vm}").status == 1 and "--no-agent" in lab.step(f"named-{vm}").err


def test_doctor_names_vcpus_on_one_cpu(lab):
    [check] = [each for each in json.loads(lab.step("doctor").out)["checks"] if each["check"] == "pinning"]
    assert check["detail"].startswith("deaf vCPU 0 and plain vCPU 0 are pinned to host CPU 2;")


def test_top_agrees_with_a_full_recording(lab):
    rows = [
        vm
        for line in lab.step("top").out.splitlines()
        for vm in json.loads(line)["vms"]
        if vm["name"] == "plain"
    ]
    [vcpu] = tsync_json("analyze", "steal", lab / "before")["vcpus"]
    recorded, counted = (
        vcpu["ns"]["preempted"] + vcpu["ns"]["waiting"],
        sum(row["ns"]["stolen"] for row in rows),
    )
    print(f"stolen: top {counted / 1e6:.0f} ms, the recording {recorded / 1e6:.0f} ms")
    assert len(rows) == 12 and recorded > 1e9 and counted == pytest.approx(recorded, rel=0.05)
    assert (rows[0]["cause"], rows[-1]["cause"], rows[-1]["culprit"]) == (None, "host_cpu", "backup")
    assert lab.text("left") == ""
    assert re.findall(r"(?m)^plain +1 .*", lab.step("table").out)[-1].endswith(" host_cpu backup")


def test_compare_sees_the_cure(lab):
    [vm] = tsync_json("compare", lab / "before", lab / "after")["vms"]
    assert vm["pinning"] == {"0": {"before": "2", "after": "1"}} and vm["verdict"] == "better"
    assert vm["culprit_load"]["backup"]["after"] > 0.8
