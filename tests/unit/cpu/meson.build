source_helpers = files('source.c')
suites += {'cpu': [files('lowering.c') + source_helpers, [codegen_dep]]}
