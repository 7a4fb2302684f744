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
step python-all python -c 'import tsync
for no_agent in (False, True):
    with tsync.record(all=True, no_agent=no_agent) as session:
        pass
    print(*(each.name for each in session.trace().machines), *session.trace().why()["guests"])'
instances vm1 >>instances-after
