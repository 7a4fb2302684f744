# shellcheck shell=sh
# One short story for every machine and kernel. In counted time, each busy second takes half a minute.
QEMU_ARGS='-drive driver=null-co,size=16M,latency-ns=2000000,if=virtio' start_guest vm1 3 1
start_agent vm1
in_guest vm1 'spawn worker 1 bursts'
[ "${machine:?}" = arm64 ] || tsc_offset vm1 >tsc-offset
hide_kvm_debugfs
step doctor tsync-host doctor --guest vm1 --json
record default -d 1
record paused -- sh -c 'sleep 0.3; monitor vm1 stop; monitor vm1 cont'

# The host's wall clock runs a twentieth fast, is set an hour back, and runs a twentieth slow.
record ptp-kvm --sync ptp-kvm --tsync-interval 100 -- sh -c \
  "sleep 0.2; adjtimex -qt 10500; sleep 0.3; date -s @\$((\$(date +%s) - 3600)); sleep 0.2; adjtimex -qt 9500; sleep 0.3"
adjtimex -qt 10000

in_guest vm1 'killall worker; spawn postgres 1 busy'
in_background record stolen
spawn backup 1 busy
read -r _ before _ <"/proc/$(vcpu_thread vm1 0)/schedstat"
sleep 0.4
killall backup
read -r _ after _ <"/proc/$(vcpu_thread vm1 0)/schedstat"
echo $((after - before)) >run-delay
in_guest vm1 'killall postgres; dd if=/dev/vda of=/dev/null bs=4k count=20 iflag=direct 2>/dev/null'
interrupt
