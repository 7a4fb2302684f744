# shellcheck shell=sh
mkdir /debian && mount -t ext4 /dev/vdb /debian
ln -s /proc/self/fd/0 /dev/stdin
mkdir /dev/pts /dev/shm && mount -t devpts devpts /dev/pts
for shared in proc sys dev run kernels; do mount -o rbind /$shared /debian/$shared; done

# A domain of libvirt's, which gets its vsock device by following doctor's advice.
printf '#!/bin/sh\nexec chroot /debian /usr/bin/virsh -q "$@"\n' >/usr/local/bin/virsh && chmod +x /usr/local/bin/virsh
mkdir -p /debian/var/log/libvirt
echo libvirt-qemu:x:64055:64055::/:/bin/false >>/debian/etc/passwd
echo libvirt-qemu:x:64055: >>/debian/etc/group
PATH=/usr/sbin:/usr/bin:$PATH chroot /debian libvirtd &
while kill -0 $! && [ ! -S /run/libvirt/libvirt-sock ]; do sleep 0.5; done
mkfifo /run/web.in /run/web.out
cat >/run/web.xml <<'END'
<domain type='kvm'>
  <name>web</name><memory unit='MiB'>512</memory><vcpu cpuset='1-2'>2</vcpu><cpu mode='host-passthrough'/>
  <os>
    <type machine='pc'>hvm</type><kernel>/kernels/same/vmlinux</kernel><initrd>/kernels/same/guest.cpio</initrd>
    <cmdline>console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests</cmdline>
  </os>
  <features><acpi/></features>
  <devices>
    <serial type='null'/><serial type='pipe'><source path='/run/web'/></serial>
    <controller type='usb' model='none'/><memballoon model='none'/>
  </devices>
</domain>
END
taskset 6 virsh define /run/web.xml && virsh start web || exit
touch /run/web.pid
await_guest web
step no-device tsync-host doctor --guest web
sh -c "$(sed -n 's/.*; run: \(echo .*\)/\1/p' no-device.out)" || exit
in_guest web 'until [ -e /sys/bus/virtio/drivers/vmw_vsock_virtio_transport/virtio? ]; do sleep 0.2; done'
start_agent web
in_guest web 'spawn worker 2 bursts'
step libvirt-list tsync-host list --json
virsh qemu-monitor-command web --hmp 'info cpus' >libvirt-cpus
step libvirt-doctor tsync-host doctor --guest web --json
step libvirt tsync-host record -o libvirt --guest web -d 2
virsh destroy web

sid=/debian/sid/usr
$sid/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2 --library-path $sid/lib/x86_64-linux-gnu \
  $sid/bin/vhost-device-vsock --guest-cid 7 --socket /run/vhost.sock --uds-path /run/vm1.vsock &
until [ -S /run/vhost.sock ]; do sleep 0.1; done
VSOCK='-chardev socket,id=vsock,path=/run/vhost.sock -device vhost-user-vsock-pci,chardev=vsock' \
  QEMU_ARGS='-object memory-backend-memfd,id=memory,size=512M,share=on -machine memory-backend=memory' start_guest vm1 7 2
step unix-by-name tsync-host doctor --guest vm1
step unix-no-agent tsync-host doctor --guest vm1=unix:/run/vm1.vsock
start_agent vm1
in_guest vm1 'spawn worker 2 bursts'
guest_pid vm1 >unix-vmm
step unix-doctor tsync-host doctor --guest vm1=unix:/run/vm1.vsock --json
step unix tsync-host record -o unix --guest other-name=unix:/run/vm1.vsock -d 2
