# Only clang can link them. Lint compiles them with any compiler.
fuzzers = {
  'foreign': compiler_dep,
  'imports': tunectl_dep,
  'npy': base_dep,
  'query': daemon_dep,
  'records': compiler_dep,
  'shapes': tunectl_dep,
  'source': compiler_dep,
}
foreach name, dep : fuzzers
  executable(name, name + '.c', dependencies: dep, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
