# shellcheck shell=bash
# Has the real Kernel Tuner replay our exported caches, check our T4, and write files that we import.
# It brings SciPy and more, so it has an environment of its own.

peer=.tools/kernel-tuner
if [[ ! -d $(echo "$peer"/lib/*/site-packages/kernel_tuner-1.5.0.dist-info) ]]; then
    need python3-venv
    say "Installing Kernel Tuner into $peer"
    quietly python3 -m venv "$peer"
    quietly "$peer/bin/python" -m pip install --only-binary :all: kernel_tuner==1.5.0
fi
quietly ninja -C build tunerd tunectl tunerd-worker
"$peer/bin/python" -B tests/soak/kernel_tuner_replay.py build/tunectl ||
    fail "Kernel Tuner and tunerd disagree"
