# shellcheck shell=sh
start_guest vm1 3 2
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
pin_vcpu vm1 0 1
pin_vcpu vm1 1 2
spawn neighbour 4 busy
echo '$ tsync-host record --guest vm1 -o rec -d 3s'
tsync-host record --guest vm1 -o rec -d 3s
