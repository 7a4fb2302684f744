# shellcheck shell=sh
disk='-drive file=/dev/vdb,format=raw,if=virtio'
units='systemctl is-active tsync-guest.socket tsync-guest.service'
journal='journalctl -q -o cat -u tsync-guest.service'

QEMU_ARGS=$disk start_guest vm1 3 2 'lab.root rw systemd.unit=basic.target systemd.show_status=0'
in_guest vm1 'cat /proc/1/comm' >pid1
in_guest vm1 "$units" >at-boot
in_guest vm1 'while :; do sleep 0.1; done >/dev/null 2>&1 &'
record first --timeout 60 -T --user-stacks -d 1
in_guest vm1 "$units" >after-first
in_guest vm1 "grep CapEff /proc/\$(systemctl show -P MainPID tsync-guest)/status" >capabilities

in_background record killed --timeout 60
in_guest vm1 'systemctl kill -s KILL --kill-whom=main tsync-guest'
wait "${recorder:?}"
in_guest vm1 "until [ \$(systemctl show -P NRestarts tsync-guest) = 1 ] && systemctl -q is-active tsync-guest; do sleep 0.5; done"
instances vm1 >after-kill
record again --timeout 60 -d 1
su user -c '/usr/local/bin/tsync-host list' >/dev/null
in_guest vm1 "journalctl --sync; $journal -p warning..warning" >warnings

step verify in_guest vm1 'systemd-analyze verify --man=no tsync-guest.socket tsync-guest.service'
step security in_guest vm1 'systemd-analyze security --no-pager tsync-guest.service | tail -n 1'

in_guest vm1 "dpkg -r tsync-guest >/dev/null; $units" >removed
in_guest vm1 "dpkg -i /root/*.deb >/dev/null; $units" >installed

# The same units, once the VM has no vsock device.
in_guest vm1 'systemctl stop tsync-guest.socket; cd /sys/bus/virtio/drivers/vmw_vsock_virtio_transport; echo virtio* >unbind'
step no-device in_guest vm1 "systemctl start tsync-guest.socket tsync-guest.service; $units; systemctl -q --failed"
kill_guest vm1

QEMU_ARGS='-kernel /old/vmlinux -initrd /old/guest.cpio' start_guest vm1 3 2
in_guest vm1 'rm -r /lib /usr/lib /lib64; cp /usr/local/bin/tsync-guest-static /usr/local/bin/tsync-guest' >/dev/null
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
record old-kernel -T -d 2
record old-graph -p function_graph -d 1
