# shellcheck shell=bash
# Compiles HIP sources with a real hiprtc: that of ROCM_PATH, or else conda-forge's, in .tools/rocm.

rocm=${ROCM_PATH:-${root:?}/.tools/rocm}
if [[ ! -d $rocm ]]; then
    say "Installing hiprtc into $rocm"
    quietly micromamba create -y -p "$rocm" -c conda-forge hip-runtime-amd=6.3.3 ||
        fail "micromamba could not install hiprtc; set ROCM_PATH to an installed ROCm"
fi
quietly ninja -C build "${programs[@]:?}" tests/test-foreign
report=$(ROCM_PATH=$rocm TUNERD_TEST_BUILD=$root/build TUNERD_TEST_SOURCE=$root \
    build/tests/test-foreign --verbose --filter 'gpu_sources/hip*' 2>&1) || true
echo "$report"
[[ $report == *"Passing: 1 | Failing: 0"* ]] || fail "the test of HIP failed, or was skipped"
