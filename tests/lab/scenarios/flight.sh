# shellcheck shell=sh
await_save() { for _ in $(seq 200); do [ -e "$1/tsync.json" ] || sleep 0.2; done; }
mark() { echo "echo $1 >/sys/kernel/tracing/trace_marker"; }

start_guest vm1 3 1
start_agent vm1
pin_vcpu vm1 0 2
in_guest vm1 'spawn worker 1 bursts'

in_background record stall --flight-recorder --trigger-stall 150ms --saves 2
sleep 1
ls stall >before-trigger
hog 2 0.4
await_save stall/save-1
killall -USR1 tsync-host
wait "${recorder:?}"

cat >/tmp/config.json <<'END'
{
  "flight_recorder": true, "post_trigger": "100ms", "saves": 3,
  "host": {"trigger_markers": ["deploy"]},
  "guests": [{
    "name": "vm1", "buffer_size": "64K", "trigger_markers": ["timeout"],
    "trigger_events": [{"name": "sched_process_exec", "filter": "filename ~ \"*culprit\""}]
  }]
}
END
in_background step triggers tsync-host record -o triggers --config /tmp/config.json --json
in_guest vm1 "spawn innocent 1 bursts; killall innocent; $(mark harmless)"
sleep 1
ls triggers >>before-trigger
in_guest vm1 'spawn culprit 1 bursts'
await_save triggers/save-1
sleep 0.5
in_guest vm1 "$(mark 'request timeout')"
await_save triggers/save-2
sleep 0.5
sh -c "$(mark deploy)"
wait "$recorder"

record bad-trigger --flight-recorder --trigger-event sched_switch -f 'nonesuch > 1'
instances vm1 >instances-after
