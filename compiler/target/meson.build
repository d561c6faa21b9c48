compiler_sources += files('narrow.c', 'schedule.c', 'target.c')
