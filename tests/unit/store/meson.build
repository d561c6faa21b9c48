suites += {
  'store': [files('blobs.c', 'fixture.c', 'fleet.c', 'jobs.c', 'open.c', 'results.c'), [store_dep, support_dep]],
}
