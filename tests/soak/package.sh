# shellcheck shell=bash
# Installs the Debian package, uses it with the checkout out of sight, and purges it. It needs root.

if ((EUID != 0)) || dpkg-query --show tunerd >/dev/null 2>&1 || getent passwd tunerd >/dev/null ||
    [[ -e /var/lib/tunerd || -e /etc/tunerd ]]; then
    say "Skipping: this needs root, on a machine that has no tunerd of its own"
    return
fi
need systemd curl
command_package
package=build/dist/tunerd_$(build/tunerd --version | cut -d " " -f 2)_amd64.deb
scratch=$(mktemp -d)
chmod 755 "$scratch"
daemon=

clean_up() {
    [[ -z $daemon ]] || { kill "$daemon" && wait "$daemon"; } || true
    rm -rf "$scratch" /var/lib/tunerd
    dpkg --purge tunerd >/dev/null 2>&1
    userdel tunerd
}
trap clean_up EXIT

# become USER COMMAND...: with nothing of root's, where an empty folder covers the checkout.
become() {
    local user=$1
    shift
    # shellcheck disable=SC2016
    exec unshare --mount sh -c 'mount -t tmpfs none "$0" && cd / && exec "$@"' "$PWD" \
        setpriv --reuid "$user" --regid "$(id -g "$user")" --init-groups --no-new-privs \
        env -i PATH=/usr/bin:/bin HOME="$scratch/$user" "$@"
}

as() (
    become "$@"
)

say "Installing $package"
dpkg --install "$package"
systemd-analyze verify --recursive-errors=no tunerd.service
install -d -o nobody "$scratch/nobody"
cat >"$scratch/twice.c" <<'END'
//@autotune(STEP in [1, 4]) @require(N % STEP == 0)
//@kernel twice(x: tensor<f32>[N], y: tensor<f32>[N], N: i32)
void twice(const float *x, float *y, int N) {
    for (int i = 0; i < N; i += STEP)
        for (int j = i; j < i + STEP; j++)
            y[j] = 2 * x[j];
}
END
chmod 644 "$scratch/twice.c"

tune_both() {
    as nobody "$@" tunectl tune /usr/share/doc/tunerd/examples/gemm.tile --device cpu \
        --shape M=256,N=256,K=256 --trials 2
    as nobody "$@" tunectl tune "$scratch/twice.c" --device cpu --shape N=4096
}

say "Tuning as nobody, with a private daemon"
tune_both
as nobody tunectl stop
as nobody man --where tunerd tunectl
as nobody cat /etc/tunerd/admin-token 2>/dev/null && fail "anyone can read the token"

# Runs the unit's command as its user, and sets $url for a client's environment.
start_service() {
    local start
    read -ra start < <(sed -n 's/^ExecStart=//p' /lib/systemd/system/tunerd.service)
    : >"$scratch/log"
    become tunerd "${start[@]}" --listen 127.0.0.1:0 2>"$scratch/log" &
    daemon=$!
    until url=$(grep -o 'listening on .*' "$scratch/log"); do
        kill -0 "$daemon" || fail "it did not start: $(<"$scratch/log")"
        sleep 0.2
    done
    url=TUNERD_URL=${url##* }
}

stop_service() {
    kill "$daemon"
    wait "$daemon"
    daemon=
}

ask() {
    as nobody "$url" "TUNERD_TOKEN=$token" tunectl "$@"
}

say "Tuning through the service's command, as its user"
token=$(</etc/tunerd/admin-token)
install -d -o tunerd -m 700 /var/lib/tunerd
start_service
grep 'workers run under' "$scratch/log"
as nobody "$url" tunectl devices 2>/dev/null && fail "the service is open to all"
tune_both "$url" "TUNERD_TOKEN=$token"
ask backup "$scratch/nobody/backup.db"
results=$(ask results --json)

say "Upgrading under the running daemon"
dpkg --install "$package"
[[ $(</etc/tunerd/admin-token) == "$token" ]] || fail "an upgrade changed the token"
ask tune "$scratch/twice.c" --device cpu --shape N=64
[[ $(ask results --json) != "$results" ]] || fail "the new result is missing"

say "Restoring the backup, as docs/operating.md says"
stop_service
(cd /var/lib/tunerd && mkdir old && mv store.db* old)
install -o tunerd -g tunerd -m 600 "$scratch/nobody/backup.db" /var/lib/tunerd/store.db
start_service
[[ $(ask results --json) == "$results" ]] || fail "the restored store has other results"
stop_service

say "Purging"
dpkg --purge tunerd
[[ ! -e /etc/tunerd && ! -e /usr/bin/tunerd ]] || fail "the purge left files"
[[ -f /var/lib/tunerd/store.db ]] || fail "the purge took the store"
