# shellcheck shell=bash
# The files of deploy/ before the tools that read them. It installs nothing of ours.

need systemd man-db zsh fish curl
ninja -C build tunerd tunectl tunerd-worker
scratch=$(mktemp -d)
daemon=
trap '[[ -z $daemon ]] || kill "$daemon"; rm -rf "$scratch"' EXIT

# promtool comes with the server, which installing would start.
promtool=.tools/prometheus/usr/bin/promtool
if [[ ! -x $promtool ]]; then
    (cd "$scratch" && apt-get -qq download prometheus) || fail "could not download prometheus"
    mkdir -p .tools
    dpkg-deb --extract "$scratch"/prometheus_*.deb .tools/prometheus
fi

say "The unit"
mkdir "$scratch/tunerd.service.d"
sed "s|=/usr/bin/tunerd|=$PWD/build/tunerd|" deploy/systemd/tunerd.service >"$scratch/tunerd.service"
systemd-analyze verify --man=no --recursive-errors=no "$scratch/tunerd.service"
systemd-analyze security --offline=yes --threshold=25 "$scratch/tunerd.service" | tail -n 1
cp deploy/systemd/namespaces.conf "$scratch/tunerd.service.d"
systemd-analyze verify --man=no --recursive-errors=no "$scratch/tunerd.service"

say "The alert rules"
"$promtool" check rules deploy/prometheus/alerts.yml
"$promtool" test rules deploy/prometheus/alerts-test.yml
build/tunerd --listen "unix:$scratch/socket" --store "$scratch/store.db" --devices cpu \
    --log-level error &
daemon=$!
ask() {
    curl --silent --unix-socket "$scratch/socket" --retry 30 --retry-delay 1 --retry-all-errors "$@"
}
ask http://localhost/v1/best >/dev/null
# The first job keeps the second in the queue.
for n in 4000 4001; do
    build/tunectl tune examples/softmax.tile --server "unix:$scratch/socket" --nearest \
        --shape "M=4000,N=$n" >/dev/null
done
ask http://localhost/metrics >"$scratch/metrics"
"$promtool" check metrics <"$scratch/metrics"
while read -r name; do
    grep -qF -- "$name" "$scratch/metrics" || fail "an alert uses $name, which /metrics lacks"
done < <(grep -oE 'tunerd_[a-z_]+|route="[^"]*"' deploy/prometheus/alerts.yml)

say "Manual pages and completions"
share=$scratch/share
python3 -B deploy/manual/write.py build "$share"
for page in "$share"/man/*/*; do
    warnings=$(MANWIDTH=100 man --warnings --local-file "$page" 2>&1 >"$scratch/${page##*/}")
    [[ -z $warnings ]] || fail "$page: $warnings"
done
grep -q -- '--trial-seconds S' "$scratch/tunectl.1" || fail "tunectl(1) lacks an option"
grep -q -- '--sandbox-read PATHS' "$scratch/tunerd.8" || fail "tunerd(8) lacks a setting"

# Each prints what its shell offers at the end of a command line.
offered_by_bash() (
    read -ra COMP_WORDS <<<"$1"
    COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
    # shellcheck disable=SC1090
    source "$share/bash-completion/completions/${COMP_WORDS[0]}"
    "_${COMP_WORDS[0]}" "${COMP_WORDS[0]}" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[@]}"
)

offered_by_fish() {
    HOME=$scratch PATH=$PWD/build:$PATH fish --no-config -c \
        "source $share/fish/vendor_completions.d/${1%% *}.fish; complete -C '$1'" | cut -f 1
}

# It completes only at a terminal, where a tab does so, and ^A then makes the line an echo.
offered_by_zsh() {
    HOME=$scratch timeout 60 zsh -f -s "$share/zsh/vendor-completions" "$1" <<'END'
zmodload zsh/zpty
zpty shell zsh -f -i
zpty -w shell "fpath=($1 \$fpath); autoload compinit; compinit -u -D; bindkey -e; echo RE''ADY"
zpty -r shell seen '*READY*'
zpty -w shell "$2"$'\t\x01'"printf '<%s>' "$'\x05'"; echo DO''NE"
zpty -r shell seen '*DONE*'
print -r -- ${${seen##*<}%%>*}
END
}

while IFS=: read -r line wanted; do
    for shell in bash fish zsh; do
        offered=$("offered_by_$shell" "$line" </dev/null)
        [[ ${offered%=} == "$wanted" ]] || fail "$shell completes '$line' with '$offered'"
    done
done <<'END'
tunectl exp:export
tunectl tune k.tile --trial-s:--trial-seconds
tunectl compile --emit ll:llvm
tunectl token rev:revoke
tunerd --tune-m:--tune-misses
END
