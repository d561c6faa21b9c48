# Criterion tests that fail when they miss a target, so that they can use tests/support.
# `./dev bench` builds and runs them; `meson test` does not.
executable(
  'bench',
  files(
    '../unit/tuner/landscape.c',
    'compile.c',
    'exported.c',
    'gemm.c',
    'memory.c',
    'openblas.c',
    'ptx.c',
    'report.c',
    'search.c',
    'tuning.c',
  ),
  dependencies: [support_dep, tuner_dep, emulator_dep, cc.find_library('dl', required: false)],
  build_by_default: false,
)
