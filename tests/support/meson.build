support_deps = [base_dep, criterion_dep, dependency('libcurl')]
support_lib = static_library('support', 'daemon.c', 'folder.c', 'process.c', dependencies: support_deps)
support_dep = declare_dependency(link_with: support_lib, dependencies: support_deps)
