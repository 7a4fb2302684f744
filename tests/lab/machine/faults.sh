# shellcheck shell=sh
# What the scenarios of faults share.

# The program /tmp/witness runs on both sides a second before each fault, so its events must be kept.
witness() {
  line='printf "#!/bin/sh\n" >/tmp/witness; chmod +x /tmp/witness; /tmp/witness'
  sh -c "$line"
  in_guest vm1 "$line"
  sleep 1
}

# fault NAME COMMAND...: does that to a running recording, and waits for the recording's end.
fault() {
  name=$1
  shift
  in_background record "$name" --timeout 3s
  witness
  "$@"
  wait "${recorder:?}"
}

# The recording would go on without its guest.
then_stop() {
  "$@"
  until [ -s "$name.err" ]; do sleep 0.1; done
  killall -INT tsync-host
}

# The agent learns late that its host is gone, and takes a moment to clear up.
note_instances() {
  for _ in $(seq 40); do
    instances "$@" >"$name.instances"
    [ -s "$name.instances" ] || break
    sleep 0.5
  done
}
