seccomp_dep = dependency('libseccomp', version: '>=2.5')

# What the daemon links: no LLVM, and it runs no kernel.
tuner_lib = static_library(
  'tuner',
  'arguments.c',
  'blobs.c',
  'bucket.c',
  'cluster.c',
  'check.c',
  'dispatch.c',
  'gate.c',
  'job/briefing.c',
  'job/comparison.c',
  'job/election.c',
  'job/job.c',
  'job/kept.c',
  'job/loop.c',
  'job/playoff.c',
  'job/result.c',
  'job/session.c',
  'job/team.c',
  'job/timing.c',
  'job/trials.c',
  'job/variant.c',
  'node.c',
  'once.c',
  'request.c',
  'sandbox/cell.c',
  'sandbox/environment.c',
  'sandbox/filter.c',
  'sandbox/scratch.c',
  'sandbox/warden.c',
  'search/axes.c',
  'search/duel.c',
  'search/explain.c',
  'search/guided.c',
  'search/legal.c',
  'search/matrix.c',
  'search/model.c',
  'search/points.c',
  'search/scout.c',
  'search/search.c',
  'search/space.c',
  'search/statistics.c',
  'search/sweep.c',
  'visit.c',
  'worker/message.c',
  'worker/process.c',
  'worker/spawner.c',
  dependencies: [compiler_dep, seccomp_dep],
)
tuner_dep = declare_dependency(link_with: tuner_lib, dependencies: [compiler_dep, seccomp_dep])

# The GPUs' drivers, through dlopen.
drivers_lib = static_library(
  'drivers',
  'device/cuda/arguments.c',
  'device/cuda/calls.c',
  'device/cuda/driver.c',
  'device/cuda/list.c',
  'device/cuda/nvml.c',
  'device/cuda/rating.c',
  'device/gpu/card.c',
  'device/gpu/driver.c',
  'device/hip/calls.c',
  'device/hip/kfd.c',
  'device/hip/list.c',
  'device/hip/rating.c',
  'device/hip/runtime.c',
  dependencies: compiler_dep,
)
drivers_dep = declare_dependency(link_with: drivers_lib, dependencies: [compiler_dep, cc.find_library('dl')])

# The parts of a worker that need no LLVM.
verify_lib = static_library(
  'verify',
  'device/contention.c',
  'device/limits.c',
  'sandbox/enter.c',
  'sandbox/landlock.c',
  'sandbox/namespaces.c',
  'sandbox/reach.c',
  'verify/compare.c',
  'verify/data.c',
  'verify/judge.c',
  'verify/outputs.c',
  'verify/rounding.c',
  'verify/sample.c',
  'verify/small.c',
  'verify/subject.c',
  'verify/tensors.c',
  'worker/logbook.c',
  'worker/placement.c',
  dependencies: tuner_dep,
)
verify_dep = declare_dependency(link_with: verify_lib, dependencies: tuner_dep)

# The rest of it but its main(), so that tests can give it other devices.
worker_lib = static_library(
  'worker',
  'device/cpu.c',
  'device/gpu/backend.c',
  'device/gpu/stopwatch.c',
  'device/peak.c',
  'worker/bench.c',
  'worker/checks.c',
  'worker/launcher.c',
  'worker/serve.c',
  'worker/single.c',
  dependencies: [verify_dep, codegen_dep, drivers_dep],
)
worker_dep = declare_dependency(link_with: worker_lib, dependencies: [verify_dep, codegen_dep, drivers_dep])

# The build id names the compiler in every result.
worker_link_args = ['-Wl,--gc-sections', '-Wl,--build-id=sha1']
