suites += {'examples': [files('library.c'), [support_dep, compiler_dep]]}
