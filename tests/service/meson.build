suites += {
  'service': [
    files('faults.c', 'fixture.c', 'http.c', 'jobs.c', 'kernels.c', 'life.c', 'once.c', 'results.c'),
    [support_dep],
  ],
}
