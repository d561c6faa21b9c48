suites += {
  'conformance': [
    files(
      'control.c',
      'dots.c',
      'elementwise.c',
      'executor.c',
      'generator.c',
      'gpu_dots.c',
      'gpu_memory.c',
      'gpu_tiles.c',
      'gpu_waste.c',
      'indexed.c',
      'nvidia.c',
      'random.c',
      'shapes.c',
      'suite.c',
      'windows.c',
      'workload.c',
      'writer.c',
    ),
    [codegen_dep, cuda_dep, support_dep],
  ],
}
