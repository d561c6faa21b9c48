suites += {
  'conformance': [
    files(
      'control.c',
      'dots.c',
      'elementwise.c',
      'executor.c',
      'generator.c',
      'indexed.c',
      'random.c',
      'shapes.c',
      'suite.c',
      'windows.c',
      'workload.c',
      'writer.c',
    ),
    [codegen_dep],
  ],
}
