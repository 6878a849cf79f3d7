#!/bin/sh
#SBATCH --job-name=train
#SBATCH --nodes=1
#SBATCH --cpus-per-task=2
#SBATCH --output=train_%j.out
#
# usage: sbatch train.sbatch VENV run.py CSX --debug_args_path debug_args.out ...
# Builds and pushes the venv's worker image if the debug args ask for one, then trains.
# If the build fails, nothing is trained, and the job fails with cswbuild's exit status.
# Slurm holds the build to the job's CPUs: more of them make a first build quicker.
set -eu

venv=$1
shift
exec cswbuild launch -- "$venv/bin/python" "$@"
