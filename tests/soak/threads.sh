# shellcheck shell=bash
# Runs the daemon's suites, or those in TUNERD_SUITES, against a daemon built with ThreadSanitizer.
# The other programs are the plain ones. Its reports stay in build-threads/reports.

need clang-22 libclang-rt-22-dev
CC=clang-22 configure build-threads -Dtests=disabled -Db_sanitize=thread -Db_lundef=false \
    -Doptimization=1 -Ddebug=false -Dc_args=-g1
quietly ninja -C build-threads tunerd
quietly ninja -C build

# The daemon looks for its worker beside itself.
mixed=${root:?}/build-threads/mixed
rm -rf "$mixed" build-threads/reports
mkdir "$mixed" build-threads/reports
cp build-threads/tunerd build/{tunerd-worker,tunectl} "$mixed"
ln -s "$root"/build/{emulator,tests} "$mixed"

status=0
for name in ${TUNERD_SUITES:-service fleet access formats upkeep gpu-service postgres}; do
    say "Running $name"
    suite=("build/tests/test-$name")
    [[ $name != postgres ]] || suite=(tests/support/with-postgres build/tests/service/test-postgres)
    TUNERD_TEST_BUILD=$mixed TUNERD_TEST_SOURCE=$root \
        TSAN_OPTIONS="log_path=$root/build-threads/reports/$name" "${suite[@]}" || status=1
done
if compgen -G 'build-threads/reports/*' >/dev/null; then
    grep -h '^SUMMARY' build-threads/reports/* | sort | uniq -c
    fail "ThreadSanitizer has findings"
fi
((status == 0)) || fail "a test failed"
