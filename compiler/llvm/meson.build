codegen_sources += files('emitter.c', 'jit.c')
