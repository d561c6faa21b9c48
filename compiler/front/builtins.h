/* builtins.h: the functions that every kernel has. Each file of them offers a table. */
#pragma once
#include "compiler/front/lower.h"

typedef enum OptionId {
    OPTION_ROUND,     /* a Rounding */
    OPTION_DIRECTION, /* `round` too, but with only the first four */
    OPTION_SATURATE,
    OPTION_KEEP,
    OPTION_REVERSE,
    OPTION_AXIS,
    OPTION_PAD,
    OPTION_MASK,
    OPTION_ORDER, /* a MemoryOrder */
    OPTION_SCOPE, /* a MemoryScope */
    OPTION_MULTIPLE_OF,
    OPTION_AT_LEAST,
    OPTION_AT_MOST,
    OPTION_SAME,
    OPTION_COUNT,
} OptionId;

#define TAKES(id) (1u << OPTION_##id)

/* A mode, a flag or a constant is an integer literal. A list is left to the built-in. */
typedef struct Option {
    const Expr *expr; /* its value as written; NULL if it is absent */
    Value value;
} Option;

typedef struct Builtin Builtin;

/* A call whose arguments and options have been worked out, none of them broken. */
typedef struct Call {
    const Builtin *builtin;
    const Expr *expr;
    Value *args;
    int count;
    const Option *options; /* by OptionId */
} Call;

struct Builtin {
    const char *name;
    /* One letter for each argument, which says what arrives in Call.args:
     *     e  an operand, whose element-wise expression goes on through the call
     *     t  a ready tile
     *     s  a scalar operand
     *     c  a compile-time integer, as a literal
     *     v  a view of a tensor or a tile
     *     p  the same, or of a single element
     *     r  an operand, or a view that has not been read
     *     f  a function
     *     y  a type's name, as a literal of that type
     *     q  a string, which stays in the syntax
     * After the last, `?` lets it be left out and `*` lets it stand any number of times. */
    const char *signature;
    const char *usage; /* the arguments, for messages */
    Value (*lower)(Lowering *l, const Call *call);
    int variant;      /* for a `lower` that serves several rows */
    unsigned options; /* TAKES() of each */
    bool has_effects;
};

/* Each ends with a row that has no name. */
extern const Builtin elementwise_builtins[], shape_builtins[], fold_builtins[], matrix_builtins[],
    memory_builtins[], debug_builtins[];

/* NULL if there is none. A type parameter names the conversion to its type. */
const Builtin *builtin_find(const Lowering *l, const char *name);
/* True also for an unknown name, which may stand for a fn that is passed. */
bool builtin_may_have_effects(const Expr *call);
/* Lowers a call of anything but a fn. */
Value builtin_call(Lowering *l, const Expr *expr);
/* Places the faults that follow at an argument. */
void builtin_point_at(Lowering *l, const Call *call, int argument);
/* Notes that an argument is not `wanted`: "a tile of integers". Gives a broken value. */
Value builtin_refuse(Lowering *l, const Call *call, int argument, const char *wanted);
/* The axis of something of that rank which `expr` names; a negative one counts from the end. After
 * a fault it is the last. */
int builtin_axis(Lowering *l, const Expr *expr, Value axis, int rank);
/* The same for an argument. */
int builtin_axis_argument(Lowering *l, const Call *call, int argument, int rank);
/* A compile-time integer as a literal; broken if this run cannot know it. */
Value builtin_constant(Lowering *l, const Expr *expr, const char *what);

/* options.c: fills in call->options. False after a fault. */
bool options_lower(Lowering *l, Call *call);

static inline int64_t option_number(const Call *call, OptionId id, int64_t fallback) {
    return call->options[id].expr ? call->options[id].value.literal.i : fallback;
}

/* builtins_matrix.c: an argument with its leading axes of extent 1 taken off. A tile of rank 1 is
 * one row. */
IrValue *matrix_argument(Lowering *l, const Call *call, int argument);
