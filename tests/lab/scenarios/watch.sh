# shellcheck shell=sh
# The packaged service under real systemd, over three VMs. It needs `vmlab -s`.
# shellcheck source=tests/lab/machine/zoo.sh
. /zoo
host=/proc/1/root
state=$host/var/lib/tsync
export TSYNC_HOST_KEY_FILE=$host/etc/tsync/host.key

journal() { on_host journalctl -q -o cat -u tsync-watch "$@"; }
await_starts() { until [ "$(journal | grep -c '^watching')" -ge "$1" ]; do sleep 1; done; }
metrics() { wget -q -O - http://127.0.0.1:9824/metrics; }
note() { on_host tsync-host incidents --json >"after-$1.json"; }
# Until the verdict is in, and the close look has gone.
settle() {
  sleep 13
  while metrics | grep -q 'close_look"} 1'; do sleep 2; done
  sleep 5
  note "$1"
}
bursts() { for _ in 1 2 3 4 5 6; do in_guest "$1" 'timeout 1.5 sh -c "while :; do :; done"; sleep 0.7' >/dev/null; done; }

leave_out_hpets
open_zoo
start_guest plain 4 1
pin_vcpu plain 0 2
on_host systemctl is-enabled tsync-watch >enabled
mkdir -p $state && on_host mount -t tmpfs -o size=200M none /var/lib/tsync
echo "TSYNC_WATCH_FLAGS=\"--listen 9824 --hook 'touch /var/lib/tsync/hooked; ls -d' -v\"" >$host/etc/tsync/watch.conf
cat >$host/etc/prometheus/lab.yml <<'END'
global: {scrape_interval: 5s, evaluation_interval: 5s}
rule_files: [/usr/share/tsync-host/alerts.yml]
scrape_configs: [{job_name: tsync, static_configs: [{targets: ["127.0.0.1:9824"]}]}]
END
on_host taskset 1 prometheus --config.file=/etc/prometheus/lab.yml --web.listen-address=127.0.0.1:9090 >prometheus.log 2>&1 &
until grep -q 'ready to receive' prometheus.log; do sleep 1; done
on_host systemctl start tsync-watch
await_starts 1
sleep 20
note quiet

in_guest vm1 'spawn worker 2 busy'
sleep 10
bursts plain
in_guest vm1 'killall worker'
settle neighbour

timed monitor plain stop >/dev/null
sleep 1
monitor plain cont >/dev/null
settle pause

echo 0 >/sys/fs/cgroup/backup.service/cgroup.procs
vmm='taskset 2 qemu-system-x86_64 -machine hpet=off' start_guest late 5 1
echo 0 >/sys/fs/cgroup/cgroup.procs
settle boot
echo '30000 100000' >/sys/fs/cgroup/backup.service/cpu.max
in_guest late 'tsync-zoo spin 3' >/dev/null
echo max >/sys/fs/cgroup/backup.service/cpu.max
settle quota

# Its agent is a new one by now.
in_guest vm1 'killall tsync-guest; sleep 1'
start_agent vm1
victim storm 16 >/dev/null
settle storm
sleep 20
note calm

metrics >metrics.txt
netstat -ltn >listening
wget -q -O alerts.json http://127.0.0.1:9090/api/v1/alerts
step promtool on_host promtool check metrics <metrics.txt
killall prometheus
journal -p info >journal.txt

cp -r $state/incidents incidents

# Killed in the middle of an incident. From then on the ring stays, whatever the emulator charges for an event.
echo 'TSYNC_WATCH_FLAGS="--listen 9824 --budget 10 --no-agent -v"' >$host/etc/tsync/watch.conf
kill_guest plain
monitor vm1 stop >/dev/null
for _ in $(seq 50); do [ -n "$(ls $state/incidents/.unfinished)" ] || sleep 0.3; done
ls $state/incidents/.unfinished >unfinished
killed=$(on_host systemctl show -P MainPID tsync-watch)
kill -9 "$killed"
monitor vm1 cont >/dev/null
await_starts 2
{ instances && cat /sys/kernel/tracing/kprobe_events; } | grep "[-_]${killed}[-_]" >left-by-kill
ls $state/incidents/.unfinished >>left-by-kill 2>/dev/null
note kill

starve() { meanwhile 'tick 3' hog 2 0.5 >/dev/null; }
dd if=/dev/zero of=$state/filler bs=64k 2>/dev/null
starve
settle full
metrics >metrics-full.txt
on_host systemctl restart tsync-watch
await_starts 3
rm $state/filler
starve
settle room

on_host systemctl stop tsync-watch
{ instances && cat /sys/kernel/tracing/kprobe_events; } >left-by-stop
journal >journal-all.txt
