# shellcheck shell=sh
# Three VMs: with an agent, with none, and with no vsock device.
leave_out_hpets
start_guest vm1 3 1
start_agent vm1
start_guest plain 4 1
VSOCK='' start_guest deaf 5 1
pin_vcpu vm1 0 1
pin_vcpu plain 0 2
pin_vcpu deaf 0 2

step doctor tsync-host doctor --json
step all tsync-host record --all -o all -d 0.5
for vm in plain deaf; do step "named-$vm" tsync-host record --guest $vm -o named -d 0.5; done
in_guest vm1 'cat /tmp/agent.log' >agent-before
step no-agent tsync-host record --all --no-agent -o no-agent -d 0.5
in_guest vm1 'cat /tmp/agent.log' >agent-after
monitor vm1 stop
step paused tsync-host record --all --timeout 2 -o paused -d 0.5
monitor vm1 cont
kill_guest deaf

# top and a recording both take in the whole of the neighbour's life. The recording is the longer, so nothing else may
# take that vCPU's CPU.
# shellcheck disable=SC2016 # the pid of this subshell
taskset -p 3 "$(sh -c 'echo $PPID')" >/dev/null
in_guest plain 'spawn worker 1 busy'
in_background step before tsync-host record --guest plain --no-agent -o before
step top tsync-host top --json --iterations 12 &
top=$!
until [ -s top.out ]; do sleep 0.2; done
sleep 2
spawn backup 4 busy
sleep 4
taskset -p 1 "$(pidof backup)" >/dev/null
wait $top
interrupt
pin_vcpu plain 0 1
taskset -p 4 "$(pidof backup)" >/dev/null
step after tsync-host record --guest plain --no-agent -o after -d 2
pin_vcpu plain 0 2
step table tsync-host top --iterations 7
killall backup
{ instances && cat /sys/kernel/tracing/kprobe_events && find /tmp -name 'tsync-top-*'; } >left
