emulator_lib = static_library(
  'emulator',
  'machine/access.c',
  'machine/flow.c',
  'machine/grid.c',
  'machine/memory.c',
  'machine/profile.c',
  'machine/races.c',
  'machine/script.c',
  'machine/traffic.c',
  'nvidia/gpus.c',
  'ptx/async.c',
  'ptx/body.c',
  'ptx/collective.c',
  'ptx/control.c',
  'ptx/convert.c',
  'ptx/floating.c',
  'ptx/integer.c',
  'ptx/matrix.c',
  'ptx/mbarrier.c',
  'ptx/module.c',
  'ptx/opcode.c',
  'ptx/profile.c',
  'ptx/reader.c',
  'ptx/registers.c',
  'ptx/spaces.c',
  'ptx/tensor_copy.c',
  'ptx/transfer.c',
  'ptx/warp.c',
  'ptx/warpgroup.c',
  'ptx/wgmma.c',
  # Hidden functions can be inlined into their neighbours even in a shared library.
  gnu_symbol_visibility: 'hidden',
  c_args: ['-ffp-contract=off', '-fno-math-errno'],
  dependencies: base_dep,
)
emulator_dep = declare_dependency(link_with: emulator_lib, dependencies: base_dep)

driver_lib = static_library(
  'driver',
  'driver/buffers.c',
  'driver/context.c',
  'driver/dispatch.c',
  'driver/events.c',
  'driver/queue.c',
  gnu_symbol_visibility: 'hidden',
  dependencies: base_dep,
)

stand_in_options = {
  'soversion': '1',
  'dependencies': [emulator_dep, cc.find_library('dl')],
  'link_args': '-Wl,--version-script=' + meson.current_source_dir() / 'nvidia/exports.map',
  'link_depends': 'nvidia/exports.map',
}
stand_in_cuda = shared_library(
  'cuda',
  'nvidia/calls.c',
  'nvidia/context.c',
  'nvidia/devices.c',
  'nvidia/function.c',
  'nvidia/launches.c',
  'nvidia/tensor_maps.c',
  link_with: driver_lib,
  kwargs: stand_in_options,
)
stand_in_nvml = shared_library('nvidia-ml', 'nvidia/nvml.c', kwargs: stand_in_options)
emulator_targets = [
  stand_in_cuda,
  stand_in_nvml,
  executable('ptx-mix', 'mix.c', dependencies: emulator_dep),
]

subdir('amd')
stand_in_hip = shared_library('amdhip64', kwargs: stand_in_hip_options)
emulator_targets += stand_in_hip
