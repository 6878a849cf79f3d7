#!/usr/bin/env bash
# usage: examples/air-gap/run.sh VENV BASE FOLDER
#
# Takes a venv and a base image across an air gap, and shows that the same image comes out on the other side.
# A network namespace with only loopback plays the closed site. All is written under FOLDER; docs/air-gap.md explains.
# It needs a VENV that `python -m venv` made, `unshare`, `ip` and `docker-registry`. CSWBUILD names the program.
set -euo pipefail
cswbuild=${CSWBUILD:-cswbuild}

step() { printf '\n== %s\n' "$*" >&2; }

outside() {
  local venv=$1 base=$2 folder=$3
  mkdir -p "$folder/carried"

  step "outside: pack the base, the wheels and the list of versions"
  "$cswbuild" copy "$base" "oci-archive:$folder/carried/base.tar"
  "$cswbuild" mirror --venv "$venv" --base "oci-archive:$folder/carried/base.tar" \
    --wheel-cache "$folder/carried/wheels" --repack --json >"$folder/mirror.json"
  "$venv/bin/python" -B -m pip list --disable-pip-version-check --format=freeze --exclude-editable \
    >"$folder/carried/requirements.txt"

  step "outside: build the image, only to compare with"
  "$cswbuild" --venv "$venv" --base "oci-archive:$folder/carried/base.tar" --output "oci:$folder/outside" \
    --json >"$folder/outside.json"
}

# A real site has a registry already.
start_registry() {
  REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY=$1/registry docker-registry serve /dev/stdin >"$1/registry.log" 2>&1 <<<'
{version: 0.1, storage: {filesystem: {}}, http: {addr: "127.0.0.1:5000"}}' &
  registry=$!
  trap 'kill "$registry"' EXIT
  until grep -qs 'listening on' "$1/registry.log"; do
    kill -0 "$registry"
    sleep 0.1
  done
}

inside() {
  local python=$1 folder=$2
  ip link set lo up
  start_registry "$folder"

  step "inside: recreate the venv with plain pip"
  "$python" -m venv --clear "$folder/venv"
  "$folder/venv/bin/pip" install --isolated --quiet --no-index --no-deps --find-links "$folder/carried/wheels" \
    -r "$folder/carried/requirements.txt"

  step "inside: build with an empty cache, and push"
  "$cswbuild" --venv "$folder/venv" --base "oci-archive:$folder/carried/base.tar" --no-cache \
    --offline --wheel-cache "$folder/carried/wheels" --registry 127.0.0.1:5000/team/worker --json >"$folder/inside.json"
}

digest_in() { "$python" -c 'import json, sys; print(json.load(sys.stdin)["digest"])' <"$1"; }

if [[ ${1-} == --inside ]]; then
  inside "$2" "$3"
  exit
fi
if (($# != 3)); then
  echo "usage: $0 VENV BASE FOLDER" >&2
  exit 2
fi

folder=$(realpath -m "$3")
python=$(realpath "$1/bin/python")
outside "$1" "$2" "$folder"
isolate=(unshare --net)
((EUID == 0)) || isolate+=(--map-root-user)
"${isolate[@]}" "$BASH" "$0" --inside "$python" "$folder"

before=$(digest_in "$folder/outside.json")
after=$(digest_in "$folder/inside.json")
if [[ $before != "$after" ]]; then
  echo "the images differ: $before outside, $after inside" >&2
  exit 1
fi
echo "the same image on both sides: $after"
