suites += {'daemon': [files('../store/fixture.c', 'deployed.c', 'described.c', 'index.c', 'origin.c', 'pool.c', 'require.c', 'settings.c', 'shelf.c'), [daemon_dep, support_dep]]}
