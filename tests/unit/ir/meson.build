suites += {'ir': [files('facts.c', 'sample.c', 'simplify.c', 'verify.c'), [compiler_dep]]}
