parser_parts = [reader_parts, 'irreader', 'bitwriter']
parser_archives = run_command(llvm_config, '--link-static', '--libfiles', parser_parts, check: true)
parser_dep = declare_dependency(
  compile_args: ['-isystem', llvm_include, '-DLLVM_BIN="@0@"'.format(llvm_bin)],
  link_with: amd_emulator_lib,
  link_args: [parser_archives.stdout().split(), reader_link_args],
)
suites += {
  'amd-emulator': [
    files('../compilers.c', 'faults.c', 'instructions.c', 'peers.c', 'rig.c', 'runtime.c'),
    [parser_dep, emulator_dep, support_dep],
  ],
}
