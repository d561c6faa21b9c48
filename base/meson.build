base_deps = [
  cc.find_library('m'),
  dependency('jansson'),
  dependency('libsodium'),
  dependency('threads'),
]
base_lib = static_library(
  'base',
  'arena.c',
  'bindings.c',
  'c_tokens.c',
  'clock.c',
  'diag.c',
  'elem.c',
  'file.c',
  'formula.c',
  'hash.c',
  'journal.c',
  'json.c',
  'log.c',
  'memory.c',
  'npy.c',
  'plan.c',
  'survey.c',
  'tensor_map.c',
  'text.c',
  include_directories: root_include,
  dependencies: base_deps,
)
base_dep = declare_dependency(
  link_with: base_lib,
  include_directories: root_include,
  dependencies: base_deps,
)
