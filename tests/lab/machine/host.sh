# shellcheck shell=sh
# What a lab script can call.

read -r machine </machine
vmm=qemu-system-x86_64 console=ttyS0 results=/dev/vda
case $machine in
  # Guests stay off CPU 0: the emulator's other CPUs write to its mode flags without a lock.
  amd | mended) vmm="taskset 6 $vmm" ;;
  arm64) vmm='qemu-system-aarch64 -M virt,gic-version=3' console=ttyAMA0 ;;
  intel) results=/dev/sda ;;
esac

# Emulated, the HPET that an idle guest leaves running costs its QEMU a third of a CPU: a neighbour that nobody planted.
leave_out_hpets() { vmm="$vmm -machine hpet=off"; }

# start_guest NAME CID VCPUS [KERNEL_ARGS]: boots a KVM guest and returns once it is up.
# QEMU_ARGS adds to QEMU's flags, or overrides them. VSOCK replaces those of the vsock device.
start_guest() {
  launch_guest "$@"
  await_guest "$1"
}

launch_guest() {
  rm -f "/run/$1.in" "/run/$1.out"
  mkfifo "/run/$1.in" "/run/$1.out"
  echo $((10000 + $2)) >"/run/$1.monitor"
  lines='-serial chardev:lines'
  [ "$machine" != arm64 ] || lines='-device virtio-serial-pci -device virtconsole,chardev=lines'
  {
    # shellcheck disable=SC2086 # lists of flags
    $vmm -L /firmware -name "guest=$1,debug-threads=on" -enable-kvm -cpu host \
      -smp "$3" -m 512 -nodefaults -display none -no-reboot -pidfile "/run/$1.pid" \
      -chardev "file,id=console,path=/out/$1.console,append=on" -serial chardev:console \
      -chardev "pipe,id=lines,path=/run/$1" $lines -monitor "tcp:127.0.0.1:$((10000 + $2)),server=on,wait=off" \
      ${VSOCK--device vhost-vsock-pci,guest-cid=$2} \
      -kernel "/kernels/${KERNEL:-same}/vmlinux" -initrd "/kernels/${KERNEL:-same}/guest.cpio" \
      -append "console=$console quiet panic=-1 mitigations=off cryptomgr.notests ${4:-}" ${QEMU_ARGS:-}
    rm -f "/run/$1.pid"
    echo "guest $1 is gone @done 125" 1<>"/run/$1.out"
  } &
}

# in_guest NAME 'COMMAND': runs one line in the guest, with its output and status.
in_guest() {
  [ -e "/run/$1.pid" ] || { echo "guest $1 is gone" && return 125; }
  echo "$2" 1<>"/run/$1.in"
  await_guest "$1"
}

# on_host COMMAND...: runs it in systemd's root, under `vmlab -s`.
on_host() { chroot /proc/1/root /usr/bin/env PATH=/usr/bin:/usr/sbin "$@"; }

guest_pid() { cat "/run/$1.pid"; }

kill_guest() {
  kill -9 "$(guest_pid "$1")"
  while [ -e "/run/$1.pid" ]; do sleep 0.1; done
}

# instances [GUEST...]: the tracing instances of the host and of those guests.
instances() {
  ls /sys/kernel/tracing/instances
  for guest in "$@"; do in_guest "$guest" 'ls /sys/kernel/tracing/instances'; done
}

# start_agent NAME [ARGUMENTS]: starts tsync-guest there, by default with the host's key, and returns once it listens.
start_agent() {
  in_guest "$1" ": >/tmp/agent.log; tsync-guest ${2---host-key $(tsync-host key)} >>/tmp/agent.log 2>&1 & until grep -q 'waiting\|error' /tmp/agent.log; do sleep 0.1; done"
}

# vcpu_thread NAME NUMBER
vcpu_thread() { grep -lx "CPU $2/KVM" "/proc/$(guest_pid "$1")"/task/*/comm | cut -d/ -f5 | head -n 1; }

# pin_vcpu NAME NUMBER HOST_CPU
pin_vcpu() { taskset -p $((1 << $3)) "$(vcpu_thread "$1" "$2")" >/dev/null; }

# KVM's own TSC offset: the truth that probes are judged by.
tsc_offset() { cat "/sys/kernel/debug/kvm/$(guest_pid "$1")"-*/vcpu0/tsc-offset; }
hide_kvm_debugfs() { mount -t tmpfs none /sys/kernel/debug/kvm; }
show_kvm_debugfs() { umount /sys/kernel/debug/kvm; }

# step NAME COMMAND...: runs it, and keeps NAME.out, NAME.err, NAME.status and NAME.seconds for the test to judge.
step() {
  step_name=$1
  shift
  read -r step_began _ </proc/uptime
  "$@" >"/out/$step_name.out" 2>"/out/$step_name.err"
  echo $? >"/out/$step_name.status"
  awk -v began="$step_began" '{ print $1 - began }' /proc/uptime >"/out/$step_name.seconds"
}

# record NAME FLAG...: a step that records vm1 into the folder NAME.
record() {
  record_name=$1
  shift
  step "$record_name" tsync-host record -o "$record_name" --guest vm1 "$@"
}

# record_with_pause NAME FLAG...: the same, with the VM paused for 3 s in the middle.
record_with_pause() {
  record "$@" -- pause_guest vm1
}

# in_background record NAME FLAG...: returns once it traces. `wait $recorder` waits for its end.
in_background() {
  rm -f /run/tracing
  "$@" -- sh -c ': >/run/tracing; exec sleep 120 >/dev/null 2>&1' &
  # shellcheck disable=SC2034 # for the script
  recorder=$!
  until [ -e /run/tracing ] || [ -e "/out/$2.status" ]; do sleep 0.1; done
}

# Puts some 100 KB that will not compress into the host's trace.
log_noise() {
  for marker in /sys/kernel/tracing/instances/tsync-*-0/trace_marker; do
    head -c 100000 /dev/urandom | base64 | dd bs=900 of="$marker" conv=notrunc 2>/dev/null
  done
}

# Ends that recording as Ctrl-C does.
interrupt() {
  killall -INT tsync-host
  wait "$recorder"
}

await_guest() {
  awk '/@done [0-9]+$/ { status = $NF; sub(/@done [0-9]+$/, ""); if ($0 != "") print; exit status }
       { print }' <>"/run/$1.out"
}

cd /out || exit
# shellcheck source=/dev/null
(. /script)
echo $? >/out/.status
tar -cf "$results" -C /out .
sync
