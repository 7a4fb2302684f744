# shellcheck shell=sh
# The lab's half of sync.py. It follows peer.sh.
tsc_offset vm1 >tsc-offset
echo "${vcpu:?}" >threads

in_guest vm1 'spawn worker 1 bursts'
hide_kvm_debugfs
for method in auto ptp-kvm exit ptp; do record $method --sync $method -d 3; done
peer peer-probed x86-tsc sleep 3
record_with_pause paused -C mono_raw
peer peer-paused mono_raw pause_guest vm1
