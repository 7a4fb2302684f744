# shellcheck shell=sh
hostname kvm1
mount -t cgroup2 none /sys/fs/cgroup
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/vm1.scope /sys/fs/cgroup/backup.service
echo 0 >/sys/fs/cgroup/vm1.scope/cgroup.procs
QEMU_ARGS='-drive driver=null-co,size=64M,if=virtio,throttling.iops-total=5' start_guest vm1 3 2
echo 0 >/sys/fs/cgroup/cgroup.procs
pin_vcpu vm1 0 1
pin_vcpu vm1 1 2
start_agent vm1
in_guest vm1 'spawn worker 2 busy'

in_background record rec
echo 'First, a backup job shares the CPU of a vCPU.'
spawn backup 4 busy
pidof backup >/sys/fs/cgroup/backup.service/cgroup.procs
sleep 3
killall backup
echo 'Second, the VM gets a CPU quota.'
echo '30000 100000' >/sys/fs/cgroup/vm1.scope/cpu.max
sleep 1.5
echo max >/sys/fs/cgroup/vm1.scope/cpu.max
echo 'Third, it reads a disk that QEMU throttles.'
in_guest vm1 'taskset 1 dd if=/dev/vda of=/dev/null bs=4k count=5 iflag=direct 2>/dev/null'
interrupt
echo '$ tsync-host record --guest vm1 -o rec'
cat rec.out
