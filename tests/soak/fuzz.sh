# shellcheck shell=bash
# Runs each libFuzzer target of tests/fuzz, or those in TUNERD_FUZZERS, for TUNERD_FUZZ_SECONDS.
# The corpora and any finding stay in build-fuzz/tests/fuzz.

need clang-22 libclang-rt-22-dev
need_python "${numpy:?}"
CC=clang-22 configure build-fuzz -Dtests=disabled -Db_sanitize=address,undefined -Db_lundef=false \
    -Doptimization=1 -Ddebug=false "-Dc_args=-g1 -fsanitize=fuzzer-no-link"

for name in ${TUNERD_FUZZERS:-$(basename -s .c tests/fuzz/*.c)}; do
    say "Fuzzing $name"
    fuzzer=build-fuzz/tests/fuzz/$name
    quietly ninja -C build-fuzz "tests/fuzz/$name"
    mkdir -p "$fuzzer.corpus"
    "${python:?}" -B tests/fuzz/seeds.py "$name" "$fuzzer.corpus"
    if ! "$fuzzer" "$fuzzer.corpus" -max_total_time="${TUNERD_FUZZ_SECONDS:-600}" -max_len=4096 \
        -timeout=60 -rss_limit_mb=4096 -artifact_prefix="$fuzzer." 2>"$fuzzer.log"; then
        tail -n 60 "$fuzzer.log"
        fail "the fuzzer $name has a finding"
    fi
    tail -n 2 "$fuzzer.log"
done
