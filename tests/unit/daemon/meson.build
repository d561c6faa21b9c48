suites += {'daemon': [files('../store/fixture.c', 'deployed.c', 'index.c', 'origin.c', 'require.c', 'settings.c', 'shelf.c'), [daemon_dep, support_dep]]}
