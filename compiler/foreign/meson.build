codegen_sources += files(
  'c.c',
  'cuda.c',
  'elf.c',
  'foreign.c',
  'hip.c',
  'messages.c',
  'object.c',
  'rtc.c',
  'shield.c',
  'unit.c',
  'workshop.c',
)
