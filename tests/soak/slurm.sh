# shellcheck shell=bash
# deploy/slurm on a real Slurm of one node, with emulated GPUs. Its namespaces keep it apart from any
# Slurm of the machine, and take its processes and files along when it ends.

((EUID == 0)) || fail "slurmd needs root"
need slurmd slurmctld slurm-client munge iproute2 python3
quietly ninja -C build tunerd tunectl tunerd-worker emulator
unshare --net --uts --pid --mount-proc --fork --kill-child \
    tests/support/with-postgres python3 -B tests/soak/slurm.py || fail "the test on Slurm has failed"
