# shellcheck shell=sh
start_guest vm1 3 2
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'

step sessions tsync-session-tests
instances vm1 >instances-after

# The examples, as installed with the package.
pin_vcpu vm1 1 2
spawn neighbour 4 busy
step c++ count_events '{"guests": ["vm1"], "duration": "1s"}'
step python who_stole vm1
instances vm1 >>instances-after
