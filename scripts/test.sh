# shellcheck shell=bash
# Part of ./dev: tests, soaks and benchmarks.

passed=0
failed=0

# Meson passes over a name that it does not know.
check_suite_names() {
    local name known
    known=$(meson test -C "$1" --no-rebuild --list)
    for name in "${@:2}"; do
        grep -qxF -- "$name" <<<"$known" || misuse "unknown suite $name (known: ${known//$'\n'/ })"
    done
}

# run_suites FOLDER [SUITE...]: adds to the totals.
run_suites() {
    local folder=$1 log=$1/meson-logs/testlog.txt failed_before=$failed status=0 good bad
    check_suite_names "$@"
    shift
    rm -f "$log"
    meson test -C "$folder" --print-errorlogs --timeout-multiplier "${TUNERD_TEST_SCALE:-1}" "$@" ||
        status=$?
    [[ -f $log ]] || fail "the tests in $folder/ did not start"
    while read -r good bad; do
        ((good + bad > 0)) || fail "a suite ran no tests: see $log"
        passed=$((passed + good))
        failed=$((failed + bad))
    done < <(sed -nE 's/.*Synthesis: .*Passing: ([0-9]+) \| Failing: ([0-9]+).*/\1 \2/p' "$log")
    # A suite that was killed, or that leaked, fails with no failing test to its name.
    ((status == 0 || failed > failed_before)) || failed=$((failed + 1))
}

report_totals() {
    printf '\n%d passed, %d failed\n' "$passed" "$failed"
    ((passed > 0 && failed == 0))
}

# These spend their time in LLVM and the emulators, and would take CI too long under sanitizers.
heavy_suites=(amd-emulator bundle conformance emulator examples foreign gpu-service llvm
    python python-torch tunectl)

test_plainly() {
    say "Testing"
    configure_optimised -Dtests=enabled
    run_suites build "$@"
}

test_under_sanitizers() {
    say "Testing under ASan and UBSan"
    configure build-sanitize -Dtests=enabled -Db_sanitize=address,undefined -Db_lundef=false \
        -Doptimization=1 -Ddebug=false -Dc_args=-g1
    run_suites build-sanitize "$@"
}

# Runs each suite once: a heavy one plainly, and any other under the sanitizers.
test_each_once() {
    local name all=() heavy=() light=()
    configure_optimised -Dtests=enabled
    check_suite_names build "$@"
    (($#)) || mapfile -t all < <(meson test -C build --no-rebuild --list)
    for name in "$@" "${all[@]}"; do
        if [[ " ${heavy_suites[*]} " == *" $name "* ]]; then
            heavy+=("$name")
        else
            light+=("$name")
        fi
    done
    ((${#heavy[@]} == 0)) || test_plainly "${heavy[@]}"
    ((${#light[@]} == 0)) || test_under_sanitizers "${light[@]}"
}

command_test() {
    local argument how=test_each_once suites=()
    for argument; do
        case $argument in
        --plain | --sanitize)
            [[ $how == test_each_once ]] || misuse "--plain and --sanitize exclude each other"
            [[ $argument == --plain ]] && how=test_plainly || how=test_under_sanitizers
            ;;
        -*) misuse "unknown option $argument" ;;
        *) suites+=("$argument") ;;
        esac
    done
    need "${test_packages[@]}"
    if [[ " ${suites[*]:-emulator} " == *"emulator "* ]]; then
        try_for_triton
    fi
    try_for_hip
    [[ " ${suites[*]:-foreign} " != *" foreign "* ]] || try_for_nvrtc
    need_python "$numpy" || fail "could not install NumPy"
    need_for_python_suites "${suites[@]}"
    look_for_toolkit
    "$how" "${suites[@]}"
    report_totals
}

# A name is a script in tests/soak, which can use this one's functions, or else a suite.
command_soak() {
    local name suites=()
    # shellcheck disable=SC2046 # the names have no spaces
    (($#)) || set -- front llvm conformance amd-emulator emulator python python-torch upkeep \
        $(basename -s .sh tests/soak/*.sh)
    need "${test_packages[@]}"
    [[ " $* " != *" python-torch "* ]] || try_for_torch || true
    [[ " $* " != *" python "* ]] || need git
    need_for_python_suites "$@"
    configure_optimised -Dtests=enabled
    for name; do
        if [[ -f tests/soak/$name.sh ]]; then
            say "Soak: $name"
            # shellcheck disable=SC1090
            (source "tests/soak/$name.sh")
            passed=$((passed + 1))
        else
            suites+=("$name")
        fi
    done
    ((${#suites[@]} == 0)) || TUNERD_TEST_SCALE=${TUNERD_TEST_SCALE:-50} run_suites build "${suites[@]}"
    report_totals
}

command_bench() {
    local name status=0
    (($#)) || set -- "${benchmarks[@]}"
    for name; do
        [[ " ${benchmarks[*]} " == *" $name "* ]] || misuse "unknown benchmark $name"
    done
    need "${test_packages[@]}" libopenblas-dev
    [[ " $* " != *" lookup "* ]] || need wrk nginx-light
    [[ " $* " != *" fleet "* ]] || need python3
    if [[ " $* " =~ " "(ptx|compile)" " ]]; then
        try_for_triton
    fi
    configure_optimised -Dtests=enabled
    ninja -C build "${programs[@]}" tests/bench/bench
    for name; do
        say "Benchmark: $name"
        [[ $name != @(torch|examples|triton) ]] || try_for_torch || continue
        if [[ $name == examples ]]; then
            PYTHONPATH=examples .tools/torch/bin/python -B tests/bench/examples.py || status=1
        elif [[ $name == fleet ]]; then
            ninja -C build tests/unit/tuner/mock-worker
            PYTHONPATH=tests/soak TUNERD_TEST_FSYNC=on \
                tests/support/with-postgres python3 -B tests/bench/fleet.py || status=1
        elif [[ $name == triton ]]; then
            equip_torch
            PYTHONPATH=client/python:tests/python TRITON_INTERPRET=1 TUNERD_TEST_TORCH=1 \
                .tools/torch/bin/python -B tests/bench/triton_call.py || status=1
        else
            TUNERD_TEST_BUILD=$root/build TUNERD_TEST_SOURCE=$root \
                build/tests/bench/bench --filter "bench/$name" || status=1
        fi
    done
    return "$status"
}
