suites += {'llvm': [files('accuracy.c', 'elementwise.c', 'probe.c', 'samples.c'), [codegen_dep]]}
