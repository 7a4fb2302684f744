"""record, list and doctor, as a user runs them."""

import json
import os
import re

import pytest

from tests.support.programs import BIN, event_texts, events_in, peer_report, run, tsync, tsync_json


def test_list_and_doctor(lab):
    vms = {vm["name"]: vm for vm in json.loads(lab.step("list").out)["vms"]}
    assert (vms["vm1"]["cid"], vms["vm1"]["vcpus"], bool(vms["vm1"]["agent"])) == (3, 2, True)
    assert (vms["deaf"]["cid"], vms["deaf"]["agent"]) == (None, None)
    assert {check["status"] for check in json.loads(lab.step("doctor").out)["checks"]} == {"ok"}
    without_agent = lab.step("doctor-no-agent")
    assert without_agent.status == 1 and "systemctl start tsync-guest" in without_agent.out


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("no-agent", "vm1: no agent listens.*systemctl start tsync-guest"),
        ("no-vsock", "deaf has no vsock device.*-device vhost-vsock-pci"),
        ("wrong-name", r"no VM is called 'vm2'.*vm1 \(CID 3\)"),
        ("no-permission", "no permission to trace.*sudo"),
        ("host-event", "host: unknown event 'nonesuch'"),
        ("guest-event", "vm1: unknown event 'nonesuch'"),
        ("bad-filter", "vm1: bad filter 'nonesuch > 1' for sched_switch: Field not found"),
        ("bad-function", "vm1: no function matches 'nonesuch'"),
        ("bad-clock", "has no clock 'nonesuch'; it has local"),
        ("not-tsc", "local does not count"),
        ("bad-command", "cannot run 'nonesuch'"),
    ],
)
def test_a_refusal_is_one_line_and_leaves_nothing(lab, name, message):
    step = lab.step(name)
    [line] = step.err.splitlines()
    assert re.search(message, line) and step.status in (1, 2)
    assert not (lab / name).exists() and name not in lab.text("tmp-after")


def test_an_existing_folder_is_kept(lab):
    [line] = lab.step("taken").err.splitlines()
    assert "--force" in line
    assert os.listdir(lab / "taken") == ["notes"]


def test_force_replaces_the_recording_and_nothing_else(lab):
    assert sorted(os.listdir(lab / "forced")) == [
        "notes",
        "trace-old.dat",
        "trace-vm1.dat",
        "trace.dat",
        "tsync.json",
    ]
    assert lab.manifest("forced")["clock"] == "tsc2nsec"
    assert lab.manifest("forced")["machines"] != lab.manifest("defaults")["machines"]


def test_tracing_is_left_as_it_was_found(lab):
    assert "other" in lab.text("state-before")
    assert lab.text("state-after") == lab.text("state-before")


def test_the_summary_counts_what_trace_cmd_finds(lab):
    summary = lab.step("defaults").out
    assert summary.startswith("ran\n")
    for machine, file in (("host", "trace.dat"), ("vm1", "trace-vm1.dat")):
        count = len(events_in(peer_report(lab / "defaults" / file)))
        assert re.search(rf"^{machine} .* {count:,} ", summary, re.M)
    assert (lab / "defaults").stat().st_mode & 0o077 == 0


def test_ctrl_c_ends_a_whole_recording(lab):
    assert lab.step("interrupted").status == 0
    assert tsync_json("info", lab / "interrupted")["machines"][1]["events"] > 0


def test_flags_go_to_their_own_machine(lab):
    host = tsync("report", lab / "flags", "--machine", "host").stdout
    assert {cpu for _, cpu, _, _ in events_in(host)} == {1}
    assert set(re.findall(r"function: +(\w+)", host)) == {"kvm_vcpu_halt"}
    assert "kernel_stack" not in host
    guest = tsync("report", lab / "flags", "--machine", "vm1").stdout
    assert set(re.findall(r"(\w+)-\d+ .*sys_enter: +NR (\d+)", guest)) == {("worker", "7")}
    assert "=> do_syscall_64" in guest and "=> /bin/busybox+0x" in guest
    assert tsync_json("check", lab / "flags")["guests"][0]["verdict"] == "inconclusive"


def test_function_graph_alone(lab):
    host, guest = tsync_json("info", lab / "graph")["machines"]
    assert host["events"] == 0
    assert set(guest["event_counts"]) == {"ftrace:funcgraph_entry", "ftrace:funcgraph_exit"}
    assert event_texts(tsync("report", lab / "graph").stdout) == event_texts(
        peer_report(lab / "graph/trace-vm1.dat", "-N")
    )


def test_losses_are_shown_where_trace_cmd_shows_them(lab):
    ours = re.findall(r"missed_events=(\w+)", tsync("report", lab / "lossy").stdout)
    theirs = re.findall(r"\[(\d*) ?EVENTS DROPPED", peer_report(lab / "lossy"))
    assert ours and [count.replace("UNKNOWN", "") for count in ours] == theirs
    assert "raise -b" in lab.step("lossy").out


def test_plans_equal_libtraceevent_for_every_event_of_the_kernel(lab):
    environment = os.environ | {"TSYNC_DIFFERENTIAL_TRACE": str(lab / "everything/trace-vm1.dat")}
    result = run(BIN / "tsync-tests", "--gtest_filter=*RealKernel", env=environment, status=None)
    assert result.returncode == 0, result.stdout
    assert int(re.search(r"(\d+) of \d+ formats", result.stdout)[1]) > 1000
