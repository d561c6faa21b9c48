# shellcheck shell=bash
# Part of ./dev: lint and formatting.

# sources PATTERN: NUL-separated paths.
sources() {
    find "${rooms[@]}" tests -name "$1" -print0 | sort -z
}

# only_includes ALLOWED PATH...: prints the project's and LLVM's headers that do not match ALLOWED.
only_includes() {
    local allowed=$1
    shift
    grep -rnE --include='*.[ch]' '^\s*#\s*include\s*("|<llvm)' "$@" |
        grep -vE "include\\s*[\"<]($allowed)" || true
}

check_includes() {
    local portable='base/|compiler/(front|interp|ir|target)/' strays
    strays=$(
        only_includes 'base/' base
        only_includes "$portable" compiler/{front,interp,ir,target}
        only_includes "$portable|compiler/(compile.h|llvm/)|llvm-c/" compiler/llvm
        only_includes 'base/|compiler/|llvm-c/' compiler
        only_includes "$portable" compiler/compile.h compiler/llvm/jit.h
        only_includes "$portable|compiler/(compile|llvm/jit|foreign/foreign).h|tuner/" tuner
        only_includes 'base/|store/' store
        only_includes "$portable|tuner/|store/|daemon/" daemon
        only_includes 'base/|client/|[a-z0-9]+\.c\.quoted' client
    )
    [[ -z $strays ]] || fail "these includes point the wrong way:"$'\n'"$strays"
}

check_python() {
    need_python ruff==0.17.8 mypy==2.5.0 "$numpy" || fail "could not install ruff and mypy"
    "$python" -m ruff format --check --quiet client/python deploy examples tests
    "$python" -m ruff check --quiet client/python deploy examples tests
    quietly "$python" -m mypy
}

check_dashboard() {
    local warnings
    tsc --project daemon/web
    tidy -quiet -errors daemon/web/*.html
    warnings=$(cat daemon/web/*.css | esbuild --loader=css --log-level=warning 2>&1 >/dev/null)
    [[ -z $warnings ]] || fail "the dashboard's styles have faults:"$'\n'"$warnings"
}

check_daemon_lacks_llvm() {
    local symbols
    symbols=$(nm "$1")
    [[ $symbols != *LLVMContext* ]] || fail "$1 links LLVM, which only workers may"
}

command_lint() {
    need "${test_packages[@]}" clang-format-22 clang-tidy-22 shellcheck node-typescript esbuild tidy
    say "Formatting, scripts and includes"
    sources '*.[ch]' | xargs -0 "$(llvm_tool clang-format)" --dry-run --Werror
    shellcheck --external-sources --check-sourced dev .ci/run daemon/web/embed tests/python/run \
        tests/support/with-postgres tests/soak/*.sh deploy/{bundle/*,debian/p*,slurm/*}
    check_python
    check_dashboard
    check_includes

    say "Compiler warnings"
    # The tests then use what this builds.
    configure_optimised -Dtests=enabled -Dwerror=true
    quietly ninja -C build -k 0 all tests/bench/bench
    check_daemon_lacks_llvm build/tunerd

    say "clang-tidy"
    export -f quietly
    # Huge pages make it about a tenth faster.
    sources '*.c' | GLIBC_TUNABLES=glibc.malloc.hugetlb=1 xargs -0 -n 1 -P "$(nproc)" \
        bash -c 'quietly "$@"' tidy "$(llvm_tool clang-tidy)" --quiet -p build ||
        fail "clang-tidy found faults"
    say "Lint is clean"
}

command_format() {
    need clang-format-22
    sources '*.[ch]' | xargs -0 "$(llvm_tool clang-format)" -i
}
