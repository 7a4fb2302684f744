# shellcheck shell=sh
start_guest vm1 3 2
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
tsc_offset vm1 >tsc-offset

for clock in tsc2nsec mono_raw local; do
  for method in ptp kvm; do record "$method-$clock" -C $clock --sync $method -d 2; done
done
record probe-one -C mono_raw --probe-cpus 0 -d 1

hide_kvm_debugfs
record exit --sync exit -d 3
record kvm-hidden --sync kvm -d 1
show_kvm_debugfs

for clock in mono_raw local; do record_with_pause "paused-$clock" -C $clock; done
