/* front.h: source text to checked kernels, and a kernel with a configuration to IR.
 * Nothing here changes once it is built, so threads may lower one kernel at the same time. */
#pragma once
#include "base/hash.h"
#include "compiler/ir/ir.h"

enum { SOURCE_MAX_BYTES = 1 << 20 };

/* What a kernel offers, whatever its configuration. */
typedef struct Kernel {
    const char *name;
    Digest id;
    /* Extents name dimensions and @autotune constants. `read` and `written` cover every
     * configuration. */
    Params params;
    Choices constants;     /* @autotune, in the order written */
    Conditions conditions; /* @require and @aligned, over constants and the shape */
    const struct KernelSyntax *syntax;
} Kernel;

/* A parsed file. */
typedef struct Program Program;

/* Everything lives in `arena`, with a copy of the text. -E2BIG past SOURCE_MAX_BYTES; -EINVAL with
 * notes for a broken source. */
int program_parse(Arena *arena, const char *text, size_t length, Diag *diag, Program **ret_program);
int program_kernel_count(const Program *program);
const char *program_kernel_name(const Program *program, int index);

/* Checks one kernel; `name` may be NULL when the file has only one. -ENOENT, listing the kernels,
 * if the name picks none. -EINVAL with notes for faults that every configuration and shape has. */
int program_check(Arena *arena, const Program *program, const char *name, Diag *diag,
                  const Kernel **ret_kernel);

/* The same, as one of several checks of a file. They share `work`, which starts at 0; once it is
 * past the limit for a file, this gives -E2BIG. */
int program_check_next(Arena *arena, const Program *program, const char *name, int64_t *work,
                       Diag *diag, const Kernel **ret_kernel);

/* Whether a constant is a tensor's extent, and so is chosen by the shape and not by a search. */
bool kernel_constant_is_extent(const Kernel *kernel, const char *name);

typedef struct Specialisation {
    const Bindings *config; /* a value for every constant */
    const Bindings *shape;  /* read only for dimensions that are specialised; may be NULL */
    int warp_lanes;         /* the target's */
} Specialisation;

/* Gives simplified and verified IR, in `arena`. The plan's assumptions are the kernel's conditions
 * under this configuration, and the values of specialised dimensions; plan_resolve() checks them.
 * -ENOSPC if a tile is past IR_MAX_TILE_ELEMENTS; -EINVAL with notes for any other fault. */
int kernel_lower(Arena *arena, const Kernel *kernel, const Specialisation *how, Diag *diag,
                 IrKernel **ret_ir);
