# shellcheck shell=bash
# What the scripts share. Each one sources this first.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

# The tests' Python tools and base image. Several checkouts may share one such folder.
export TEST_RIG_CACHE=${TEST_RIG_CACHE:-$root/build/rig}
tools=$TEST_RIG_CACHE/tools

say() { printf '==> %s\n' "$*" >&2; }

fail() {
  printf 'error: %s\n' "$*" >&2
  exit 1
}

# Configures and builds the release preset. Arguments go to CMake.
build_release() {
  say "building in $root/build/release"
  cmake -S "$root" --preset release --log-level=WARNING "$@" >/dev/null
  cmake --build "$root/build/release" --parallel "$(nproc)"
}

# The Debian 12 mirrors that this machine's apt uses, as lines of a sources.list.
debian_mirrors() {
  # shellcheck disable=SC2016  # apt fills these in.
  apt-get indextargets --format 'deb $(REPO_URI) $(CODENAME) main' 'Origin: Debian' 'Component: main' |
    sed -nE '/ bookworm(-security|-updates)? /p' | sort -u
}

# Runs a command that mostly waits on the network, while this script goes on. `finish_background` shows its output.
start_background() {
  background_log=$(mktemp)
  "$@" >"$background_log" 2>&1 </dev/null &
  background_id=$!
  # A package installation must not be cut short, so even a failing script waits for it.
  trap 'wait; rm -f "$background_log"' EXIT
}

finish_background() {
  local status=0
  wait "$background_id" || status=$?
  cat "$background_log" >&2
  return "$status"
}

# Makes the Python tools callable by name, without putting their venv's interpreter on PATH.
tool() { "$tools/bin/$1" "${@:2}"; }
