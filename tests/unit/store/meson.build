suites += {
  'store': [files('blobs.c', 'copy.c', 'fixture.c', 'fleet.c', 'jobs.c', 'open.c', 'results.c', 'retention.c'), [store_dep, support_dep]],
}
