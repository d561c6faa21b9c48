gpu_tests = files('attributes.c', 'code.c', 'hazards.c', 'kernels.c', 'layout.c')
suites += {'gpu': [gpu_tests + source_helpers, [codegen_dep]]}
