# The half that needs no LLVM: the daemon links it.
compiler_sources = []
subdir('ir')
subdir('target')
subdir('front')
subdir('interp')

# The half that does: only workers link it.
codegen_sources = []
subdir('llvm')
subdir('cpu')
