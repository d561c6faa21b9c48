codegen_sources += files(
  'access.c',
  'convert.c',
  'elementwise.c',
  'emitter.c',
  'exponential.c',
  'floats.c',
  'flow.c',
  'jit.c',
  'remainder.c',
  'scalars.c',
  'trigonometry.c',
)
