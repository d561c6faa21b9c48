# The one command of ./dev bundle.
self_check = executable(
  'self-check',
  'blas.c',
  'child.c',
  'cublas.c',
  'gpu.c',
  'main.c',
  'problem.c',
  'python.c',
  'race.c',
  'report.c',
  'rocblas.c',
  'tensor.c',
  'tuning.c',
  dependencies: [client_dep, drivers_dep],
)

stand_in_blas = shared_module(
  'stand-in-blas',
  'checks/stand_in_blas.c',
  link_with: [stand_in_cuda, stand_in_hip],
  dependencies: base_dep,
)
test(
  'bundle',
  executable('test-bundle', 'checks/bundle.c', 'tensor.c', dependencies: support_dep),
  env: test_env,
  depends: [programs, self_check, stand_in_blas, suite_programs['conformance']],
  timeout: 900,
)
