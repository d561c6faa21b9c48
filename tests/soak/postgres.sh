# shellcheck shell=bash
# The suites of the store, the service and access on PostgreSQL, and a large store there and back.

export TUNERD_TEST_BUILD=$PWD/build TUNERD_TEST_SOURCE=$PWD
quietly ninja -C build tunerd tunectl tunerd-worker emulator tests/service/{test-postgres,tunerd-next} \
    tests/test-{store,service,fleet,formats,upkeep,access}

# The suites that are left out are about the file.
for suite in store service fleet formats upkeep access; do
    tests/support/with-postgres "build/tests/test-$suite" --filter '!(opening|*_of_files)/*' ||
        fail "the suite $suite fails on PostgreSQL"
done
TUNERD_TEST_SCALE=${TUNERD_TEST_SCALE:-500} \
    tests/support/with-postgres build/tests/service/test-postgres --verbose --filter 'migrate/*' ||
    fail "a large store does not come back the same"
