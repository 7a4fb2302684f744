# shellcheck shell=sh
# The lab's half of sync.py. It follows peer.sh.
tsc_offset vm1 >tsc-offset
echo "$(vcpu_thread vm1 0) $(vcpu_thread vm1 1)" >threads

# peer NAME CLOCK COMMAND...: trace-cmd, with about the events that we record by default.
peer() {
  name=$1 clock=$2
  shift 2
  events='-e sched:sched_switch -e sched:sched_wak* -e irq -e irq_vectors'
  mkdir "$name"
  # shellcheck disable=SC2086 # a list of flags
  step "$name" trace-cmd record --notimeout -o "$name/trace.dat" ${clock:+-C $clock} $events -e kvm:kvm_entry -e kvm:kvm_exit \
    -A 3 --name vm1 ${clock:+-C $clock} $events "$@"
}

for round in 1 2 3; do
  record "true-$round" -- true
  peer "peer-true-$round" '' true
done

latency() { in_guest vm1 'cyclictest -q -m -p 80 -t 1 -a 1 -i 2000 -D 5 2>/dev/null' >>"cyclictest-$recorder"; }
for round in 1 2 3; do
  recorder=none && during latency env
  recorder=ours && during latency record "ours-$round" --
  recorder=peer && during latency peer "peer-$round" ''
done

in_guest vm1 'spawn worker 2 bursts'
hide_kvm_debugfs
record exit --sync exit -d 5
record ptp --sync ptp -d 5
peer peer-probed x86-tsc sleep 5
for clock in mono_raw local; do
  record_with_pause "paused-$clock" -C $clock
  peer "peer-paused-$clock" $clock pause_guest vm1
done
