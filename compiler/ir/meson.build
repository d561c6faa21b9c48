compiler_sources += files(
  'affine.c',
  'axes.c',
  'build.c',
  'compose.c',
  'evaluate.c',
  'facts.c',
  'formula.c',
  'ir.c',
  'print.c',
  'reuse.c',
  'simplify.c',
  'verify.c',
)
