amd_emulator_lib = static_library(
  'amd-emulator',
  'gpus.c',
  'ir/accesses.c',
  'ir/blocks.c',
  'ir/calls.c',
  'ir/expressions.c',
  'ir/lanes.c',
  'ir/lanewise.c',
  'ir/matrix.c',
  'ir/program.c',
  'ir/rows.c',
  'ir/values.c',
  'ir/wave.c',
  'ir/wide.c',
  'loader.c',
  gnu_symbol_visibility: 'hidden',
  c_args: ['-ffp-contract=off', '-fno-math-errno', '-isystem', llvm_include],
  dependencies: base_dep,
)

# The stand-in has its own copy of the little of LLVM that reads bitcode, and exports none of it, so
# a program that links LLVM too can load it. LLVM keeps some memory for good, so it is never unloaded.
reader_parts = ['bitreader', 'target']
reader_archives = run_command(llvm_config, '--link-static', '--libfiles', reader_parts, check: true)
reader_link_args = ['-lstdc++', '-Wl,--as-needed,-lz,-lzstd']
if '-fuse-ld=lld' in llvm_link_args
  reader_link_args += ['-B' + llvm_bin, '-fuse-ld=lld']
endif
hip_link_args = reader_archives.stdout().split() + reader_link_args + [
  '-Wl,--gc-sections,-z,nodelete,--version-script=' + meson.current_source_dir() / 'exports.map',
]
stand_in_hip_options = {
  'sources': files('calls.c', 'devices.c', 'launches.c', 'modules.c', 'runtime.c'),
  'soversion': '7',
  'link_with': [amd_emulator_lib, driver_lib],
  'dependencies': [emulator_dep, compiler_dep],
  'link_args': hip_link_args,
  'link_depends': files('exports.map'),
}
