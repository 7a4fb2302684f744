"""`who_stole.py VM` records it for two seconds; `who_stole.py DIR` reads a recording."""

import os
import sys
import time

import tsync

if os.path.exists(sys.argv[1]):
    trace = tsync.open(sys.argv[1])
else:
    with tsync.record(sys.argv[1]) as session:
        time.sleep(2)
    trace = session.trace()

for vcpu in trace.analyze("steal")["vcpus"]:
    for thief in vcpu["stolen_by"][:1]:
        print(f"{vcpu['guest']} vCPU {vcpu['vcpu']} lost {thief['ns'] / 1e6:.1f} ms to {thief['comm']!r}")

print(sum(1 for _ in trace.events("sched_switch")), "task switches")
