"""VMs that something other than a bare QEMU starts or serves."""

import json
import re

import pytest

from tests.support import judge
from tests.support.programs import ROOT, as_root


@pytest.fixture(scope="module")
def lab_options(tmp_path_factory):
    image = tmp_path_factory.mktemp("disk") / "image"
    as_root(ROOT / "tests/tools/managers-image", image)
    return ["-d", image]


def test_libvirts_domain_is_listed_with_the_device_that_doctor_advised(lab):
    assert lab.step("no-device").status == 1 and "virsh attach-device web" in lab.step("no-device").out
    [vm] = json.loads(lab.step("libvirt-list").out)["vms"]
    threads = [int(thread) for thread in re.findall(r"thread_id=(\d+)", lab.text("libvirt-cpus"))]
    assert (vm["name"], vm["vcpus"], vm["vcpu_threads"], vm["problem"]) == ("web", 2, threads, None)


@pytest.mark.parametrize("name", ["libvirt", "unix"])
def test_it_is_recorded(lab, name):
    checks = json.loads(lab.step(f"{name}-doctor").out)["checks"]
    assert [check for check in checks if check["status"] != "ok"] == []
    assert lab.step(name).status == 0 and lab.manifest(name)["machines"][1]["sync"]["method"] == "kvm"
    counts = judge.containment(lab / name)
    assert counts["inside"] > 1000 and counts["outside"] == 0


def test_doctor_leads_to_the_socket_and_then_to_the_agent(lab):
    assert "--guest vm1=unix:PATH, with the --uds-path" in lab.step("unix-by-name").out
    assert "systemctl start tsync-guest" in lab.step("unix-no-agent").out
