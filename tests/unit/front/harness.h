/* harness.h: takes a source through the front end and the interpreter. What these give lasts until
 * the test's process ends. */
#pragma once
#include <criterion/criterion.h>

#include "compiler/front/front.h"

Arena *test_arena(void);
/* From "M=4,N=8". */
Bindings *values_of(const char *list);
/* `before`, then `part` that many times, then `after`. */
char *repeated(const char *before, const char *part, int count, const char *after);

/* Parses, then checks the first kernel. */
int check_bytes(Arena *arena, const char *source, size_t length, Diag *diag,
                const Kernel **ret_kernel);
/* Every note as "LINE:COLUMN: message\n"; empty for a sound kernel. */
const char *faults_of(const char *source);
/* These fail the test unless all goes well. One list of values serves as configuration and shape.
 */
const Kernel *checked(const char *source);
IrKernel *lowered(const char *source, const char *values);
/* The error that lowering gives, with its message. */
int lowering_error(const char *source, const char *values, const char **ret_message);

/* Runs the kernel. `data` has an array for each tensor and scalar parameter, which is converted to
 * the parameter's type and back. */
void run_kernel(const char *source, const char *values, double *const *data);

/* From the root of the source tree. */
const char *source_path(const char *relative);
/* The text of a file in examples/. */
const char *example_source(const char *name);

void expect_text(const char *found, const char *wanted, const char *about);
void expect_contains(const char *found, const char *part);
