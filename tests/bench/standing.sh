# shellcheck shell=sh
# What watch and top add to all the CPU time of a host whose guest does a fixed amount of work.

echo 0 >/sys/module/kvm/parameters/halt_poll_ns # so that every halt sleeps
QEMU_ARGS=-mem-prealloc start_guest vm1 3 1
start_agent vm1

# The time, the idle time, and the guest's exits and sleeps.
counts() {
  awk '/^now at/ { now = $3 } /idle_sleeptime/ { printf "%s %s ", now, $3; exit }' /proc/timer_list
  cat /sys/kernel/debug/kvm/*/exits /sys/kernel/debug/kvm/*/halt_wakeup | xargs
}

# measure NAME HALTS SUMS
measure() {
  before=$(counts)
  in_guest vm1 "SUMS=$3 tsync-zoo work $2" >/dev/null
  echo "$1 $2 $3 $before $(counts)" >>figures
}

# beside NAME COMMAND...
beside() {
  name=$1
  shift
  "$@" >"$name.out" 2>"$name.err" &
  watcher=$!
  sleep 3
  measure "$name" 1000 "$busy"
  measure "$name" 1000 0
  measure "$name-dropping" 20000 0
  measure "$name" 20000 0
  ls /sys/kernel/tracing/instances >"$name.instances"
  kill $watcher
  wait $watcher
}

busy=200000000
in_guest vm1 'timeout 0.5 tsync-zoo work 1000' >/dev/null 2>&1
beside none sleep 1000
beside watch tsync-host watch -v -o incidents
beside top tsync-host top --json -v
measure none 1000 "$busy" # again, as a guest that has just booted has other work
