# Only clang can link them. Lint compiles them with any compiler.
fuzzers = {
  'npy': base_dep,
  'records': compiler_dep,
  'source': compiler_dep,
}
foreach name, dep : fuzzers
  executable(name, name + '.c', dependencies: dep, link_args: '-fsanitize=fuzzer', build_by_default: false)
endforeach
