gpu_tests = files(
  'amd.c',
  'attributes.c',
  'code.c',
  'extras.c', 'hazards.c',
  'kernels.c',
  'layout.c',
  'link.c',
  'targets.c',
)
llvm_tools_dep = declare_dependency(compile_args: '-DLLVM_BIN="@0@"'.format(llvm_bin))
suites += {'gpu': [gpu_tests + source_helpers, [codegen_dep, support_dep, llvm_tools_dep]]}
