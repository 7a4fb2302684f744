# shellcheck shell=bash
# Sourced: installing from Debian, as root or through sudo.

CACHE=${TSYNC_TOOLS_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/tsync-tools}

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_packages() {
  local package missing=()
  for package in "$@"; do
    [ "$(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  echo "Installing ${missing[*]}" >&2
  as_root apt-get -qq update
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${missing[@]}" >/dev/null
}

debian_mirror() {
  # shellcheck disable=SC2016 # apt expands it
  apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' | awk '$2 ~ /^(bookworm|trixie|stable)$/ && !seen++ {print $1}'
}

# use_suites 'SUITE...' [ARCHITECTURE] fills SUITE_OPTIONS with the options that point apt-get at those
# suites, on this machine's own mirror. The machine's apt configuration stays as it is.
use_suites() {
  local folder=$CACHE/apt-${1// /+}${2:-} suite
  SUITE_OPTIONS=(-qq -o Dir::Etc::sourcelist="$folder/sources.list" -o Dir::Etc::sourceparts=-
    -o Dir::State::lists="$folder/lists" -o Dir::Cache="$folder/cache" -o APT::Sandbox::User=root)
  [ -z "${2:-}" ] || SUITE_OPTIONS+=(-o APT::Architecture="$2" -o APT::Architectures="$2" -o Dir::State::status=/dev/null)
  mkdir -p "$folder/lists/partial" "$folder/cache/archives/partial"
  for suite in $1; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $(debian_mirror) $suite main"
  done >"$folder/sources.list"
  apt-get "${SUITE_OPTIONS[@]}" update
}
