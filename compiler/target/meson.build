compiler_sources += files('code_object.c', 'narrow.c', 'schedule.c', 'target.c')
