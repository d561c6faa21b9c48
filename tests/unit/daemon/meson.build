suites += {'daemon': [files('origin.c', 'settings.c'), [daemon_dep, support_dep]]}
