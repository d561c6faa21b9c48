store_deps = [base_dep, dependency('sqlite3', version: '>=3.37')]
store_lib = static_library(
  'store',
  'blobs.c',
  'file.c',
  'jobs.c',
  'kernels.c',
  'leases.c',
  'migrations.c',
  'results.c',
  'sql.c',
  'store.c',
  dependencies: store_deps,
)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
