/* front.h: source text to checked kernels, and a kernel with a configuration to IR.
 * Nothing here changes once it is built, so threads may lower one kernel at the same time. */
#pragma once
#include "base/hash.h"
#include "compiler/front/foreign/source.h"
#include "compiler/ir/ir.h"
#include "compiler/target/target.h"

enum { SOURCE_MAX_BYTES = 1 << 20 };

/* An element type that a generic kernel leaves to the request. */
typedef struct TypeChoice {
    const char *name;
    VEC(ElemType) allowed;
    ElemType chosen; /* a stand-in while the kernel is open */
} TypeChoice;

typedef VEC(TypeChoice) TypeChoices;

typedef enum KeyTreatment { KEY_IGNORE, KEY_POW2 } KeyTreatment;

/* What @key makes of a dimension, or of an integer or bool parameter, in a result's key. */
typedef struct KeyRule {
    const char *name;
    KeyTreatment treatment;
} KeyRule;

/* The features with which a kernel can reach outside its tensors. */
enum {
    UNSAFE_UNCHECKED = 1 << 0,
    UNSAFE_ASSUME = 1 << 1,
    UNSAFE_INTRINSIC = 1 << 2,
    UNSAFE_FOREIGN = 1 << 3,
};

/* What a kernel offers, whatever its configuration. */
typedef struct Kernel {
    const char *name;
    const char *symbol; /* @export's, or else the name */
    Digest id;
    TypeChoices types;
    bool is_open; /* generic, and its types are not chosen: see kernel_instantiate() */
    /* Extents name dimensions and @autotune constants. `read` and `written` cover every
     * configuration. */
    Params params;
    Choices constants;     /* @autotune, in the order written */
    Choices super_tiles;   /* @cluster */
    Conditions conditions; /* @require and @aligned, over constants and the shape */
    VEC(KeyRule) keys;
    unsigned unsafe;
    const struct KernelSyntax *syntax;
    SourcePos pos;  /* of its name */
    int n_declared; /* the parameters of its signature */

    /* For a kernel in C, CUDA C or HIP; else NULL. One of its declared parameters that is an
     * integer and is named like a dimension is that dimension. */
    const ForeignSource *foreign;
    const char *function; /* @symbol's, or else the name */
} Kernel;

static inline Language kernel_language(const Kernel *kernel) {
    return kernel->foreign ? kernel->foreign->language : LANGUAGE_TILE;
}

/* The only back end whose devices run it, or NULL if any does. */
static inline const char *kernel_backend(const Kernel *kernel) {
    return language_info[kernel_language(kernel)].backend;
}

/* Whether to run it is to run its author's own code, which may do whatever a process can. */
static inline bool kernel_is_native(const Kernel *kernel) {
    return kernel->unsafe != 0;
}

/* A parsed file. */
typedef struct Program Program;

/* Everything lives in `arena`, with a copy of the text. -E2BIG past SOURCE_MAX_BYTES; -EINVAL with
 * notes for a broken source. */
int program_parse(Arena *arena, const char *text, size_t length, Diag *diag, Program **ret_program);
/* The same in the `language` that `document` names, with its `files` and `options`. */
int program_read(Arena *arena, const char *text, size_t length, const json_t *document, Diag *diag,
                 Program **ret_program);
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

/* The kernel with the types that a request names, as in {"E": "f16"}; NULL names none. A type with
 * only one choice may be left out. The instance has the kernel's id, and is the kernel itself if
 * that has these types already. -EINVAL for a wrong or missing type, and with notes if the kernel
 * is faulty with them. */
int kernel_instantiate(Arena *arena, const Kernel *kernel, const json_t *types, Diag *diag,
                       const Kernel **ret_instance);
/* An instance's types in that form; NULL unless it is generic. */
json_t *kernel_types_to_json(const Kernel *kernel);
/* {symbol, params, types, key, unsafe}: what a kernel's document says of its heading. */
json_t *kernel_heading_to_json(const Kernel *kernel);

/* Like its id, but the same whatever values @autotune offers. */
Digest kernel_template_id(const Kernel *kernel);
/* Whether a configuration breaks a condition on its own, whatever the shape. */
bool kernel_rules_out(const Kernel *kernel, const Bindings *config);
/* Whether a constant is a tensor's extent, and so is chosen by the shape and not by a search. */
bool kernel_constant_is_extent(const Kernel *kernel, const char *name);

typedef struct Specialisation {
    const Bindings *config; /* a value for every constant */
    const Bindings *shape;  /* read only for dimensions that are specialised; may be NULL */
    int warp_lanes;         /* the target's */
    const Target *target;   /* what @on is held against; may be NULL */
    /* The constants are a super-tile's extents. The IR is then only for analysis: its tiles may
     * have any size, and it has no hints. */
    bool is_super_tile;
} Specialisation;

/* Gives simplified and verified IR, in `arena`, for a kernel that is not open. That of a
 * foreign kernel has a plan and no operation.
 * The plan's assumptions are the kernel's conditions
 * under this configuration, and the values of specialised dimensions; plan_resolve() checks them.
 * -ENOSPC if a tile is past IR_MAX_TILE_ELEMENTS; -EINVAL with notes for any other fault. */
int kernel_lower(Arena *arena, const Kernel *kernel, const Specialisation *how, Diag *diag,
                 IrKernel **ret_ir);
