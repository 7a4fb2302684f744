"""A host with one vCPU on its CPU 1, on which a test acts out one particular story."""

import random

from tests.support.scenes import MS, OFFSET, START, US
from tests.support.tracedat import Trace

VCPU, MAIN, OTHER = 200, 199, 300
INTERRUPT, HLT, IO, EPT_VIOLATION = 1, 12, 30, 48
RUNNABLE, ASLEEP, BLOCKED = 0, 1, 2


class Stage:
    def __init__(self, scheduler=True, exits=True, cpus=2):
        self.host, self.now, self.rng = Trace(cpus=cpus), START, random.Random(1)
        self.host.names = {VCPU: "CPU 0/KVM", MAIN: "qemu", OTHER: "backup"}
        self.exits, self.guests = exits, {}
        if scheduler:  # every kind of event once, since only that tells that it was recorded
            self.switch(0, RUNNABLE, VCPU)
            self.enter_vmm()
            self.sleep(ASLEEP, US, MAIN)
        self.carry_on()

    def log(self, event, pid=VCPU, cpu=1, /, **values):
        self.host.add(cpu, self.now, pid, event, **values)

    def switch(self, previous, state, following, cpu=1, priority=120):
        before, after = (self.host.names.get(pid, "swapper") for pid in (previous, following))
        sides = {"prev_pid": previous, "prev_comm": before, "next_pid": following, "next_comm": after}
        self.log("sched_switch", previous, cpu, prev_state=state, prev_prio=priority, next_prio=120, **sides)

    def wake(self, waker, woken, cpu=0, target=1, flags=0):
        for event in ("sched_waking", "sched_wakeup"):
            self.log(event, waker, cpu, flags=flags, pid=woken, target_cpu=target)

    def run(self, length, reason=INTERRUPT, handling=2 * US):
        if self.exits:
            self.log("kvm_entry")
        self.now += length
        if self.exits:
            self.log("kvm_exit", exit_reason=reason, isa=1)
        self.now += handling

    def carry_on(self):
        for _ in range(200):
            self.run(self.rng.randint(100 * US, 900 * US))

    def enter_vmm(self):
        self.run(US, IO, US)
        self.log("kvm_userspace_exit", reason=2)

    def give_way(self, to, length, priority=120):
        self.switch(VCPU, RUNNABLE, to, priority=priority)
        self.now += length
        self.switch(to, ASLEEP, VCPU)

    def sleep(self, state, length, waker):
        self.switch(VCPU, state, 0)
        self.now += length
        self.wake(waker, VCPU)
        self.now += 5 * US
        self.switch(0, RUNNABLE, VCPU)

    def guest(self, name="vm1", thread=VCPU, tasks=None):
        guest = self.guests[name] = Trace(cpus=1)
        guest.names = tasks or {50: "shop"}
        self.host.adopt(guest, name, [thread], OFFSET, trace_id=1 + len(self.guests))
        return guest

    def in_guest(self, event, pid=0, name="vm1", /, **values):
        self.guests[name].add(0, self.now - OFFSET, pid, event, **values)

    def guest_switch(self, previous, state, following, name="vm1"):
        before, after = (self.guests[name].names.get(pid, "swapper") for pid in (previous, following))
        sides = {"prev_pid": previous, "prev_comm": before, "next_pid": following, "next_comm": after}
        self.in_guest("sched_switch", previous, name, prev_state=state, **sides)

    def write(self, folder):
        self.carry_on()
        self.host.write(folder / "trace.dat")
        for name, guest in self.guests.items():
            guest.write(folder / f"trace-{name}.dat")
        return folder


def two_tenants(folder, guests_last=False):
    """globex, which runs payroll, takes 300 ms from vm1, which runs shop; then backup takes 100 ms."""
    stage, rival = Stage(), 400
    stage.host.names[rival] = "CPU 0/KVM"
    stage.host.option(5, b"Linux secret-host 6.12.0 x86_64\0")
    stage.guest()
    stage.guest("globex", rival, {50: "payroll"})
    stage.guest_switch(0, RUNNABLE, 50)
    stage.run(MS)
    stage.switch(VCPU, RUNNABLE, rival)
    stage.log("kvm_entry", rival)
    stage.guest_switch(0, RUNNABLE, 50, "globex")
    stage.now += 300 * MS
    stage.log("kvm_exit", rival, exit_reason=INTERRUPT, isa=1, guest_rip=0xC0003123)
    stage.log("kernel_stack", rival, size=1, caller=[0xC0002004])
    stage.switch(rival, RUNNABLE, VCPU)
    stage.run(MS)
    stage.give_way(OTHER, 100 * MS)
    if guests_last:
        stage.switch(VCPU, RUNNABLE, rival)
        stage.log("kvm_entry", rival)
        stage.guest_switch(50, ASLEEP, 0, "globex")
        stage.log("kvm_exit", rival, exit_reason=INTERRUPT, isa=1)
        stage.switch(rival, ASLEEP, VCPU)
    stage.in_guest("kernel_stack", 50, size=1, caller=[0xC0002004])
    return stage.write(folder)
