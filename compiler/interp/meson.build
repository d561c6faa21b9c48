compiler_sources += files(
  'box.c',
  'dot.c',
  'indexed.c',
  'interp.c',
  'loops.c',
  'reports.c',
  'routine.c',
  'tiles.c',
)
