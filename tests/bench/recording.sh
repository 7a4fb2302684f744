# shellcheck shell=sh
# The lab's half of recording.py. It follows peer.sh.
alike warm-up true
alike true true
record true-default -- true
peer peer-true '' true

in_guest vm1 'tsync-start-latency echo >/dev/null 2>&1 & sleep 1'
step start tsync-start-latency

for cpus in 1 16 256; do
  tsync-fake-agents /run "cpus-$cpus" >/dev/null &
  until [ -S "/run/cpus-$cpus" ]; do sleep 0.1; done
  step "cpus-$cpus" tsync-host record -v -o "cpus-$cpus" --no-default-events --guest "vm=unix:/run/cpus-$cpus" -- true
done

step ways tsync-ways-to-read

# Nanoseconds on a CPU.
vcpu_time() { cut -d ' ' -f 1 "/proc/${vcpu:?}/schedstat"; }

latency() {
  /usr/local/bin/chrt -f -p 50 "$vcpu"
  sleep 0.5
  for _ in 1 2 3 4 5; do
    before=$(vcpu_time)
    in_guest vm1 'cyclictest -q -m -p 80 -t 1 -i 1000 -D 2 -N 2>/dev/null' >>"$recorder.cyclictest"
    echo $(($(vcpu_time) - before)) >>"$recorder.vcpu"
  done
  /usr/local/bin/chrt -o -p 0 "$vcpu"
}
recorder=none && during latency env
recorder=ours && during latency alike ours
recorder=lean && during latency record lean --profile lean --
recorder=default && during latency record default --
recorder=peer && during latency peer peer ''

# The same system calls on both sides, whoever records them.
flood() {
  calls='dd if=/dev/zero of=/dev/null bs=1 count=150000 2>/dev/null'
  sh -c "$calls"
  in_guest vm1 "$calls"
}

# In hundredths of a second, with its children's.
agent_time() {
  sleep 1
  in_guest vm1 "awk '{ print \$14 + \$15 + \$16 + \$17 }' /proc/\$(pidof $1 | tr ' ' '\\n' | sort -n | head -n 1)/stat"
}

# measure NAME AGENT WORK RECORDER ARGUMENT...
measure() {
  run=$1 agent=$2 work=$3 recorder=$4
  shift 4
  agent_time "$agent" >"$run.agent"
  during "$work" "$recorder" "$run" "$@"
  agent_time "$agent" >>"$run.agent"
}

events='-e raw_syscalls:sys_enter -e raw_syscalls:sys_exit'
# shellcheck disable=SC2034 # for peer.sh
host_events=$events
for work in true flood; do
  measure "ours-$work" tsync-guest "$work" alike
  measure "peer-after-$work" trace-cmd "$work" peer ''
done
