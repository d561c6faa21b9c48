shared_object = files('shared_object.c')
suites += {
  'client': [
    files(
      'c_formula.c',
      'c_library.c',
      'events.c',
      'formats.c',
      'libtunerd.c',
      'npy.c',
      'options.c',
      'plot.c',
      'report.c',
      'shapes.c',
      'source.c',
      'terminal.c',
    ) + shared_object,
    [tunectl_dep, support_dep],
  ],
}
