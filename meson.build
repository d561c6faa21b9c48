project(
  'tunerd',
  'c',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.0',
  default_options: ['c_std=gnu17', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-DTUNERD_VERSION="@0@"'.format(meson.project_version()),
  '-fopenmp-simd',
  '-Wformat=2',
  '-Wmissing-prototypes',
  '-Wshadow',
  '-Wstrict-prototypes',
  '-Wno-missing-field-initializers',
  language: 'c',
)
if get_option('b_sanitize') != 'none'
  add_project_arguments('-fno-sanitize-recover=all', language: 'c')
endif
root_include = include_directories('.')

# Each room is a library that depends only on the rooms before it.
subdir('base')
subdir('compiler')
subdir('tuner')
subdir('store')
subdir('daemon')
subdir('client')

# The programs are declared here so that they land at the top of the build folder.
programs = [libtunerd]
programs += executable(
  'tunerd-worker',
  'tuner/worker/main.c',
  dependencies: worker_dep,
  link_args: worker_link_args,
  install: true,
)
programs += executable('tunerd', 'daemon/main.c', dependencies: [daemon_dep, allocator_dep], install: true)
programs += executable('tunectl', 'client/tunectl/main.c', dependencies: tunectl_dep, install: true)

# The stand-in GPU drivers, which are never installed. build/emulator is a link to their folder.
subdir('tests/emulator')
programs += custom_target(
  output: 'emulator',
  command: ['ln', '-sfn', 'tests/emulator', '@OUTPUT@'],
  depends: emulator_targets,
  build_by_default: true,
)

subdir('tests/fuzz')

criterion_dep = dependency('criterion', required: get_option('tests'))
if criterion_dep.found()
  subdir('tests')
endif
