# An RPATH, unlike a RUNPATH, comes before a real driver in LD_LIBRARY_PATH.
stand_ins_dep = declare_dependency(
  link_with: [stand_in_cuda, stand_in_nvml],
  link_args: '-Wl,--disable-new-dtags',
)
suites += {
  'emulator': [
    files(
      'compilers.c',
      'driver.c',
      'faults.c',
      'hopper.c',
      'hopper_peers.c',
      'instructions.c',
      'loading.c',
      'peers.c',
      'rig.c',
      'scheduling.c',
      'wgmma.c',
    ),
    [emulator_dep, stand_ins_dep, support_dep],
  ],
}

subdir('amd')
