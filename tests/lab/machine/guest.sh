# shellcheck shell=sh
# Runs each line that arrives on the second serial port, and answers with its output and status.

# Newer kernels end each time slice with a timer of its own. Emulated, those take most of a busy guest's time.
echo NO_HRTICK >/sys/kernel/debug/sched/features
exec <>/dev/ttyS1 >&0 2>&0
stty raw -echo
echo "@done 0"
while read -r line; do
  sh -c "$line" </dev/null
  echo "@done $?"
done
