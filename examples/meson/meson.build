# A program that calls ../rms_norm.tile, built from a lock with no daemon, network or GPU.
# In this folder, on the machine to tune for, and then wherever you build:
#
#     tunectl tune ../rms_norm.tile --device cpu --type E=f32 --shape M=4096,N=256
#     tunectl export rms_norm --format lock -o tuning.lock --artifacts artifacts
#
#     meson setup build && meson compile -C build && build/normalise
project('normalise', 'c', meson_version: '>=0.60')

here = meson.current_source_dir()
lock = files(here / get_option('lock'))
exported = meson.current_build_dir() / 'kernels'

# The lock decides which object files there are. As it is an argument of this command, a change to
# it configures the build again.
run_command('rm', '-rf', exported, check: true)
export = run_command(
  find_program('tunectl'),
  ['export', '--lock', lock, '--artifacts', here / get_option('artifacts')],
  ['--device', get_option('device'), '--format', 'c', '-o', exported],
  check: false,
)
assert(export.returncode() == 0, export.stderr())

parts = {}
foreach suffix : ['c', 'o']
  found = run_command('find', exported, '-maxdepth', '1', '-name', '*.' + suffix, check: true)
  assert(found.stdout() != '', 'The lock has several classes of CPU; set -Ddevice to one')
  parts += {suffix: found.stdout().strip().split('\n')}
endforeach

m = meson.get_compiler('c').find_library('m')
kernels = declare_dependency(
  link_with: static_library('kernels', parts['c'], objects: parts['o'], dependencies: dependency('openmp')),
  compile_args: '-I' + exported,
)

executable('normalise', 'normalise.c', dependencies: [kernels, m])
