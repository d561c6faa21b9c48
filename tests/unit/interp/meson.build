suites += {'interp': [files('loops.c'), [compiler_dep]]}
