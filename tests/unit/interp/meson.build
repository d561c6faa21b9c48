suites += {
  'interp': [files('../../conformance/workload.c', 'interp.c', 'loops.c'), [compiler_dep]],
}
