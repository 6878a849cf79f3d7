#!/usr/bin/env bash
# usage: examples/pre-step/run.sh FOLDER [HOST/REPO]
#
# Shows the pre-step with no cluster: plain `python run.py` builds an image, pushes it and records its name.
# All is written under FOLDER. With no HOST/REPO it starts `docker-registry` on loopback. CSWBUILD names the program.
# docs/pre-step.md explains.
set -euo pipefail
cswbuild=$(realpath "$(command -v "${CSWBUILD:-cswbuild}")")
here=$(dirname "$(realpath "$0")")

step() { printf '\n== %s\n' "$*" >&2; }

# A real site has a registry already, and names it in /etc/cswbuild/config.yaml.
start_registry() {
  : >registry.log
  REGISTRY_STORAGE_FILESYSTEM_ROOTDIRECTORY=$PWD/registry docker-registry serve /dev/stdin >registry.log 2>&1 <<<'
{version: 0.1, storage: {filesystem: {}}, http: {addr: "127.0.0.1:0", secret: example}}' &
  registry=$!
  trap 'kill "$registry"' EXIT
  until host=$(grep -oP 'listening on \K[\d.:]+' registry.log); do
    kill -0 "$registry"
    sleep 0.1
  done
}

if (($# < 1 || $# > 2)); then
  echo "usage: $0 FOLDER [HOST/REPO]" >&2
  exit 2
fi
mkdir -p "$1"
cd "$1"
(($# == 2)) || start_registry
export CSWBUILD_REGISTRY=${2:-$host/team/worker} CSWBUILD_BASE=host

step "make a venv with a data loader, and enough of the Cerebras client to load debug args (Python 3.11)"
python3 -m venv venv
# shellcheck source=/dev/null
source venv/bin/activate
site=$(python -c 'import site; print(site.getsitepackages()[0])')
echo 'BATCH_SIZE = 4' >"$site/my_loader.py"
pip install --quiet --no-deps cerebras_appliance==2.10.0 grpcio==1.51.1 protobuf==4.21.12 psutil
cp "$here/run.py" .

step "once: install the hook, and turn the flag on"
"$cswbuild" hook install
"$cswbuild" debug-args debug_args.out

step "start the job as always"
python run.py CSX --model_dir model_dir --debug_args_path debug_args.out

step "what ran is on record"
cat model_dir/cswbuild/*/image.json
