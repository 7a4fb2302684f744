# shellcheck shell=sh
# crowd NAME 'AGENT...' FLAG...: records those fake agents, each under the name "vm" unless it is no number.
crowd() {
  name=$1 agents=$2
  shift 2
  mkdir "/run/$name"
  # shellcheck disable=SC2086 # a list of names
  tsync-fake-agents "/run/$name" $agents >"$name.sent" &
  for agent in $agents; do
    until [ -S "/run/$name/$agent" ]; do sleep 0.1; done
    set -- "$@" --guest "$(echo "$agent" | sed 's/^[0-9]*$/vm/')=unix:/run/$name/$agent"
  done
  step "$name" /usr/local/bin/time -f %M -o "$name.peak" tsync-host record -o "$name" --no-default-events "$@"
  wait $!
}

crowd short "$(seq 64)" -d 2
crowd long "$(seq 64)" -d 20
crowd mixed 'honest mute liar hose' -d 6 --timeout 2s --max-guest-size 1500K
step no-socket tsync-host record -o no-socket --guest vm=unix:/run/nonesuch
instances >instances-after
