suites += {
  'front': [
    files(
      'attributes.c',
      'checking.c',
      'diagnostics.c',
      'examples.c',
      'grid.c',
      'harness.c',
      'identity.c',
      'limits.c',
      'meaning.c',
      'mutation.c',
    ),
    [compiler_dep],
  ],
}
