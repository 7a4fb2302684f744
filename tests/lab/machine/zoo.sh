# shellcheck shell=sh
# shellcheck disable=SC2016 # the guest expands them
# Plants real stalls in vm1. It needs `vmlab -p tsync-zoo -p chrt`, and `-d` for swap.
# Each plant_NAME runs while a recording does, and prints what the workload felt. Before it, set_NAME runs if
# there is one, and after it, mend_NAME.

open_zoo() {
  echo never >/sys/kernel/mm/transparent_hugepage/enabled
  mount -t cgroup2 none /sys/fs/cgroup
  echo '+cpu +memory' >/sys/fs/cgroup/cgroup.subtree_control
  mkdir /sys/fs/cgroup/vm1.scope /sys/fs/cgroup/backup.service
  mkfifo /run/debug /run/dump
  echo 0 >/sys/fs/cgroup/vm1.scope/cgroup.procs
  QEMU_ARGS="-cpu host,-kvm-pv-tlb-flush -object iothread,id=io -drive driver=null-co,size=64M,if=none,id=disk
    -device virtio-blk-pci,drive=disk,iothread=io -chardev pipe,id=debug,path=/run/debug -device isa-debugcon,chardev=debug,iobase=0xc000
    -device pci-testdev,addr=9" \
    start_guest vm1 3 2 "transparent_hugepage=never mem=448M"
  untouched=424
  echo 0 >/sys/fs/cgroup/cgroup.procs
  for thread in "/proc/$(guest_pid vm1)"/task/*; do taskset -p 1 "${thread##*/}" >/dev/null 2>&1; done
  pin_vcpu vm1 0 1
  pin_vcpu vm1 1 2
  in_guest vm1 'cp /usr/local/bin/tsync-zoo /tmp/victim; /tmp/victim tick 0 >/dev/null'
  # Switched off, the test device leaves its ports, from 0xc000, to the debug console and to nothing.
  in_guest vm1 'cd /sys/bus/pci/devices/0000:00:09.0; ln -s "$(pwd)/resource1" /tmp/ports; dd if=/dev/zero of=config bs=1 seek=4 count=1 conv=notrunc 2>/dev/null; cd /'
  start_agent vm1
  record warm-up -d 0.1
}

# show NAME RECORDING FLAG...
show() {
  case=$1 recording=$2
  shift 2
  echo "$recording"
  ! type "set_$case" >/dev/null || "set_$case"
  in_background record "$recording" "$@"
  "plant_$case" >"$recording.felt"
  interrupt
  ! type "mend_$case" >/dev/null || "mend_$case"
}

victim() { in_guest vm1 "taskset 2 /tmp/victim $*"; }
# meanwhile 'MODE ARGUMENT' COMMAND...: runs the command a second into the victim's work.
meanwhile() {
  victim "$1" &
  feeling=$!
  shift
  sleep 1
  "$@" >/dev/null
  wait $feeling
}
for_a_while() {
  spawn "$1" 4 busy
  pidof "$1" >/sys/fs/cgroup/backup.service/cgroup.procs
  sleep 2
  killall "$1"
}
# It runs on vCPU 1's CPU whenever nothing else does.
bystander() { spawn bystander 4 busy && /usr/local/bin/chrt -i -p 0 "$(pidof bystander)"; }
timed() {
  read -r began _ </proc/uptime
  "$@"
  awk -v began="$began" '{ printf "%.0f %.0f\n", ($1 - began) * 1e9, ($1 - began) * 1e9 }' /proc/uptime
}

plant_idle() { in_guest vm1 'taskset 1 /tmp/victim tick 3 & taskset 2 /tmp/victim tick 3; wait'; }
plant_busy() { in_guest vm1 'taskset 1 /tmp/victim spin 3 & taskset 2 /tmp/victim spin 3; wait'; }
set_busy() { spawn bystander 1 bursts; }
mend_busy() { killall bystander; }

plant_hog() { meanwhile 'tick 3' hog 2 0.5; }
set_hog() { bystander; }
mend_hog() { killall bystander; }

plant_neighbour() { meanwhile 'spin 4' for_a_while backup; }

plant_rival() { meanwhile 'spin 4' in_guest vm2 'tsync-zoo spin 2'; }
set_rival() {
  echo 0 >/sys/fs/cgroup/backup.service/cgroup.procs
  start_guest vm2 4 1
  echo 0 >/sys/fs/cgroup/cgroup.procs
  pin_vcpu vm2 0 2
}
mend_rival() { kill_guest vm2; }

set_interrupt() {
  taskset 1 tsync-zoo interrupt 400 >/dev/null &
  until [ -e /tmp/ready ]; do sleep 0.2; done
  rm /tmp/ready
}
plant_interrupt() { meanwhile 'tick 3' touch /tmp/go; }

limit() {
  echo '30000 100000' >/sys/fs/cgroup/vm1.scope/cpu.max
  sleep 2
  echo max >/sys/fs/cgroup/vm1.scope/cpu.max
}
plant_quota() { meanwhile 'spin 4' limit; }
set_quota() { bystander; }
mend_quota() { killall bystander; }

real_time() {
  /usr/local/bin/chrt -f -p 10 "$(vcpu_thread vm1 1)"
  spawn bystander 4 busy
  sleep 4.5
  /usr/local/bin/chrt -o -p 0 "$(vcpu_thread vm1 1)"
  killall bystander
}
plant_real_time() { meanwhile 'watch 6' real_time; }

# Each time takes another part of the memory that mem= hides from the guest's kernel.
plant_first_touch() { victim touch $((untouched += 24)); }

set_walk() {
  in_guest vm1 'rm -f /tmp/ready /tmp/walked; taskset 2 /tmp/victim walk 24 >/tmp/walked & until [ -e /tmp/ready ]; do sleep 0.2; done'
}
walk() { in_guest vm1 ': >/tmp/go; until [ -s /tmp/walked ]; do sleep 0.5; done; cat /tmp/walked'; }

set_swap() {
  mkswap /dev/vdb >/dev/null && swapon /dev/vdb
  set_walk
  echo 400M >/sys/fs/cgroup/vm1.scope/memory.reclaim 2>/dev/null
  in_guest vm1 'dd if=/usr/local/bin/tsync-guest of=/dev/null 2>/dev/null'
}
plant_swap() { walk; }
mend_swap() { swapoff /dev/vdb; }

set_migration() {
  set_walk
  monitor vm1 'migrate_set_parameter max-bandwidth 100K'
}
plant_migration() {
  monitor vm1 'migrate -d "exec:cat >/dev/null"'
  walk
}
mend_migration() { monitor vm1 migrate_cancel; }

set_console() { timeout 2 dd if=/dev/zero of=/run/debug bs=4k count=16 2>/dev/null; }
drain() { sleep 0.7 && dd if=/run/debug of=/dev/null bs=64k count=1 2>/dev/null; }
plant_console() { meanwhile 'say 1' drain; }

slow_command() {
  monitor vm1 'pmemsave 0 4096 "/run/dump"' &
  sleep 0.8
  cat /run/dump
}
plant_vmm_lock() { meanwhile 'poke 3' slow_command; }

plant_pause() {
  sleep 0.5
  timed monitor vm1 stop
  monitor vm1 cont
}
stop_by_signal() { kill -STOP "$(guest_pid vm1)" && sleep 1 && kill -CONT "$(guest_pid vm1)"; }
plant_signal() { meanwhile 'tick 3' stop_by_signal; }

plant_storm() { victim storm 2; }

plant_sibling() { meanwhile 'unmap 3' hog 2 0.5; }

io_thread() { grep -l '^IO io' "/proc/$(guest_pid vm1)"/task/*/comm | cut -d/ -f5; }
set_helper() { pin_vcpu vm1 0 2 && taskset -p 2 "$(io_thread)" >/dev/null && throttle 200; }
plant_helper() { meanwhile 'read 3' hog 1 1; }
mend_helper() { pin_vcpu vm1 0 1 && taskset -p 1 "$(io_thread)" >/dev/null && throttle 0; }

throttle() { monitor vm1 "block_set_io_throttle disk 0 0 0 $1 0 0"; }
set_disk() { throttle 20; }
plant_disk() { in_guest vm1 'for _ in 1 2 3; do /tmp/victim read 3 & done; wait'; }
mend_disk() { throttle 0; }

plant_guest_hog() {
  in_guest vm1 "taskset 2 /tmp/victim tick 3 & taskset -p 1 \$\$ >/dev/null; sleep 1; spawn rt-task 2 busy; \
    /usr/local/bin/chrt -f -p 50 \$(pidof rt-task); sleep 0.4; killall rt-task; wait"
}

plant_irqs_off() { victim irqs-off 400; }

set_both() { throttle 5; }
plant_both() {
  in_guest vm1 'taskset 1 /tmp/victim read 3 >/tmp/read & taskset 2 /tmp/victim tick 3; wait; cat /tmp/read' &
  feeling=$!
  sleep 1
  hog 2 0.6
  wait $feeling
}
mend_both() { throttle 0; }
