# shellcheck shell=bash
# Part of ./dev: what it installs, from Debian, PyPI and conda-forge.

build_packages=(gcc g++ meson ninja-build pkg-config llvm-22-dev lld-22 libcurl4-openssl-dev
    libgnutls28-dev libinih-dev libjansson-dev libjemalloc-dev liblz4-dev libmicrohttpd-dev libpq-dev
    libseccomp-dev libsodium-dev libsqlite3-dev libxxhash-dev libzstd-dev zlib1g-dev node-d3)
test_packages=("${build_packages[@]}" cmake libcriterion-dev patchelf postgresql)

# The first of these programs that is version 22 of an LLVM tool.
llvm_tool() {
    local name
    for name in "$1-22" "$1"; do
        if [[ $("$name" --version 2>/dev/null) =~ (^|version\ )22\. ]]; then
            echo "$name"
            return
        fi
    done
    return 1
}

llvm_config() {
    local tool
    tool=$(llvm_tool llvm-config) && "$tool" "$@"
}

links_with() {
    [[ $(cc -print-file-name="$1") == /* ]]
}

# Looks for what a Debian package provides, so that the answer holds on any system.
have() {
    case $1 in
    gcc) command -v cc ;;
    g++) links_with libstdc++.so ;;
    ninja-build) command -v ninja ;;
    llvm-22-dev) [[ -f $(llvm_config --includedir)/llvm-c/Core.h ]] ;;
    lld-22) [[ -x $(llvm_config --bindir)/ld.lld ]] ;;
    libclang-rt-22-dev) compgen -G "$(clang-22 -print-resource-dir)/lib/*/libclang_rt.fuzzer*" ;;
    clang-*-22) llvm_tool "${1%-22}" ;;
    libcurl4-openssl-dev) pkg-config libcurl ;;
    libgnutls28-dev) pkg-config gnutls ;;
    zlib1g-dev) pkg-config zlib ;;
    nginx-light) [[ -x /usr/sbin/nginx ]] ;;
    postgresql) compgen -G '/usr/lib/postgresql/*/bin/initdb' || command -v initdb ;;
    dpkg-dev) command -v dpkg-shlibdeps ;;
    iproute2) command -v ip ;;
    man-db) command -v man ;;
    slurm-client) command -v sbatch ;;
    systemd) command -v systemd-analyze ;;
    xz-utils) command -v xz ;;
    python3-venv) python3 -c 'import ensurepip' ;;
    node-d3) [[ -f /usr/share/nodejs/d3/dist/d3.min.js ]] ;;
    node-typescript) command -v tsc ;;
    libopenblas-dev) links_with libopenblas.so.0 ;;
    lib*-dev)
        local name=${1%-dev}
        pkg-config "$name" || pkg-config "${name#lib}"
        ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

need() {
    local package missing=() as_root=()
    for package; do
        have "$package" || missing+=("$package")
    done
    ((${#missing[@]})) || return 0

    if [[ ! -e /etc/debian_version ]] || ! command -v apt-get >/dev/null; then
        fail "install this system's equivalents of these Debian packages: ${missing[*]}"
    fi
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "as root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    say "Installing ${missing[*]}"
    local apt=("${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq
        -o DPkg::Lock::Timeout=300 -o Dpkg::Use-Pty=0)
    # One broken source of packages need not stop the others from serving.
    "${apt[@]}" update || true
    "${apt[@]}" install --yes --no-install-recommends "${missing[@]}" >/dev/null ||
        fail "could not install ${missing[*]} (Debian 12 has LLVM 22 in bookworm-security)"
}

python=.tools/python/bin/python
numpy=numpy==2.4.6
triton=triton==3.9.0
pytest=pytest==9.2.0

# need_python NAME==VERSION...: installs PyPI packages into .tools/python.
need_python() {
    local package missing=()
    for package; do
        compgen -G ".tools/python/lib/*/site-packages/${package/==/-}.dist-info" >/dev/null ||
            missing+=("$package")
    done
    ((${#missing[@]})) || [[ ! -x $python ]] || return 0
    need python3-venv
    say "Installing $* into .tools/python"
    quietly python3 -m venv .tools/python &&
        quietly timeout 240 "$python" -m pip install --only-binary :all: --retries 1 "$@"
}

# The emulator is checked on other compilers' code, and our PTX by ptxas. All are optional.
try_for_triton() {
    (need_python "$triton") || say "Skipping what needs Triton, which could not be installed"
}

# Debian's HIP is only unpacked: installing it would bring a second LLVM, and show in every test.
unpack_hip() {
    local package packages=(libamdhip64-dev libamdhip64-5 libhsa-runtime64-1 libhsakmt1 libdrm2
        libdrm-amdgpu1 libelf1 libnuma1)
    mkdir -p .tools/hip.part
    (cd .tools/hip.part && timeout 120 apt-get -qq download "${packages[@]}" 2>/dev/null) || return 1
    for package in .tools/hip.part/*.deb; do
        dpkg-deb --extract "$package" .tools/hip.part && rm "$package" || return 1
    done
    mv .tools/hip.part .tools/hip
}

try_for_hip() {
    [[ -d .tools/hip ]] || unpack_hip ||
        say "Skipping what needs Debian's HIP, which could not be downloaded"
}

# PyPI's PyTorch brings gigabytes of CUDA with it, so this one is conda-forge's.
try_for_torch() {
    [[ -x .tools/torch/bin/python ]] && return
    say "Installing PyTorch into .tools/torch"
    # NumPy's own build has OpenBLAS, so the two peers do not share one library.
    quietly micromamba create -y -p "$root/.tools/torch" -c conda-forge pytorch-cpu pip &&
        quietly .tools/torch/bin/python -m pip install --force-reinstall "$numpy" && return
    say "Skipping what needs PyTorch, which micromamba could not install"
    return 1
}

# If PyTorch is there, it gets what the Python package's tests and benchmark need beside it.
equip_torch() {
    [[ -x .tools/torch/bin/python ]] || return 0
    compgen -G ".tools/torch/lib/*/site-packages/${pytest/==/-}.dist-info" >/dev/null &&
        compgen -G ".tools/torch/lib/*/site-packages/${triton/==/-}.dist-info" >/dev/null && return
    quietly .tools/torch/bin/python -m pip install --only-binary :all: "$triton" "$pytest" ||
        fail "could not install Triton and pytest into .tools/torch"
}

# need_for_python_suites [SUITE...]: all suites, if none is named.
need_for_python_suites() {
    [[ ${*:-python} == *python* ]] || return 0
    need openssl
    need_python "$numpy" "$pytest" || fail "could not install NumPy and pytest"
    try_for_triton
    equip_torch
}

# With no CUDA Toolkit, NVIDIA's wheel compiles the tests' CUDA C.
try_for_nvrtc() {
    ! have nvcc && [[ -z ${CUDA_HOME:-}${CUDA_PATH:-} && ! -d /usr/local/cuda ]] || return 0
    if (need_python nvidia_cuda_nvrtc==13.0.88); then
        CUDA_HOME=$(compgen -G "$root/.tools/python/lib/*/site-packages/nvidia/cu13")
        export CUDA_HOME
    else
        say "Skipping what needs NVRTC, which could not be installed"
    fi
}

look_for_toolkit() {
    local tool
    for tool in nvcc ptxas; do
        have "$tool" || say "Skipping the tests that need $tool, which is not on the PATH"
    done
}
