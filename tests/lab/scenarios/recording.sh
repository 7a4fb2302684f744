# shellcheck shell=sh
tracing=/sys/kernel/tracing
tracing_state="cd $tracing; ls instances; cat tracing_on current_tracer set_event trace_clock trace_options buffer_size_kb"
both_states() {
  sh -c "$tracing_state"
  in_guest vm1 "$tracing_state"
}

start_guest vm1 3 2
step no-agent tsync-host record --guest vm1 -o no-agent -d 1
step doctor-no-agent tsync-host doctor --guest vm1
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
qemu-system-x86_64 -L /firmware -name deaf -enable-kvm -S -nodefaults -display none -daemonize -pidfile /run/deaf.pid

# Another tracer is at work throughout.
echo 1 >$tracing/events/sched/sched_process_fork/enable
mkdir $tracing/instances/other
both_states >state-before

step list tsync-host list --json
step doctor tsync-host doctor --guest vm1 --json
step no-vsock tsync-host record --guest deaf -o no-vsock
step wrong-name tsync-host record --guest vm2 -o wrong-name
step no-permission su user -c '/usr/local/bin/tsync-host record --guest vm1 -o /tmp/no-permission'
ls /tmp >tmp-after
kill "$(guest_pid deaf)"
mkdir taken && echo precious >taken/notes
record taken
step host-event tsync-host record -e nonesuch --guest vm1 -o host-event
record guest-event -e nonesuch
record bad-filter -e sched_switch -f 'nonesuch > 1'
record bad-function -p function -l nonesuch
record bad-clock -C nonesuch
record not-tsc -C local --tsc2nsec
record bad-command -- nonesuch

record defaults -- sh -c 'sleep 1; echo ran'
cp -r defaults forced && echo old >forced/trace-old.dat && echo precious >forced/notes
record forced --force -C x86-tsc --tsc2nsec -- true
step flags tsync-host record -o flags -d 2 -M 2 -b 2000 -p function -l kvm_vcpu_halt \
  --guest vm1 -e sys_enter -f 'id == 7' -P "$(in_guest vm1 'pidof worker')" -T --user-stacks
record graph --no-default-events -p function_graph -l do_sys_poll -d 1
in_guest vm1 'spawn flood 1 syscalls'
record lossy -e raw_syscalls -b 8 -d 2
in_guest vm1 'killall flood'
record everything -e all -- true

in_background record interrupted
interrupt

both_states >state-after
