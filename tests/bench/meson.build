# Criterion tests that fail when they miss a target, so that they can use tests/support.
# `./dev bench` builds and runs them; `meson test` does not.
executable(
  'bench',
  files(
    '../service/external_fixture.c',
    '../service/fixture.c',
    '../unit/tuner/landscape.c',
    'compile.c',
    'exported.c',
    'gemm.c',
    'lookup.c',
    'memory.c',
    'openblas.c',
    'ptx.c',
    'race.c',
    'report.c',
    'rows.c',
    'search.c',
    'torch.c',
    'tuning.c',
  ),
  dependencies: [dependency('openmp'), support_dep, store_dep, tuner_dep, emulator_dep, cc.find_library('dl', required: false)],
  build_by_default: false,
)
