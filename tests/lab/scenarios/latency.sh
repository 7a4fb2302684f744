# shellcheck shell=sh
tracing=/sys/kernel/tracing
top_buffer="cd $tracing; ls instances; cat tracing_on current_tracer set_event trace_clock trace_options"
QEMU_ARGS='-drive file=/dev/vdb,format=raw,if=virtio,id=disk,cache=none' start_guest vm1 3 2
start_agent vm1
pin_vcpu vm1 0 1
pin_vcpu vm1 1 2

# A real-time task holds vCPU 1's CPU for 300 ms.
in_background record rt --profile rt
in_guest vm1 'cyclictest -q -m -p 80 -t 1 -a 1 -i 5000 -D 5 2>/dev/null' >cyclictest &
sleep 3
hog 2 0.3
wait $!
interrupt

# reads NAME DD_COUNT: records reads, one at a time, between two readings of the guest's counters.
reads() {
  in_background record "$1" --profile io
  in_guest vm1 "grep vda /proc/diskstats; dd if=/dev/vda of=/dev/null bs=4k count=$2 iflag=direct 2>/dev/null; grep vda /proc/diskstats" >"$1.diskstats"
  interrupt
}
monitor vm1 'block_set_io_throttle disk 0 0 0 10 0 0'
reads throttled 40
in_background record overlapping --profile io
# shellcheck disable=SC2016 # the guest expands it
in_guest vm1 'for at in 100 200 300; do dd if=/dev/vda of=/dev/null bs=4k count=5 skip=$at iflag=direct 2>/dev/null & done; wait'
interrupt
monitor vm1 'block_set_io_throttle disk 0 0 0 0 0 0'
reads unthrottled 40

in_guest vm1 "$top_buffer" >top-before
in_background record markers --markers
in_guest vm1 "echo checkpoint-7 >$tracing/trace_marker"
interrupt
in_guest vm1 "$top_buffer" >top-after

in_guest vm1 "echo 1 >$tracing/events/sched/sched_process_fork/enable"
in_guest vm1 "ls $tracing/options" >options
record top-in-use --markers -d 1
in_guest vm1 "cat $tracing/set_event" >other-tracer
