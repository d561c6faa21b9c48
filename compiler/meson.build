# The half that needs no LLVM: the daemon links it.
compiler_sources = []
subdir('ir')
subdir('target')
subdir('front')
subdir('interp')

# The half that does: only workers link it.
codegen_sources = files('compile.c')
subdir('llvm')
subdir('cpu')
subdir('gpu')
subdir('foreign')

compiler_lib = static_library('compiler', compiler_sources, dependencies: base_dep)
compiler_dep = declare_dependency(link_with: compiler_lib, dependencies: base_dep)

# LLVM is linked statically: a worker then starts in a quarter of the time, and an installed one
# needs no LLVM. Its own list of system libraries names z3 and libxml2, which these parts never use.
llvm_config = find_program('llvm-config-22', 'llvm-config', version: ['>=22', '<23'])
llvm_parts = ['x86', 'nvptx', 'amdgpu', 'bitwriter', 'passes', 'orcjit']
llvm_include = run_command(llvm_config, '--includedir', check: true).stdout().strip()
llvm_archives = run_command(llvm_config, '--link-static', '--libfiles', llvm_parts, check: true)
llvm_link_args = llvm_archives.stdout().split() + ['-lstdc++', '-lz', '-lzstd']
llvm_bin = run_command(llvm_config, '--bindir', check: true).stdout().strip()
if find_program(llvm_bin / 'ld.lld', required: false).found()
  llvm_link_args += ['-B' + llvm_bin, '-fuse-ld=lld']
endif
llvm_dep = declare_dependency(
  compile_args: ['-isystem', llvm_include],
  link_args: llvm_link_args,
)

# Loaded kernels call OpenMP's runtime, so it must be there even if the program itself does not.
openmp_dep = declare_dependency(link_args: ['-Wl,--push-state,--no-as-needed,-lgomp,--pop-state'])

codegen_lib = static_library('codegen', codegen_sources, dependencies: [compiler_dep, llvm_dep])
codegen_dep = declare_dependency(
  link_with: codegen_lib,
  dependencies: [compiler_dep, llvm_dep, openmp_dep],
)
