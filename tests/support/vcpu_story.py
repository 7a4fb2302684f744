"""A host's trace of one vCPU that goes through random states, with the true time of each."""

import random
from collections import Counter

from tests.support.scenes import START, US
from tests.support.tracedat import Trace

VCPU, THIEF = 200, 300
EXITS = {
    1: {"interrupt": (1, "EXTERNAL_INTERRUPT"), "halt": (12, "HLT"), "io": (30, "IO_INSTRUCTION")},
    2: {"interrupt": (0x60, "interrupt"), "halt": (0x78, "hlt"), "io": (0x7B, "io")},
}


class Story:
    def __init__(self, seed, isa=1, steps=300, thief="backup", host=None):
        self.rng, self.isa, self.now = random.Random(seed), isa, START
        self.host, self.truth, self.exits = host or Trace(), Counter(), Counter()
        self.host.names = {VCPU: "CPU 0/KVM", THIEF: thief}
        self.switch(0, 0, VCPU)
        plots = [self.preempted, self.halts, self.blocks, self.interrupted, self.visits_vmm]
        for step in range(steps):
            self.log("kvm_entry")
            self.spend("guest")
            (plots[step] if step < len(plots) else self.rng.choice(plots))()
            self.spend("hypervisor")
        self.log("kvm_entry")

    def log(self, event, pid=VCPU, /, **values):
        self.host.add(1, self.now, pid, event, **values)

    def spend(self, state):
        length = self.rng.randint(US, 900 * US)
        self.truth[state] += length
        self.now += length

    def switch(self, previous, state, following):
        name = self.host.names.get(following, "swapper/1")
        self.log(
            "sched_switch", previous, prev_pid=previous, prev_state=state, next_pid=following, next_comm=name
        )

    def leave(self, why, then="hypervisor"):
        code, name = EXITS[self.isa][why]
        self.exits[name] += 1
        self.log("kvm_exit", exit_reason=code, isa=self.isa)
        self.spend(then)

    def sleep(self, state, called):
        self.switch(VCPU, state, THIEF)
        self.spend(called)
        self.log("sched_wakeup", THIEF, pid=VCPU, target_cpu=1)
        self.spend("waiting")
        self.switch(THIEF, 1, VCPU)

    def preempted(self):
        self.leave("interrupt")
        self.switch(VCPU, self.rng.choice([0, 256, 1024]), THIEF)  # how kernels have marked it
        self.spend("preempted")
        self.switch(THIEF, 0, VCPU)

    def halts(self):
        self.leave("halt", then="idle")
        self.sleep(1, "idle")

    def blocks(self):
        self.leave("io")
        self.sleep(self.rng.choice([1, 2]), "blocked")

    def interrupted(self):
        self.leave("interrupt")
        self.log("irq_handler_entry")
        self.spend("host_irq")
        self.log("irq_handler_exit")

    def visits_vmm(self):
        self.leave("io")
        self.log("kvm_userspace_exit", reason=2)
        self.spend("vmm")
        self.log("kvm_fpu", load=1)

    def lose_some(self):
        records = self.host.buffers[""][1]
        for _ in range(5):
            first = self.rng.randrange(20, len(records) - 40)
            gone = records[first : first + self.rng.randint(1, 15)]
            if all(isinstance(payload, bytes) for _, payload in records[first - 1 : first + 17]):
                records[first : first + len(gone)] = [(records[first + len(gone)][0], len(gone))]
