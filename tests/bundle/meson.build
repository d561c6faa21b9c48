# The one command of ./dev bundle.
self_check = executable(
  'self-check',
  'child.c',
  'cublas.c',
  'gpu.c',
  'main.c',
  'problem.c',
  'python.c',
  'race.c',
  'report.c',
  'tensor.c',
  'tuning.c',
  dependencies: [client_dep, cuda_dep],
)

stand_in_cublas = shared_module(
  'stand-in-cublas',
  'checks/stand_in_cublas.c',
  link_with: stand_in_cuda,
  dependencies: base_dep,
)
test(
  'bundle',
  executable('test-bundle', 'checks/bundle.c', 'tensor.c', dependencies: support_dep),
  env: test_env,
  depends: [programs, self_check, stand_in_cublas, suite_programs['conformance']],
  timeout: 900,
)
