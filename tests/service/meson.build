suites += {
  'service': [
    files('faults.c', 'fixture.c', 'http.c', 'jobs.c', 'kernels.c', 'life.c', 'once.c', 'results.c'),
    [support_dep],
  ],
  'upkeep': [files('external_fixture.c', 'fixture.c', 'kills.c', 'upkeep.c'), [support_dep]],
  'fleet': [
    files('external.c', 'external_fixture.c', 'fixture.c', 'lookups.c', 'scheduling.c', 'watching.c')
    + files('dashboard.c', 'placing.c'),
    [support_dep],
  ],
  'formats': [
    files('external_fixture.c', 'fixture.c', 'imports.c', 'locks.c', 'tunectl_support.c'),
    [support_dep],
  ],
  'foreign': [
    files('fixture.c', 'foreign.c', 'foreign_gpu.c', 'gpu_fixture.c', 'tunectl_support.c') + shared_object,
    [support_dep, stand_ins_dep],
  ],
  'gpu-service': [
    files('amd_gpus.c', 'fixture.c', 'gpu_faults.c', 'gpu_fixture.c', 'gpu_search.c', 'gpus.c'),
    [support_dep],
  ],
  'tunectl': [
    files(
      'export.c',
      'export_cuda.c',
      'export_hip.c',
      'installed.c',
      'reports.c',
      'tunectl.c',
      'tunectl_farm.c',
      'tunectl_fleet.c',
      'tunectl_gpu.c',
      'tunectl_private.c',
      'tunectl_support.c',
      'tunectl_targets.c',
    ) + shared_object,
    [tunectl_dep, support_dep, stand_ins_dep, declare_dependency(link_with: stand_in_hip)],
  ],
}

# The same daemon, one migration later.
tunerd_next = executable('tunerd-next', '../../daemon/main.c', 'next_schema.c', dependencies: daemon_dep)
test(
  'postgres',
  with_postgres,
  args: executable(
    'test-postgres',
    files('batch.c', 'cluster.c', 'external_fixture.c', 'fixture.c', 'gpu_fixture.c', 'migrate.c', 'postgres.c'),
    dependencies: [criterion_dep, support_dep],
    override_options: ['optimization=0'],
  ),
  env: test_env,
  depends: programs + tunerd_next,
  timeout: 900,
)
