# shellcheck shell=sh
tracing=/sys/kernel/tracing
await_save() { for _ in $(seq 900); do [ -e "$1/tsync.json" ] || sleep 0.2; done; }
await_text() { for _ in $(seq 600); do grep -q "$2" "$1" || sleep 0.2; done; }

start_guest vm1 3 1
start_guest other 4 1
pin_vcpu vm1 0 2
pin_vcpu other 0 1

# Who may trace.
start_agent vm1 ''
record keyless -d 1
step doctor tsync-host doctor --guest vm1
stat -c '%a %u' /etc/tsync/host.key >key-mode
tsync-host key >the-key
in_guest vm1 "$(sed 's/.*run: sudo //' keyless.err)"
in_guest vm1 "printf '\\357\\273\\277%s\\r\\nmax-sessions = 4\\r\\n' \$(cat /etc/tsync-guest.conf) >/tmp/edited; mv /tmp/edited /etc/tsync-guest.conf"
step stranger /usr/local/bin/setpriv --reuid 1000 --inh-caps +net_bind_service --ambient-caps +net_bind_service tsync-intruder stranger 3
step keyless-user su user -c '/usr/local/bin/tsync-host doctor --guest 3'
step replay tsync-intruder replay 3
step relay tsync-intruder relay 3 4
step crowded tsync-intruder honest 3
tsync-intruder old /run/old.sock &
until [ -S /run/old.sock ]; do sleep 0.1; done
step old-agent tsync-host record -o old-agent --guest old=unix:/run/old.sock

in_guest vm1 'spawn worker 1 bursts'
in_guest other 'spawn worker 1 bursts'
vcpu_thread other 0 >other-thread

# Each stall is far longer than --timeout, and than the agent's patience with the host.
in_background record stalled --timeout 2s --profile rt
monitor vm1 stop
sleep 16
monitor vm1 cont
in_guest vm1 'spawn after-pause 1 bursts; sleep 1.5; killall after-pause; date -s @1700000000 >/dev/null; sleep 1.5'
date -s "@$(($(date +%s) + 3600))" >/dev/null
in_guest vm1 'echo tsync-was-here >/dev/kmsg; dmesg | tail -n 1; spawn after-log 1 bursts; sleep 1.5; killall after-log' >dmesg-line
interrupt
in_guest other 'killall worker'

in_background record rejoined
in_guest vm1 'killall -9 tsync-guest'
sh -c 'printf "#!/bin/sh\n" >/tmp/meanwhile; chmod +x /tmp/meanwhile; sleep 1; /tmp/meanwhile'
start_agent vm1 ''
await_text rejoined.err 'recorded again'
in_guest vm1 'sleep 1; spawn after-return 1 bursts; sleep 1; killall after-return'
interrupt

# The ring holds far less than --post-trigger, and the first stall outlasts that.
in_background step flight tsync-host record -o flight -b 128 --guest vm1 --flight-recorder --trigger-stall 400ms \
  --post-trigger 2s --saves 2 --json
sleep 1
hog 2 3
await_save flight/save-1
killall -USR1 tsync-host
sleep 0.5
hog 2 0.7
wait "${recorder:?}"

mkdir /small && mount -t tmpfs -o size=48M none /small
head -c 30000000 /dev/zero >/small/others
in_guest vm1 'spawn flood 1 syscalls'
in_background step floor tsync-host record -o /small/rec --guest vm1 -e raw_syscalls
until [ -e floor.status ]; do
  df -k /small | awk 'NR == 2 { print $4 }' >>floor.free
  log_noise
done
in_guest vm1 'killall flood'
cp -r /small/rec floor

echo from-before >$tracing/trace_marker
cat $tracing/trace_clock $tracing/tracing_on $tracing/set_event >top-before
step markers tsync-host record -o markers --markers --guest vm1 -- sh -c "echo during >$tracing/trace_marker"
cat $tracing/trace_clock $tracing/tracing_on $tracing/set_event >top-after
cat $tracing/trace >top-trace
step joined tsync-host record -o joined --markers --guest vm1 -- sh -c "echo 1 >$tracing/events/sched/sched_process_fork/enable"
cat $tracing/tracing_on $tracing/set_event >top-joined
instances vm1 >instances-after
