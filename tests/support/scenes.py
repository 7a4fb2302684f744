"""Hosts and guests whose truth is known, as trace.dat files."""

import random

from tests.support.tracedat import Trace

US, MS, SECOND = 10**3, 10**6, 10**9
START = 100 * SECOND
OFFSET = 77 * SECOND + 123  # host minus guest


def run_vcpu(host, rng, thread, vcpu, length, host_cpu, away=(0, 0), period=None):
    """Enters and exits at random, or like clockwork. Returns host times at which the guest may log."""
    host.names[thread] = "vmm"
    instants, now = [], START
    while now < START + length:
        run, rest = (
            (period // 2,) * 2 if period else (rng.randint(20 * US, 900 * US), rng.randint(5 * US, 2 * MS))
        )
        if now + run >= away[0] and now < away[1]:
            now = away[1]
        host.add(host_cpu, now, thread, "kvm_entry", vcpu_id=vcpu)
        instants += sorted(rng.randint(now + US, now + run - US) for _ in range(3))
        host.add(host_cpu, now + run, thread, "kvm_exit", exit_reason=12, isa=1)
        now += run + rest
    return instants


def write_pair(
    folder, seed=1, error=0, listed=True, other_vm=False, length=SECOND, pause=0, period=None, skew=0, edit=None
):
    """A host and a two-CPU guest. `error` is that of the stored map; None stores none."""
    rng = random.Random(seed)
    host, guest = Trace(cpus=4), Trace()
    away = (START + length // 3, START + length // 3 + pause) if pause else (0, 0)
    for cpu in range(2):
        for instant in run_vcpu(host, rng, 200 + cpu, 2 * cpu, length + pause, cpu, away, period):
            stood_still = pause if instant >= away[1] else 0
            guest.add(cpu, instant - OFFSET - stood_still - cpu * skew, 1, "softirq_entry", vec=cpu)
        if other_vm:
            run_vcpu(host, rng, 100 + cpu, cpu, length, 2 + cpu)
    host.adopt(
        guest, "vm1" if listed else "", [200, 201] if listed else [], None if error is None else OFFSET + error
    )
    if edit:
        edit(host, guest)
    host.write(folder / "trace.dat")
    guest.write(folder / "trace-vm1.dat")
    return folder
