#!/usr/bin/env bash
# sbatch [OPTION...] node.sbatch CONFIG [FLAG...]
#
# One tuning node. It works on the queue of the store that CONFIG names, with the GPUs that Slurm
# gave it, until it has been idle for a minute. Options override the lines below, and flags the
# ones at the end.
#
#SBATCH --job-name=tunerd
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --mem=32G
#SBATCH --time=4:00:00
#SBATCH --requeue
#SBATCH --output=%x-%j.log
#SBATCH --open-mode=append
set -euo pipefail

if (($# == 0)) || [[ -z ${SLURM_JOB_ID:-} ]]; then
    echo "usage: sbatch [OPTION...] node.sbatch CONFIG [FLAG...]" >&2
    exit 2
fi

# Slurm numbers GPUs by their place on the bus, and CUDA otherwise puts the fastest first.
export CUDA_DEVICE_ORDER=PCI_BUS_ID
unset HIP_VISIBLE_DEVICES
if [[ -z ${SLURM_JOB_GPUS:-} ]]; then
    # Unless a cgroup hides them, a job that was given no GPU can see those of other jobs.
    export CUDA_VISIBLE_DEVICES=-1 HIP_VISIBLE_DEVICES=-1
elif [[ -n ${ROCR_VISIBLE_DEVICES:-} ]]; then
    # Slurm sets CUDA's variable too. HIP would apply that to what ROCR's has left and numbered anew.
    IFS=, read -ra gpus <<<"$ROCR_VISIBLE_DEVICES"
    HIP_VISIBLE_DEVICES=$(seq -s , 0 $((${#gpus[@]} - 1)))
    export HIP_VISIBLE_DEVICES
fi

# Work comes through the store, so the node needs no port, which would clash with its neighbours'
# and be open to their users. With exec, Slurm's SIGTERM reaches the daemon and not a shell.
exec tunerd --config "$1" \
    --listen "unix:$(mktemp -u "/tmp/tunerd-$SLURM_JOB_ID-XXXXXX.socket")" \
    --node-name "$SLURMD_NODENAME-$SLURM_JOB_ID" \
    --devices gpu \
    --exit-when-idle 60 \
    "${@:2}"
