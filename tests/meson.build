test_env = environment({
  'ASAN_OPTIONS': 'abort_on_error=1',
  'UBSAN_OPTIONS': 'print_stacktrace=1:abort_on_error=1',
  'TUNERD_TEST_BUILD': meson.project_build_root(),
  'TUNERD_TEST_SOURCE': meson.project_source_root(),
})

# A folder below lists each Criterion program as `suites += {NAME: [sources, dependencies]}`.
suites = {}
subdir('support')
foreach room : ['base', 'ir', 'front', 'interp', 'llvm', 'cpu', 'gpu', 'tuner', 'store', 'daemon', 'client']
  subdir('unit' / room)
endforeach
subdir('emulator/checks')
subdir('conformance')
subdir('service')
subdir('access')
subdir('sandbox')
subdir('examples')
subdir('python')
subdir('bench')

suite_programs = {}
foreach name, suite : suites
  # Criterion's macros are slow to optimise, and the tests spend their time in the libraries.
  program = executable(
    'test-' + name,
    suite[0],
    dependencies: [criterion_dep, suite[1]],
    override_options: ['optimization=0'],
  )
  test(name, program, env: test_env, depends: programs, timeout: 900)
  suite_programs += {name: program}
endforeach

# The store's suite again, on the other database. `./dev soak postgres` does so with the service's.
test(
  'store-postgres',
  with_postgres,
  args: [suite_programs['store'], '--filter', '!(opening)/*'],
  env: test_env,
  depends: programs,
  timeout: 900,
)

# It holds one of those programs.
subdir('bundle')
