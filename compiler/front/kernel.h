/* kernel.h: what checking learns about a kernel before it lowers the body: the fns that it uses,
 * its signature and its attributes. Each step adds what it finds wrong to `faults`. */
#pragma once
#include "compiler/front/faults.h"
#include "compiler/front/front.h"
#include "compiler/front/syntax.h"

enum {
    MAX_OPERATIONS = 100000, /* with every fn expanded */
    MAX_PARAMS = 256,        /* with the dimensions */
    MAX_CONSTANTS = 64,
};

#define TOO_MANY_OPERATIONS "kernel '%s' expands to more than 100,000 operations"

/* A number that an attribute gives, in terms of @autotune constants, and the values it may have. */
typedef struct Setting {
    const Formula *formula; /* NULL if it is absent */
    SourcePos pos;
    const struct SettingLimits *limits;
} Setting;

typedef struct KernelSyntax {
    const Program *program;
    const Definition *definition;

    Definitions used; /* the fns that the body reaches */
    NameMap calls;    /* from their names to what calls.c knows of them */
    int64_t operations;
    int64_t n_surveyed; /* the work that it took to count them */

    Setting launch[3];
    VEC(Setting) alignments;
    const Formula *grid[3]; /* NULL without @grid */
    Exprs registers;        /* names */
    IrHints hints;          /* less what `launch` gives */
    SourcePos pipeline_pos;
    bool persistent;
} KernelSyntax;

static inline bool kernel_infers_grid(const KernelSyntax *syntax) {
    return !syntax->grid[0] && !syntax->persistent;
}

/* calls.c: finds the fns that are used. False if they cannot be expanded: they recurse, or are past
 * a limit. After true, recursion over the expanded kernel fits in a small stack. */
bool calls_survey(KernelSyntax *syntax, Arena *arena, Faults *faults);
/* Whether working out an expression can be seen by another block. */
bool calls_have_effects(const KernelSyntax *syntax, const Expr *expr);

/* check.c: the kernel with those types. Its faults go to `faults`, and what it took to `work`. */
Kernel *check_with_types(Arena *arena, const Program *program, const Definition *definition,
                         TypeChoices types, int64_t *work, Faults *faults);

/* generic.c: checks a kernel with some types that suit it, if it has type parameters. */
Kernel *check_with_any_types(Arena *arena, const Program *program, const Definition *definition,
                             int64_t *work, Faults *faults);
/* An element type's name or a type parameter's. */
bool kernel_find_type(const Kernel *kernel, const char *name, ElemType *ret_elem);

/* identity.c */
Digest kernel_identity(const KernelSyntax *syntax);

/* A kernel's heading while it is read. */
typedef struct Heading {
    Arena *arena;
    Faults *faults;
    Kernel *kernel;
    KernelSyntax *syntax;
    int n_nodes; /* in the formulas so far */
} Heading;

/* attributes.c: reads @autotune, which the signature needs; then the others, which need it. */
void attributes_read_constants(Heading *h);
void attributes_read_others(Heading *h);
/* By KeyTreatment, as @key spells them. */
extern const char *const key_treatments[];
/* The hints under one configuration. */
IrHints attributes_hints(const KernelSyntax *syntax, const Bindings *config, Faults *faults);

/* heading.c */
void heading_read_signature(Heading *h);
const Choice *kernel_find_constant(const Kernel *kernel, const char *name);
const KeyRule *kernel_find_key_rule(const Kernel *kernel, const char *name);

/* Which names a formula may use. Each level includes the one before. */
typedef enum NameLevel { NAMES_NONE, NAMES_CONSTANTS, NAMES_SHAPE } NameLevel;

/* NULL after a fault. */
const Formula *heading_formula(Heading *h, const Expr *expr, NameLevel level);
/* Whether a name may be used at that level; if not, it is a fault. */
bool heading_check_name(Heading *h, const char *name, SourcePos pos, NameLevel level);
