suites += {'cpu': [files('lowering.c'), [codegen_dep]]}
