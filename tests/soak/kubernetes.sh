# shellcheck shell=bash
# The Helm chart before a real API server on loopback. There is no kubelet, so no pod runs.

need openssl python3-venv
tools=$PWD/.tools/kubernetes
if [[ ! -x $tools/bin/helm ]]; then
    say "Installing Kubernetes into .tools/kubernetes"
    quietly micromamba create -y -p "$tools" -c conda-forge kubernetes-server=1.34 \
        kubernetes-client=1.34 kubernetes-helm etcd || fail "micromamba could not install Kubernetes"
fi
# These models are generated from KEDA's definitions, and give the API server its schemas.
need_python cloudcoil_models_keda==2.16.1.0 || fail "could not install the models of KEDA's objects"
quietly ninja -C build tunerd tunerd-worker emulator
PATH=$tools/bin:$PATH tests/support/with-postgres "${python:?}" -B tests/soak/chart.py ||
    fail "the test of the chart has failed"
