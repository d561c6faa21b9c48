codegen_sources += files(
  'convert.c',
  'elementwise.c',
  'emitter.c', 'flow.c',
  'exponential.c',
  'floats.c',
  'jit.c',
  'trigonometry.c',
)
