# shellcheck shell=bash
# Holds a daemon's answers against its OpenAPI description, with Schemathesis.
# That brings many packages, so it has an environment of its own.

peer=.tools/schemathesis
if [[ ! -d $(echo "$peer"/lib/*/site-packages/schemathesis-4.32.5.dist-info) ]]; then
    need python3-venv
    say "Installing Schemathesis into $peer"
    quietly python3 -m venv "$peer"
    quietly "$peer/bin/python" -m pip install --only-binary :all: schemathesis==4.32.5
fi
quietly ninja -C build tunerd tunerd-worker
"$peer/bin/python" -B tests/soak/api.py build/tunerd || fail "the daemon and its description disagree"
