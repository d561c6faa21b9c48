suites += {'daemon': [files('origin.c', 'require.c', 'settings.c', 'shelf.c'), [daemon_dep, support_dep]]}
