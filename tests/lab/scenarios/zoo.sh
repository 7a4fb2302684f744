# shellcheck shell=sh
# shellcheck source=tests/lab/machine/zoo.sh
. /zoo
open_zoo

# real_time comes before any hog, which switches the host's limit off.
for name in ${cases:-idle busy first_touch real_time neighbour rival hog interrupt quota console vmm_lock pause signal \
  storm sibling helper disk guest_hog irqs_off both migration swap}; do
  show "$name" "$name"
  [ -n "${cases:-}" ] || show "$name" "$name-lean" --profile lean
done
cat /sys/kernel/tracing/kprobe_events >probes-after

in_background record killed
killall -9 tsync-host
wait "${recorder:?}"
cat /sys/kernel/tracing/kprobe_events >probes-left
step recover tsync-host recover killed
cat /sys/kernel/tracing/kprobe_events >>probes-after
