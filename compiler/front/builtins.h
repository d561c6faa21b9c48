/* builtins.h: the functions that every kernel has. Each file of them offers a table. */
#pragma once
#include "compiler/front/lower.h"

enum { BUILTIN_MAX_ARGUMENTS = 4 };

typedef struct Builtin Builtin;

/* A call whose arguments have been worked out, none of them broken. */
typedef struct Call {
    const Builtin *builtin;
    const Expr *expr;
    Value args[BUILTIN_MAX_ARGUMENTS];
} Call;

struct Builtin {
    const char *name;
    /* One letter for each argument, which says what arrives in Call.args:
     *     e  an operand, whose element-wise expression goes on through the call
     *     t  a ready tile
     *     s  a scalar operand
     *     c  a compile-time integer, as a literal
     *     v  a view of a tensor or a tile */
    const char *signature;
    const char *usage; /* the arguments, for messages */
    Value (*lower)(Lowering *l, const Call *call);
    int variant; /* for a `lower` that serves several rows */
    bool has_effects;
};

/* Each ends with a row that has no name. */
extern const Builtin elementwise_builtins[], tile_builtins[], memory_builtins[];

bool builtin_exists(const char *name);
bool builtin_has_effects(const char *name);
/* Lowers a call of anything but a fn. */
Value builtin_call(Lowering *l, const Expr *expr);
/* Notes that an argument is not `wanted`: "a tile of integers". Gives a broken value. */
Value builtin_refuse(Lowering *l, const Call *call, int argument, const char *wanted);
