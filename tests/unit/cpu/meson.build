source_helpers = files('source.c')
suites += {'cpu': [files('choices.c', 'lowering.c') + source_helpers, [codegen_dep]]}
