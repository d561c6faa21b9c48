/* source.h: compiles kernels from text, for the tests of back ends. */
#pragma once
#include "compiler/compile.h"

extern Arena arena;
extern Diag diag;

void source_clean_up(void);

/* The source's one kernel, under its default configuration. */
IrKernel *source_lower(const char *source);
int source_try(const char *source, const char *target, EmitKind emit, const Bindings *schedule,
               Artifact *ret_artifact);
Artifact source_compile(const char *source, const char *target, EmitKind emit);
/* How often the assembly has that text. */
int source_emits(const char *source, const char *target, const char *text);

int count_of(const char *text, const char *word);
