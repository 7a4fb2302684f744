# shellcheck shell=sh
# shellcheck source=tests/lab/machine/faults.sh
. /faults
mkdir -p /var/tmp
QEMU_ARGS='-action reboot=reset -drive driver=null-co,size=1M,snapshot=on,if=none' start_guest vm1 3 2
start_agent vm1

step loopback in_guest vm1 'tsync-host doctor --guest self=3 --json'

fault long-pause then_stop monitor vm1 stop
monitor vm1 cont
note_instances vm1

name=cpu-offline
in_background record $name
in_guest vm1 'echo 0 >/sys/devices/system/cpu/cpu1/online; sleep 1.5'
witness
interrupt
in_guest vm1 'echo 1 >/sys/devices/system/cpu/cpu1/online'
note_instances vm1

name=host-cpu-offline
in_background record $name
echo 0 >/sys/devices/system/cpu/cpu2/online
sleep 1.5
witness
interrupt
echo 1 >/sys/devices/system/cpu/cpu2/online
note_instances vm1

in_guest vm1 'spawn flood 1 syscalls'
name=capped
in_background record $name -e raw_syscalls -m 14M
wait "$recorder"
note_instances vm1

# The disk must outlast set-up, which stores both kernels' symbols.
mkdir /small && mount -t tmpfs -o size=64M none /small
name=disk-full
in_background step $name tsync-host record -o /small/rec --guest vm1 -e raw_syscalls
witness
cat /dev/zero >/small/filler 2>/dev/null
until [ -e $name.status ]; do log_noise; done
wait "$recorder"
cp -r /small/rec $name
in_guest vm1 'killall flood'
note_instances vm1

monitor vm1 'savevm earlier'
in_guest vm1 true
fault restored then_stop monitor vm1 'loadvm earlier'
note_instances vm1

fault rebooted then_stop monitor vm1 system_reset
await_guest vm1
note_instances vm1
start_agent vm1

fault migrated then_stop monitor vm1 'migrate -d "exec:cat >/tmp/state"'
while pidof cat >/dev/null; do sleep 0.5; done
kill_guest vm1
QEMU_ARGS='-incoming file:/tmp/state' launch_guest vm1 3 2
until [ -e /run/vm1.pid ]; do sleep 0.1; done
sleep 3
note_instances vm1

start_guest vm2 4 1
start_agent vm2
name=guest-killed
in_background record $name --guest vm2
witness
kill_guest vm1
sleep 1
in_guest vm2 'spawn survivor 1 bursts'
interrupt
note_instances vm2
