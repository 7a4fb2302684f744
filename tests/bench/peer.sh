# shellcheck shell=sh
# What the lab's benchmarks start with: a guest with both agents.
start_guest vm1 3 2
start_agent vm1
in_guest vm1 'trace-cmd agent --notimeout >/dev/null 2>&1 &'

cat >/tmp/hold <<'END'
#!/bin/sh
touch /tmp/began
until [ -e /tmp/done ]; do sleep 0.5; done
END
chmod +x /tmp/hold

# during WORK RECORDER...: runs the function WORK while that recorder traces.
during() {
  work=$1
  shift
  rm -f /tmp/began /tmp/done
  "$@" /tmp/hold &
  holder=$!
  until [ -e /tmp/began ]; do sleep 0.2; done
  "$work"
  touch /tmp/done
  wait $holder
}
