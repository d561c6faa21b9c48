# shellcheck shell=bash
# Five nodes under kills, pauses, partitions and restarts of the database, for each of
# TUNERD_TEST_SEEDS; then twice with a sabotage, which the checks must notice. The namespaces take
# its links and processes along when it ends.

((EUID == 0)) || fail "network namespaces need root"
need iproute2 python3
quietly ninja -C build tunerd tests/unit/tuner/mock-worker

weather() {
    unshare --net --pid --mount-proc --fork --kill-child \
        tests/support/with-postgres python3 -B tests/soak/cluster.py "$@"
}

for seed in ${TUNERD_TEST_SEEDS:-1 2 3}; do
    weather "$seed" "${TUNERD_TEST_SECONDS:-90}" || fail "the cluster broke a promise with seed $seed"
done
say "With tokens that fence nothing"
weather 1 60 fencing || fail "the checks missed a write without a lease"
say "With a result that the database loses"
weather 1 20 loss || fail "the checks missed a lost result"
