# shellcheck shell=sh
disk='-drive file=/dev/vdb,format=raw,if=virtio'
units='systemctl is-active tsync-guest.socket tsync-guest.service'
journal='journalctl -q -o cat -u tsync-guest.service'

QEMU_ARGS=$disk start_guest vm1 3 2 \
  "lab.root rw systemd.unit=basic.target systemd.show_status=0 systemd.set_credential=tsync.host-key:$(tsync-host key)"
in_guest vm1 'cat /proc/1/comm' >pid1
in_guest vm1 "$units" >at-boot
in_guest vm1 'while :; do sleep 0.1; done >/dev/null 2>&1 &'
record first --timeout 60 -T --user-stacks -d 1
in_guest vm1 "$units" >after-first
record ptp-kvm --timeout 60 --sync ptp-kvm -d 1
in_guest vm1 "grep CapEff /proc/\$(systemctl show -P MainPID tsync-guest)/status" >capabilities

# The same unit with another program, which tries each way out.
for try in 'touch /sys/kernel/tracing/trace_marker' 'touch /etc/x' 'touch /proc/1/root/etc/x' 'ls /proc/1/root/' \
  'cat /proc/1/environ' 'kill -0 1' 'systemctl is-active basic.target' 'ls /run/systemd/private' \
  'echo 1 >/proc/sys/kernel/sysrq' 'echo x >/dev/kmsg' 'head -c 1 /dev/vda'; do
  in_guest vm1 "echo '($try) >/dev/null 2>&1 && echo \"$try\"' >>/usr/local/escape"
done
in_guest vm1 "sed '/^ExecStopPost/d; /^Restart/d; s,^Type=.*,Type=oneshot,; s,^ExecStart=.*,ExecStart=-/bin/sh /usr/local/escape\\nStandardOutput=file:/escaped,' /lib/systemd/system/tsync-guest.service >/etc/systemd/system/escape.service"
in_guest vm1 'systemctl daemon-reload; systemctl start escape; cat /escaped' >escaped

in_guest vm1 'install -D -m 644 -t /etc/systemd/system/tsync-guest.service.d /usr/share/tsync-guest/user-stacks.conf'
in_guest vm1 'systemctl daemon-reload; systemctl restart tsync-guest'
record drop-in --timeout 60 --user-stacks -d 1
in_guest vm1 'rm -r /etc/systemd/system/tsync-guest.service.d; systemctl daemon-reload'

in_background record killed --timeout 60
in_guest vm1 'systemctl kill -s KILL --kill-whom=main tsync-guest'
until [ -s killed.err ]; do sleep 0.1; done
interrupt
in_guest vm1 "until [ \$(systemctl show -P NRestarts tsync-guest) = 1 ] && systemctl -q is-active tsync-guest; do sleep 0.5; done"
instances vm1 >after-kill
record again --timeout 60 -d 1
TSYNC_HOST_KEY_FILE=/tmp/stranger.key tsync-host list >/dev/null
in_guest vm1 "journalctl --sync; $journal -p warning..warning" >warnings

step verify in_guest vm1 'systemd-analyze verify --man=no tsync-guest.socket tsync-guest.service'
step security in_guest vm1 'systemd-analyze security --no-pager tsync-guest.service | tail -n 1'

# As a first-time user, with no credential.
in_guest vm1 'systemctl stop tsync-guest; mount -t tmpfs none /run/credentials/@system'
record keyless --timeout 60 -d 1
in_guest vm1 "$(sed 's/.*run: sudo //' keyless.err)"
record keyed --timeout 60 -d 1

in_guest vm1 "dpkg -r tsync-guest >/dev/null; $units" >removed
in_guest vm1 "dpkg -i /root/*.deb >/dev/null; $units" >installed

# The same units, once the VM has no vsock device.
in_guest vm1 'systemctl stop tsync-guest.socket; cd /sys/bus/virtio/drivers/vmw_vsock_virtio_transport; echo virtio* >unbind'
step no-device in_guest vm1 "systemctl start tsync-guest.socket tsync-guest.service; $units; systemctl -q --failed"
kill_guest vm1

KERNEL=old start_guest vm1 3 2
in_guest vm1 'rm -r /lib /usr/lib /lib64; cp /usr/local/bin/tsync-guest-static /usr/local/bin/tsync-guest' >/dev/null
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
record old-kernel -T -d 2
record old-graph -p function_graph -d 1
