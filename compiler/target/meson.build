compiler_sources += files(
  'code_object.c',
  'cpu_knobs.c',
  'gpu_knobs.c',
  'narrow.c',
  'record.c',
  'schedule.c',
  'target.c',
)
