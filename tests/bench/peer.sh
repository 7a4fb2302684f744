# shellcheck shell=sh
# What the lab's benchmarks start with: a guest with both agents. It has the host's one CPU whenever it wants
# it, and nothing polls, since every task would delay it.
# Its memory is there from the start, as a real-time guest's is: a first touch of a huge page takes 2 ms.
QEMU_ARGS=-mem-prealloc start_guest vm1 3 1
start_agent vm1
in_guest vm1 'trace-cmd agent --notimeout >/dev/null 2>&1 &'
# shellcheck disable=SC2034 # for the script that follows
vcpu=$(vcpu_thread vm1 0)

mkfifo /run/began /run/done
printf '#!/bin/sh\necho >/run/began\nread -r _ </run/done\n' >/tmp/hold
chmod +x /tmp/hold

# during WORK RECORDER...: runs the function WORK while that recorder traces.
during() {
  work=$1
  shift
  "$@" /tmp/hold &
  holder=$!
  read -r _ </run/began
  "$work"
  echo >/run/done
  wait $holder
}

events='-e sched:sched_switch -e sched:sched_wak* -e irq -e irq_vectors'
host_events="$events -e kvm:kvm_entry -e kvm:kvm_exit"

# peer NAME CLOCK COMMAND... and alike NAME COMMAND...: trace-cmd and tsync, on the same events.
peer() {
  name=$1 clock=$2
  shift 2
  mkdir "$name"
  # shellcheck disable=SC2086 # lists of flags
  step "$name" /usr/local/bin/time -f '%U %S' -o "$name.cpu" trace-cmd record --notimeout -o "$name/trace.dat" \
    ${clock:+-C $clock} $host_events -A 3 --name vm1 ${clock:+-C $clock} $events "$@"
}
alike() {
  name=$1
  shift
  # shellcheck disable=SC2086 # lists of flags
  step "$name" /usr/local/bin/time -f '%U %S' -o "$name.cpu" tsync-host record -o "$name" --no-default-events \
    $host_events --guest vm1 $events -- "$@"
}
