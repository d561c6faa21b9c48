client_deps = [base_dep, dependency('libcurl', version: '>=7.66')]
client_lib = static_library(
  'client',
  'events.c',
  'handle.c',
  'routes.c',
  'transport.c',
  dependencies: client_deps,
)
client_dep = declare_dependency(link_with: client_lib, dependencies: client_deps)

# The installed library shows only what tunerd.h declares.
libtunerd = shared_library(
  'tunerd',
  link_whole: client_lib,
  dependencies: client_deps,
  link_args: '-Wl,--version-script=' + meson.current_source_dir() / 'libtunerd.map',
  link_depends: 'libtunerd.map',
  soversion: '0',
  version: meson.project_version(),
  install: true,
  install_tag: 'libtunerd',
)
install_headers('tunerd.h')
import('pkgconfig').generate(
  name: 'tunerd',
  description: 'Client of the tunerd autotuning service',
  libraries: ['-L${libdir}', '-ltunerd'],
)

# The fixed parts of exported libraries: NAME.c.in becomes the string literal NAME.c.quoted.
quote = generator(
  find_program('sed'),
  arguments: ['-f', meson.current_source_dir() / 'export/runtime/quote.sed', '@INPUT@'],
  output: '@BASENAME@.quoted',
  capture: true,
)
export_runtime = []
foreach name : ['common', 'cpu', 'cuda', 'dispatch', 'gpu', 'hip', 'modules', 'narrow', 'ratio']
  export_runtime += quote.process('export/runtime' / name + '.c.in')
endforeach

# Other tuners' files and our own, read and written with no daemon.
formats_deps = [base_dep, dependency('zlib')]
formats_lib = static_library(
  'formats',
  'formats/csv.c',
  'formats/import.c',
  'formats/kernel_tuner.c',
  'formats/layout.c',
  'formats/lock.c',
  'formats/peers.c',
  'formats/stream.c',
  'formats/t4.c',
  'formats/trials.c',
  dependencies: formats_deps,
)
formats_dep = declare_dependency(link_with: formats_lib, dependencies: formats_deps)

tunectl_lib = static_library(
  'tunectl',
  export_runtime,
  'export/c_formula.c',
  'export/c_library.c',
  'export/c_names.c',
  'export/c_platform.c',
  'export/c_signature.c',
  'export/variants.c',
  'tunectl/access.c',
  'tunectl/backup.c',
  'tunectl/cli.c',
  'tunectl/commands.c',
  'tunectl/compare.c',
  'tunectl/encoding.c',
  'tunectl/explain.c',
  'tunectl/export.c',
  'tunectl/headers.c',
  'tunectl/import.c',
  'tunectl/library.c',
  'tunectl/lists.c',
  'tunectl/numerals.c',
  'tunectl/once.c',
  'tunectl/options.c',
  'tunectl/plan.c',
  'tunectl/plot.c',
  'tunectl/points.c',
  'tunectl/private.c',
  'tunectl/progress.c',
  'tunectl/report.c',
  'tunectl/request.c',
  'tunectl/scripting.c',
  'tunectl/selection.c',
  'tunectl/shapes.c',
  'tunectl/source.c',
  'tunectl/sweep.c',
  'tunectl/targets.c',
  'tunectl/terminal.c',
  'tunectl/tune.c',
  dependencies: [client_dep, formats_dep],
)
tunectl_dep = declare_dependency(link_with: tunectl_lib, dependencies: [client_dep, formats_dep])
