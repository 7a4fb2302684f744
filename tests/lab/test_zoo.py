"""why on real stalls, judged by what was planted and by what a workload felt. machine/zoo.sh has each case."""

import pytest

from tests.support.programs import BIN, tsync_json
from tests.support.scenes import MS

# The cause, the culprit, and what the detail must hold.
PLANTED = {
    "hog": ("host_cpu", "rt-hog", {}),
    "neighbour": ("host_cpu", "backup", {}),
    "rival": ("host_cpu", "CPU 0/KVM", {}),
    "interrupt": ("host_irq", "call_function_single", {}),
    "quota": ("cpu_quota", None, {"cgroup": "/vm1.scope", "quota_us": 30_000}),
    "real_time": ("rt_throttle", None, {"kind": "deadline_server"}),
    "first_touch": ("host_memory", None, {"kind": "first_touch"}),
    "swap": ("host_memory", None, {"kind": "swap_in"}),
    "migration": ("host_memory", None, {"kind": "dirty_logging"}),
    "console": ("vmm", None, {"port": 0xC000}),
    "vmm_lock": ("vmm", None, {}),
    "pause": ("paused", None, {"kind": "vmm"}),
    "signal": ("paused", None, {"kind": "signal"}),
    "storm": ("exit_storm", "victim", {"port": 0xC001}),
    "sibling": ("sibling_vcpu", "rt-hog", {"kind": "ipi"}),
    "helper": ("helper_thread", "rt-hog", {"thread": "IO io"}),
    "disk": ("disk", None, {"disk": "254:0", "kind": "vmm"}),
    "guest_hog": ("guest_cpu", "rt-task", {}),
    "irqs_off": ("guest_irqs_off", "victim", {}),
}
# Where less is seen, the root of a chain is still a true cause.
ROOTS = {"sibling": "host_cpu", "helper": "host_cpu"}
STOLEN = ("hog", "neighbour", "rival")


@pytest.fixture(scope="module")
def lab_options(tmp_path_factory):
    swap = tmp_path_factory.mktemp("swap") / "swap.img"
    with swap.open("wb") as image:
        image.truncate(600 << 20)
    return ["-p", BIN / "tsync-zoo", "-p", "chrt", "-d", swap]


def felt(lab, name):
    """For each workload: the nanoseconds that it lost in all, and at worst."""
    return [tuple(map(int, line.split())) for line in lab.text(f"{name}.felt").splitlines()]


def findings(path, *flags):
    return tsync_json("why", path, "--guest", "vm1", *flags)["findings"]


def culprit_of(finding):
    return (finding["culprit"] or {}).get("comm", "")


@pytest.mark.parametrize("name", PLANTED)
def test_the_first_finding_is_what_was_planted_and_felt(lab, name):
    cause, culprit, detail = PLANTED[name]
    first = findings(lab / name)[0]
    lost = max(total for total, _ in felt(lab, name))
    print(f"{name}: {first['ns'] / MS:.0f} ms, felt {lost / MS:.0f} ms: {first['text']}")
    assert first["cause"] == cause and (culprit or "") in culprit_of(first)
    assert detail.items() <= first["detail"].items()
    assert first["ns"] == pytest.approx(lost, rel=0.2)
    assert first["text"] in lab.step(name).out.splitlines()[-1]


def test_two_causes_at_once_are_two_findings(lab):
    disk, hog = findings(lab / "both")[:2]
    (late, _), (slow, _) = felt(lab, "both")
    assert (disk["cause"], disk["ns"]) == ("disk", pytest.approx(slow, rel=0.2))
    assert (hog["cause"], culprit_of(hog), hog["ns"]) == ("host_cpu", "rt-hog", pytest.approx(late, rel=0.2))


def test_the_vm_whose_demand_rose_is_named(lab):
    assert findings(lab / "rival")[0]["detail"]["demand_rose"] == "vm2"


@pytest.mark.parametrize("name", ["hog", "quota", "real_time"])
def test_a_bystander_is_not_blamed(lab, name):
    first, *rest = findings(lab / name)
    assert all(each["ns"] < first["ns"] / 2 for each in rest if culprit_of(each) == "bystander")


@pytest.mark.parametrize("name", ["idle", "busy", "idle-lean", "busy-lean"])
def test_a_healthy_vm_gets_no_stall_that_it_did_not_feel(lab, name):
    worst = max(worst for _, worst in felt(lab, name))
    found = [finding["worst"]["ns"] for finding in findings(lab / name)]
    print(f"{name}: felt {worst / MS:.1f} ms at worst; found {[round(ns / MS, 1) for ns in found]}")
    assert max(found, default=0) <= 2 * worst


@pytest.mark.parametrize("name", PLANTED)
@pytest.mark.parametrize("how", ["lean", "host alone"])
def test_less_evidence_never_gives_a_wrong_cause(lab, name, how):
    recording = f"{name}-lean" if how == "lean" else name
    found = findings(lab / recording / ("" if how == "lean" else "trace.dat"))
    lost = max(total for total, _ in felt(lab, recording))
    # The emulator has small stalls of its own, which are no less real.
    causes = [finding["cause"] for finding in found if finding["ns"] > lost / 2]
    print(f"{name}, {how}: {causes}")
    assert set(causes) <= {PLANTED[name][0], ROOTS.get(name), "unknown"}
    if name in STOLEN:
        assert (found[0]["cause"], culprit_of(found[0])) == PLANTED[name][:2]


def test_no_kprobe_is_left_even_after_a_kill(lab):
    assert "tsync" in lab.text("probes-left") and lab.text("probes-after") == ""
