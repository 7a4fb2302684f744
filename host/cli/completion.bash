# shellcheck shell=bash
# Completion for tsync-host. Commands and flags come from its --help; anything else is a file.
_tsync_host() {
  local current=$2 previous=$3 words=
  if [ "$COMP_CWORD" = 1 ]; then
    words=$("$1" --help | grep -oP '^  \K[a-z]+(?=  )')
  elif [[ $current == -* ]]; then
    words=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -oP '(^  |,)\K--[a-z0-9-]+')
  else
    case $previous in
      analyze) words=$("$1" analyze --help | grep -oP '^  \K[a-z]+(?=  )') ;;
      --format) words='perfetto html jsonl csv folded' ;;
      --sync) words='auto kvm exit ptp ptp-kvm' ;;
      --profile) words='lean rt io' ;;
      --clock | -C) words='tsc2nsec mono_raw local x86-tsc mono boot' ;;
      --tracer | -p) words='function function_graph' ;;
    esac
  fi
  # shellcheck disable=SC2207 # the words hold no spaces or wildcards
  COMPREPLY=($(compgen -W "$words" -- "$current"))
}
complete -o default -F _tsync_host tsync-host
