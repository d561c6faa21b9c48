programs += executable(
  'mock-worker',
  'mock_worker.c',
  dependencies: worker_dep,
  link_args: worker_link_args + ['-Wl,--wrap=compile_kernel'],
)

suites += {
  'tuner': [
    files(
      'checks.c',
      'cluster.c',
      'duel.c',
      'evidence.c',
      'explain.c',
      'faults.c',
      'gate.c',
      'guided.c',
      'hip_header.c',
      'kept.c',
      'landscape.c',
      'once.c',
      'placement.c',
      'request.c',
      'rig.c',
      'search.c',
      'team.c',
      'timing.c',
      'verify.c',
    ),
    [tuner_dep, verify_dep, support_dep, declare_dependency(link_args: '-Wl,--wrap=schedule_cautious')],
  ],
}
