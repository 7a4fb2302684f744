# shellcheck shell=sh
start_guest vm1 3 1
start_agent vm1
pin_vcpu vm1 0 2
in_guest vm1 'spawn postgres 1 busy'

# Markers enclose the two readings of the kernel's own run delay.
spawn backup 4 busy
schedstat=/proc/$(vcpu_thread vm1 0)/schedstat
step hog tsync-host record -o hog --markers --guest vm1 -- sh -c "
  mark() { read -r _ delay _ <$schedstat; echo \"run_delay=\$delay\" >/sys/kernel/tracing/trace_marker; }
  mark; sleep 5; mark"
killall backup

mkdir /cgroup && mount -t cgroup2 none /cgroup
echo +cpu >/cgroup/cgroup.subtree_control
mkdir /cgroup/vm1 && guest_pid vm1 >/cgroup/vm1/cgroup.procs
echo '50000 100000' >/cgroup/vm1/cpu.max
record quota -d 3
echo max >/cgroup/vm1/cpu.max

record_with_pause pause

start_guest vm2 4 1
start_agent vm2
pin_vcpu vm2 0 2
in_guest vm2 'spawn nginx 1 busy'
record rivals --guest vm2 -d 3
record unrecorded-rival -d 2
