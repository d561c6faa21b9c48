store_deps = [base_dep, dependency('sqlite3', version: '>=3.37')]
store_lib = static_library(
  'store',
  'blobs.c',
  'demand.c',
  'driver.c',
  'file.c',
  'handouts.c',
  'history.c',
  'jobs.c',
  'kernels.c',
  'leases.c',
  'migrations.c',
  'neighbours.c',
  'results.c',
  'schema.c',
  'sql.c',
  'sqlite.c',
  'store.c',
  'variants.c',
  dependencies: store_deps,
)
store_dep = declare_dependency(link_with: store_lib, dependencies: store_deps)
