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

/* Depth stands for the stack that lowering needs. A block or a fn's expansion is a whole level of
 * nesting and an operator a third of one, since a bracket often holds a sum of products. */
enum { LEVEL = 3, MAX_DEPTH = MAX_NESTING * LEVEL + 8 };

static inline int expr_depth(const Expr *expr) {
    return expr->kind == EXPR_CALL || expr->kind == EXPR_INDEX ? 2 : 1;
}

#define TOO_MANY_OPERATIONS "kernel '%s' expands to more than 100,000 operations"

/* A number that an attribute gives, in terms of @autotune constants, and the values it may have. */
typedef struct Setting {
    const Formula *formula; /* NULL if it is absent */
    SourcePos pos;
    const char *attribute;
    const struct SettingLimits *limits;
} Setting;

/* A set of fns and consts. */
typedef struct Uses {
    Definitions list;
    NameMap names[2];
} Uses;

typedef enum LaunchValue {
    LAUNCH_THREADS,
    LAUNCH_MIN_BLOCKS,
    LAUNCH_MAX_REGS,
    LAUNCH_CTAS,
    LAUNCH_COUNT
} LaunchValue;

/* What @launch gives in a foreign kernel. */
typedef enum BlockValue { BLOCK_X, BLOCK_Y, BLOCK_Z, BLOCK_SHARED, BLOCK_COUNT } BlockValue;

/* One @on. */
typedef struct Override {
    const Target *target;
    Setting launch[LAUNCH_COUNT];
} Override;

/* A name in @registers or @shared. */
typedef struct TilePlacement {
    const Expr *tile;
    bool in_shared;
} TilePlacement;

typedef struct KernelSyntax {
    const Program *program;
    const Definition *definition;

    Uses used;     /* the fns and consts that the kernel reaches */
    NameMap calls; /* from the names of fns to what calls.c knows of them */
    int64_t operations;
    int64_t n_surveyed; /* the work that it took to count them */

    Setting launch[LAUNCH_COUNT], vector_bits;
    VEC(Override) overrides;
    VEC(Setting) alignments;
    const Formula *grid[3]; /* NULL without @grid */
    VEC(TilePlacement) placements;
    IrHints hints; /* less what the settings give */
    SourcePos pipeline_pos;
    bool persistent;

    /* Of a kernel in CUDA C or HIP. */
    const Formula *block[BLOCK_COUNT];
    PlanConstants constant_data;
} KernelSyntax;

static inline bool kernel_infers_grid(const KernelSyntax *syntax) {
    return !syntax->grid[0] && !syntax->persistent;
}

/* calls.c: finds the fns that are called by their own names; lowering finds the rest. False if they
 * cannot be expanded: they recurse, or are past a limit. After true, recursion over the expanded
 * kernel fits in a small stack. */
bool calls_survey(KernelSyntax *syntax, Arena *arena, Faults *faults);
/* Whether working out an expression can be seen by another block. */
bool calls_have_effects(const KernelSyntax *syntax, const Expr *expr);

void uses_add(Uses *uses, Arena *arena, const Definition *definition);

/* check.c: the kernel with those types. Its faults go to `faults`, and what it took to `work`. */
Kernel *check_with_types(Arena *arena, const Program *program, const Definition *definition,
                         TypeChoices types, int64_t *work, Faults *faults);

/* generic.c: checks a kernel with some types that suit it, if it has type parameters. */
Kernel *check_with_any_types(Arena *arena, const Program *program, const Definition *definition,
                             int64_t *work, Faults *faults);
/* An element type's name or a type parameter's. */
bool kernel_find_type(const Kernel *kernel, const char *name, ElemType *ret_elem);

/* lower.c: gives a plan the kernel's parameters and conditions. `known` starts with the
 * configuration, and goes on with the specialised dimensions. */
void lower_heading(IrKernel *ir, const Kernel *kernel, const Bindings *known);

/* identity.c */
Digest kernel_identity(const KernelSyntax *syntax);

/* A kernel's heading while it is read. */
typedef struct Heading {
    Arena *arena;
    Faults *faults;
    Kernel *kernel;
    KernelSyntax *syntax;
    int n_nodes;       /* in the formulas so far */
    int n_open_consts; /* that are being read */
    NameMap placed[2]; /* the names of @registers, and of @shared */
} Heading;

/* attributes.c: reads @autotune, which the signature needs; then the others, which need it. */
void attributes_read_constants(Heading *h);
void attributes_read_others(Heading *h);
/* By KeyTreatment, as @key spells them. */
extern const char *const key_treatments[];

/* hints.c: the attributes that only ask something of a back end. */
void hints_read_launch(Heading *h, const Attribute *attribute);
void hints_read_on(Heading *h, const Attribute *attribute);
void hints_read_vector(Heading *h, const Attribute *attribute);
void hints_read_tensorcore(Heading *h, const Attribute *attribute);
/* @aligned's multiple. NULL after a fault. */
const Formula *hints_read_alignment(Heading *h, const Expr *expr);
/* The hints under one configuration. With no target, every @on is checked and none applies. */
IrHints hints_evaluate(const KernelSyntax *syntax, const Bindings *config, const Target *target,
                       Faults *faults);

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
