# shellcheck shell=sh
# The lab's half of recording.py. It follows peer.sh.
in_guest vm1 'tsync-start-latency echo >/dev/null 2>&1 & sleep 3'
step start tsync-start-latency

# The same number of system calls on both sides, whoever records them.
flood() {
  calls='dd if=/dev/zero of=/dev/null bs=1 count=50000 2>/dev/null'
  taskset 1 sh -c "$calls" &
  in_guest vm1 "$calls"
  wait $!
}

# In hundredths of a second, with its children's.
agent_time() {
  sleep 3
  in_guest vm1 "awk '{ print \$14 + \$15 + \$16 + \$17 }' /proc/\$(pidof $1 | tr ' ' '\\n' | sort -n | head -n 1)/stat"
}

# measure NAME AGENT RECORDER...
measure() {
  name=$1 agent=$2
  shift 2
  agent_time "$agent" >"$name.agent"
  during flood step "$name" /usr/local/bin/time -f '%U %S' -o "$name.cpu" "$@"
  agent_time "$agent" >>"$name.agent"
}

what='-b 1024 -e raw_syscalls:sys_enter -e raw_syscalls:sys_exit'
for round in 1 2 3; do
  mkdir "peer-$round"
  # shellcheck disable=SC2086 # a list of flags
  {
    measure "ours-$round" tsync-guest tsync-host record -o "ours-$round" -C x86-tsc --no-default-events $what --guest vm1 $what --
    measure "peer-$round" trace-cmd trace-cmd record --notimeout -o "peer-$round/trace.dat" -C x86-tsc $what -A 3 --name vm1 -C x86-tsc $what
  }
done
