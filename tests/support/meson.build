support_deps = [base_dep, criterion_dep, dependency('libcurl'), dependency('sqlite3')]
support_lib = static_library(
  'support',
  'daemon.c',
  'database.c',
  'expect.c',
  'folder.c',
  'process.c',
  c_args: '-DFIRST_STORE_DUMP="@0@"'.format(meson.current_source_dir() / 'store-v1.sql'),
  dependencies: support_deps,
)
support_dep = declare_dependency(link_with: support_lib, dependencies: support_deps)
with_postgres = find_program('with-postgres')
