suites += {
  'front': [
    files(
      'attributes.c',
      'checking.c',
      'diagnostics.c',
      'foreign.c',
      'forms.c',
      'grid.c',
      'harness.c',
      'heading.c',
      'identity.c',
      'limits.c',
      'manual.c',
      'meaning.c',
      'mutation.c',
      'operations.c',
      'records.c',
      'refusals.c',
      'snippets.c',
    ),
    [compiler_dep],
  ],
}
