# shellcheck shell=bash disable=SC2154,SC2034 # it shares vmlab's variables
# Sourced by vmlab: what each machine needs, and how it boots.

QUIET='quiet panic=-1 mitigations=off cryptomgr.notests'

# QEMU 7.2 crashes the kernel inside it when that patches its own code, as tracing does.
install_qemu() {
  [ "$("qemu-system-$1" --version 2>/dev/null | grep -oPm1 'version \K\d+' || echo 0)" -ge 10 ] || install_backport "$2"
}

# Sets sysroot, kernel, vmm, emulator and host_modules.
prepare_machine() {
  install_packages binutils busybox-static cpio kmod xz-utils
  if [ "$machine" = arm64 ]; then
    install_qemu aarch64 qemu-system-arm
    sysroot=$("$tools/arm64-root")
    kernel=$sysroot vmm=$sysroot/usr/bin/qemu-system-aarch64 emulator=qemu-system-aarch64
  else
    install_qemu x86_64 qemu-system-x86
    kernel=$("$tools/lab-kernel")
    sysroot="" vmm=$(command -v qemu-system-x86_64) emulator=$vmm
  fi
  case $machine in
    amd) host_modules=(kvm_amd) ;;
    mended | counted) host_modules=(kvm_amd) emulator=$("$tools/mended-qemu") ;;
    intel)
      host_modules=(kvm_intel ata_piix sd_mod)
      install_packages bochs bochs-term bochsbios isolinux syslinux-common vgabios xorriso
      ;;
    arm64) host_modules=() ;;
    *) echo "vmlab: no machine is called $machine; the top of this file lists them" && exit 2 ;;
  esac
}

# boot_qemu KERNEL_ARGS FLAG...
boot_qemu() {
  timeout "$limit" "$emulator" "${@:2}" -m 3072 -nodefaults -display none -serial stdio -no-reboot \
    -kernel "$kernel/vmlinux" -initrd "$work/host.cpio" -drive file="$work/out.tar",format=raw,if=virtio \
    "${disk[@]}" -append "$QUIET $1" </dev/null
}

# Bochs cannot load a kernel by itself, so it boots a CD.
boot_bochs() (
  mkdir "$work/cd" && cd "$work" || exit
  cp /usr/lib/ISOLINUX/isolinux.bin /usr/lib/syslinux/modules/bios/ldlinux.c32 cd/
  cp "$kernel"/boot/vmlinuz-* cd/vmlinuz && mv host.cpio cd/initrd
  echo "default vmlinuz initrd=initrd console=ttyS0 $QUIET tsc=reliable nokaslr" >cd/isolinux.cfg
  xorriso -as mkisofs -quiet -o cd.iso -b isolinux.bin -no-emul-boot -boot-load-size 4 -boot-info-table cd 2>/dev/null
  truncate -s $((1024 * 16 * 63 * 512)) out.tar
  printf 'c\nq\n' >commands && : >serial
  TERM=xterm timeout -s KILL "$limit" bochs-bin -q -f "$here/machine/bochsrc" -rc commands </dev/null >bochs.log 2>&1 &
  bochs=$!
  # It stands still once the terminal that it made for its screen is full.
  while kill -0 $bochs && ! screen=$(grep -aoP 'connected to screen "\K[^"]+' bochs.log); do sleep 0.2; done
  cat "$screen" >/dev/null 2>&1 &
  tail -f --pid=$bochs serial
)

boot_machine() {
  local x86='console=ttyS0 tsc=reliable' counted=(-accel 'tcg,thread=single' -icount 'shift=0,sleep=off' -smp 1)
  case $machine in
    amd) boot_qemu "$x86" -accel tcg,thread=multi -smp 3 -cpu max ;;
    mended) boot_qemu "$x86" -accel tcg,thread=multi -smp 3 -cpu max,invtsc=on ;;
    counted) boot_qemu "$x86" "${counted[@]}" -cpu max,invtsc=on ;;
    arm64) boot_qemu console=ttyAMA0 "${counted[@]}" -cpu neoverse-n1 -M virt,virtualization=on,gic-version=3 ;;
    intel) boot_bochs ;;
  esac
}
