"""Kernels and architectures that log a vCPU's edges in another order, or leave some out."""

import pytest

from tests.support.programs import tsync_json
from tests.support.scenes import MS, US
from tests.support.stage import INTERRUPT, VCPU, Stage
from tests.support.tracedat import EVENTS

WRMSR = 32


def stage_on(release):
    stage = Stage()
    stage.host.option(5, f"Linux host {release} x86_64\0".encode())
    return stage


def states(stage, folder):
    return tsync_json("analyze", "steal", stage.write(folder))["vcpus"][0]["ns"]


def test_an_interrupt_before_kvm_exit_is_the_hosts_time(tmp_path):
    stage = stage_on("6.1.0")
    stage.log("kvm_entry")
    stage.now += MS
    stage.log("irq_handler_entry", irq=9, name="eth0")
    stage.now += 30 * MS
    stage.log("irq_handler_exit", irq=9)
    stage.log("kvm_exit", exit_reason=INTERRUPT, isa=1)
    assert states(stage, tmp_path)["host_irq"] == 30 * MS
    worst = tsync_json("analyze", "stalls", tmp_path)["stalls"][0]
    assert (worst["cause"], worst["duration_ns"]) == ("host_irq", 30 * MS)


@pytest.mark.parametrize(
    ("release", "edge", "known"),
    [
        ("5.10.0", "kvm_exit", True),
        ("6.1.0", "kvm_entry", True),
        ("6.1.0", "kvm_exit", False),
        ("6.12.0", "kvm_entry", False),
    ],
)
def test_an_edge_may_be_missing_only_where_the_fast_path_skips_it(tmp_path, release, edge, known):
    stage = stage_on(release)
    stage.log("kvm_entry")
    for _ in range(1000):
        stage.log(edge, exit_reason=WRMSR, isa=1)
        stage.now += MS
    stage.log("kvm_exit", exit_reason=INTERRUPT, isa=1)
    found = states(stage, tmp_path)
    assert (found["guest"] > 1000 * MS, found["unknown"] >= 999 * MS) == (known, not known)


@pytest.mark.parametrize("is_wfe", [0, 1])
def test_on_arm64_a_wfe_is_a_spin_and_a_wfi_a_halt(tmp_path, monkeypatch, is_wfe):
    fields = "int ret, unsigned int esr_ec, unsigned long vcpu_pc"
    monkeypatch.setitem(EVENTS, "kvm_exit", ("kvm", fields, '"TRAP: HSR_EC: 0x%04x (WFx)", REC->esr_ec'))
    stage = Stage()
    for _ in range(100):
        stage.log("kvm_entry")
        stage.now += US
        stage.log("kvm_exit", VCPU, ret=2, esr_ec=1)
        stage.now += US
        stage.log("kvm_wfx_arm64", is_wfe=is_wfe)
        stage.now += 99 * US
    assert states(stage, tmp_path)["idle"] == (0 if is_wfe else 10 * MS)
