compiler_sources += files(
  'affine.c',
  'axes.c',
  'build.c',
  'evaluate.c',
  'facts.c',
  'ir.c',
  'print.c',
  'simplify.c',
  'verify.c',
)
