# shellcheck shell=sh disable=SC2016 # the guest expands them
no_throttling='echo -1 >/proc/sys/kernel/sched_rt_runtime_us; echo 0 >/sys/kernel/debug/sched/fair_server/cpu'
start_guest vm1 3 2 "isolcpus=1 irqaffinity=0"
start_agent vm1
pin_vcpu vm1 0 1
pin_vcpu vm1 1 2
taskset -p 3 $$ >/dev/null

# In the guest, a real-time task never leaves CPU 1. RCU's threads there must still run.
above_it='for thread in $(ps | awk "/\\[(rcu|ktimers)/ {print \$1}"); do /usr/local/bin/chrt -f -p 95 $thread; done'
in_guest vm1 "taskset -p 1 \$PPID >/dev/null; $above_it; ${no_throttling}1/runtime"
in_guest vm1 'spawn control 2 busy; sleep 0.5; /usr/local/bin/chrt -f -p 80 $(pidof control)'
for round in 1 2; do record "starved-guest-$round" -d 1 -b 2000; done
instances vm1 >left-by-starved
in_guest vm1 'ls /proc/$(pidof tsync-guest)/task | wc -l' >agent-threads

# On the host, that vCPU's thread then never leaves CPU 2.
sh -c "$above_it; ${no_throttling}2/runtime"
/usr/local/bin/chrt -f -p 80 "$(vcpu_thread vm1 1)"
record spinning -d 1
step spinning-resized tsync-host record -o spinning-resized -b 2000 --guest vm1 -d 1
instances vm1 >left-by-spinning
/usr/local/bin/chrt -o -p 0 "$(vcpu_thread vm1 1)"
