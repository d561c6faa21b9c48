compiler_sources += files('schedule.c', 'target.c')
