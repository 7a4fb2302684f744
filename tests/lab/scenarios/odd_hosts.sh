# shellcheck shell=sh
tracing=/sys/kernel/tracing

# vCPUs 0 and 3 of four, and a VMM under another name.
cp /usr/local/bin/qemu-system-x86_64 /usr/local/bin/some-vmm
cpu=host-x86_64-cpu,socket-id=0,thread-id=0
vmm='taskset 6 some-vmm' QEMU_ARGS="-smp 1,maxcpus=4,cores=4 -device $cpu,core-id=3" start_guest vm1 3 1
start_agent vm1
step sparse-list tsync-host list --json
in_guest vm1 'spawn worker 2 bursts'
in_background record plugged
monitor vm1 "device_add $cpu,core-id=2"
# shellcheck disable=SC2016 # the guest expands it
in_guest vm1 'until [ $(nproc) = 3 ]; do for cpu in /sys/devices/system/cpu/cpu?/online; do echo 1 >$cpu; done 2>/dev/null; sleep 0.2; taskset -p f $$ >/dev/null; done'
sleep 3
in_guest vm1 'spawn newcomer c bursts; sleep 2'
interrupt
step plugged-list tsync-host list --json
for number in 0 3 2; do vcpu_thread vm1 $number; done >plugged-threads
kill_guest vm1

# Two runs of trace-cmd that know nothing of each other, beside another VM.
truncate -s 32M /tmp/between
QEMU_ARGS='-drive file=/tmp/between,format=raw,if=virtio' start_guest vm1 3 2
start_guest vm2 4 2
in_guest vm1 'spawn worker 2 bursts; spawn helper 1 bursts'
in_guest vm2 'spawn rival 2 bursts'
tsc_offset vm1 >tsc-offset
echo "$(vcpu_thread vm1 0) $(vcpu_thread vm1 1)" >apart-threads
for clock in x86-tsc local; do
  mkdir -p "apart-$clock/host" "apart-$clock/guest"
  in_guest vm1 "cd /tmp; trace-cmd start -C $clock -e sched:sched_switch -e irq_vectors" >/dev/null
  trace-cmd start -C $clock -b 8000 -e kvm:kvm_entry -e kvm:kvm_exit -e sched:sched_switch >/dev/null
  sleep 3
  in_guest vm1 'trace-cmd stop'
  trace-cmd stop
  trace-cmd extract -o "apart-$clock/host/trace.dat" >/dev/null
  in_guest vm1 'cd /tmp; trace-cmd extract >/dev/null; trace-cmd reset; tar -cf /dev/vda trace.dat; sync'
  tar -xf /tmp/between -C "apart-$clock/guest"
  trace-cmd reset
done
kill_guest vm2

# What doctor says. The kernel with no ftrace is a stand-in.
in_guest vm1 "umount $tracing /sys/kernel/debug/tracing /sys/kernel/debug; grep -v tracefs /proc/filesystems >/tmp/fewer; mount -o bind /tmp/fewer /proc/filesystems" >/dev/null
start_agent vm1
step no-ftrace tsync-host doctor --guest vm1
kill_guest vm1
start_guest vm1 3 1 lockdown=confidentiality
start_agent vm1
step locked-guest tsync-host doctor --guest vm1
kill_guest vm1
start_guest vm1 3 1 lockdown=integrity
start_agent vm1
echo integrity >/sys/kernel/security/lockdown
step integrity-doctor tsync-host doctor --guest vm1 --json
record integrity -d 1
echo confidentiality >/sys/kernel/security/lockdown
step locked-host tsync-host doctor
