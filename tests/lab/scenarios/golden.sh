# shellcheck shell=sh
# Makes a small recording for tests/golden, with few symbols.
few_symbols='grep " [tT] \(native_\|pv_\|do_sys\|_etext\)" /proc/kallsyms >/tmp/few && mount -o bind /tmp/few /proc/kallsyms'
start_guest vm1 3 2
sh -c "$few_symbols"
in_guest vm1 "$few_symbols"
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
pin_vcpu vm1 0 1
pin_vcpu vm1 1 2
spawn neighbour 4 busy
record golden --sync exit -d 0.6
