# shellcheck shell=sh
# Runs each line that arrives on the second serial port, and answers with its output and status.

# Newer kernels end each time slice with a timer of its own. Emulated, those take most of a busy guest's time.
[ ! -e /sys/kernel/debug/sched/features ] || echo NO_HRTICK >/sys/kernel/debug/sched/features
port=/dev/ttyS1
if [ "$(uname -m)" = aarch64 ]; then
  port=/dev/hvc0
  until (: <$port) 2>/dev/null; do sleep 0.1; done
fi
exec <>$port >&0 2>&0
stty raw -echo
echo "@done 0"
while read -r line; do
  sh -c "$line" </dev/null
  echo "@done $?"
done
