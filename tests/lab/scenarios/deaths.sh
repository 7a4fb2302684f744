# shellcheck shell=sh
# shellcheck source=tests/lab/machine/faults.sh
. /faults
start_guest vm1 3 2
start_agent vm1

for signal in TERM HUP; do
  fault $signal killall -$signal tsync-host
  note_instances vm1
done

fault recorder-killed killall -9 tsync-host
step before-recover tsync-host info recorder-killed
instances >left-by-recorder
step recover tsync-host recover recorder-killed
note_instances vm1

fault agent-killed then_stop in_guest vm1 'killall -9 tsync-guest'
start_agent vm1
note_instances vm1
