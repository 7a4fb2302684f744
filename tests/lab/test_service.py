"""The packaged agent under real systemd, and the static one on an older kernel."""

import re

import pytest

from tests.support import judge
from tests.support.programs import ROOT, as_root, tsync


@pytest.fixture(scope="module")
def lab_options(dist, tmp_path_factory):
    image = tmp_path_factory.mktemp("disk") / "image"
    as_root(ROOT / "tests/tools/service-image", image, *dist.glob("tsync-guest_*.deb"))
    return ["-d", image, "-k", "old=linux-image-cloud-amd64", "-p", dist / "tsync-guest-static"]


def test_a_recording_starts_the_service(lab):
    assert lab.text("pid1") == "systemd\n"
    assert (lab.text("at-boot").split(), lab.text("after-first").split()) == (
        ["active", "inactive"],
        ["active"] * 2,
    )
    assert lab.step("first").status == 0


def test_ptp_kvm_works_under_the_unit(lab):
    assert lab.step("ptp-kvm").status == 0, lab.step("ptp-kvm").err
    assert lab.manifest("ptp-kvm")["machines"][1]["sync"]["method"] == "ptp-kvm"


def test_stacks_and_symbols_survive_the_hardening(lab):
    report = tsync("report", lab / "first", "--machine", "vm1").stdout
    assert "=> do_syscall_64" in report and "user-stacks.conf" in lab.step("first").out
    assert int(lab.text("capabilities").split()[1], 16) == 1 << 34 | 1 << 1  # CAP_SYSLOG, CAP_DAC_OVERRIDE
    assert re.search(r"=> /usr/\S+\+0x", tsync("report", lab / "drop-in", "--machine", "vm1").stdout)


def test_from_inside_the_unit_only_tracefs_is_in_reach(lab):
    assert lab.text("escaped") == "touch /sys/kernel/tracing/trace_marker\n"


def test_the_command_in_the_error_is_all_that_a_first_recording_takes(lab):
    assert (lab.step("keyless").status, lab.step("keyed").status) == (1, 0)


def test_it_comes_back_clean_after_a_kill(lab):
    assert (lab.step("killed").status, lab.text("after-kill"), lab.step("again").status) == (3, "", 0)


def test_the_journal_has_levels(lab):
    assert "refused a connection" in lab.text("warnings") and "waiting for the host" not in lab.text("warnings")


def test_systemd_finds_no_fault(lab):
    assert (lab.step("verify").status, lab.step("verify").out) == (0, "")
    print(lab.step("security").out)
    assert float(re.search(r"service: (\d+\.\d)", lab.step("security").out)[1]) <= 3.0


def test_removal_stops_it_and_installing_starts_the_socket(lab):
    assert lab.text("removed").split() == ["inactive"] * 2
    assert lab.text("installed").split() == ["active", "inactive"]


def test_without_a_vsock_device_it_stays_quietly_inactive(lab):
    assert lab.step("no-device").out.split() == ["inactive"] * 2


def test_the_static_agent_records_on_linux_6_1(lab):
    assert " 6.1." in lab.manifest("old-kernel")["machines"][1]["uname"]
    counts = judge.containment(lab / "old-kernel")
    assert counts["inside"] > 1000 and counts["outside"] == 0
    assert "vm1: this kernel cannot run the function_graph tracer" in lab.step("old-graph").err
