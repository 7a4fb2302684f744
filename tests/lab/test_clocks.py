"""Every clock and sync method, judged by KVM's offset and by trace-cmd."""

import statistics

import pytest

from tests.support import judge
from tests.support.programs import DEBIAN_TRACE_CMD, event_texts, events_in, peer_report, tsync, tsync_json

RECORDINGS = ["ptp-tsc2nsec", "ptp-mono_raw", "ptp-local", "kvm-tsc2nsec", "exit", "paused-local"]


@pytest.mark.parametrize("name", RECORDINGS)
def test_both_trace_cmds_read_what_we_read(lab, name):
    assert lab.step(name).status == 0
    ours = tsync("report", lab / name).stdout
    assert event_texts(ours) == event_texts(peer_report(lab / name, "-N"))
    assert events_in(ours) == events_in(peer_report(lab / name, program=DEBIAN_TRACE_CMD))


def test_kvm_offset_puts_every_event_inside_its_run(lab):
    counts = judge.containment(lab / "kvm-tsc2nsec")
    assert counts["inside"] > 1000 and counts["outside"] == 0
    assert set(lab.errors_and_bounds("kvm-tsc2nsec")) == {(0, 0)}


def test_tsc2nsec_carries_the_clocks_start(lab):
    start = lab.manifest("kvm-tsc2nsec")["tsc2nsec"]["start"]
    first = events_in(peer_report(lab / "kvm-tsc2nsec/trace.dat", "--raw-ts"))[0][0]
    assert 0 < first - start < 20 * 10**9
    assert f" {start} [multiplier" in judge.options_of(lab / "kvm-tsc2nsec/trace.dat")


@pytest.mark.parametrize(
    ("name", "fix"), [("kvm-mono_raw", "-C tsc2nsec"), ("kvm-local", "-C tsc2nsec"), ("kvm-hidden", "debugfs")]
)
def test_kvm_sync_is_an_error_where_it_cannot_work(lab, name, fix):
    step = lab.step(name)
    assert step.status != 0 and fix in step.err
    assert not (lab / name).exists()


@pytest.mark.parametrize("name", ["ptp-tsc2nsec", "exit"])
def test_the_truth_is_inside_the_bound(lab, name):
    assert all(error <= bound for error, bound in lab.errors_and_bounds(name))


@pytest.mark.parametrize("name", ["ptp-mono_raw", "ptp-local"])
def test_exit_probes_bear_out_the_bound_of_vsock_probes(lab, name):
    held_out = lab.manifest(name)["machines"][1]["sync"]["held_out"]
    assert held_out["agreeing"] == held_out["checked"] > 0
    assert tsync_json("check", lab / name, status=None)["guests"][0]["outside_bound"] == 0


def test_exit_probes_need_no_debugfs(lab):
    counts = judge.containment(lab / "exit")
    assert counts["inside"] > 1000 and counts["outside"] == 0
    exit_bound, ptp_bound = (
        statistics.median(bound for _, bound in lab.errors_and_bounds(name))
        for name in ("exit", "ptp-tsc2nsec")
    )
    assert exit_bound < ptp_bound / 10


def test_only_the_chosen_cpus_are_probed(lab):
    assert [bool(vcpu["brackets"]) for vcpu in lab.manifest("probe-one")["evidence"]] == [True, False]
    assert judge.containment(lab / "probe-one")["outside"] == 0


@pytest.mark.parametrize("name", ["paused-mono_raw", "paused-local"])
def test_a_pause_is_followed(lab, name):
    counts = judge.containment(lab / name)
    assert counts["inside"] > 1000 and counts["outside"] == 0
    offsets = [offset for _, offset in judge.map_of(lab / name / "trace-vm1.dat")[0]]
    assert max(offsets) - min(offsets) > 2.9e9
    for side in lab.held_out_misses(name):
        assert len(side) >= 2 and max(side) == 0
