/* syntax.h: a parsed file. Nothing in it changes after program_parse(). */
#pragma once
#include "compiler/front/names.h"
#include "compiler/front/records.h"
#include "compiler/ir/ir.h"

enum { MAX_NESTING = 256, MAX_TYPE_PARAMETERS = 8 };

/* Ends the message for each of Phobos's per-thread forms. */
#define PER_THREAD_ADVICE                                                            \
    "is a per-thread form, which is not part of the tile language; write code that " \
    "needs one as a CUDA C or HIP source"

typedef enum ExprKind {
    EXPR_NUMBER,
    EXPR_BOOL,
    EXPR_NAME,
    EXPR_CONTEXT, /* `name` is what follows "ctx.": "block.x" */
    EXPR_UNARY,   /* `name` is the operator */
    EXPR_CHAIN,   /* operands with binary operators of one precedence between them */
    EXPR_CALL,
    EXPR_INDEX,  /* what is indexed, then the subscripts */
    EXPR_SPAN,   /* the subscript `start :+ length` */
    EXPR_RANGE,  /* the subscript `start : end`; either may be NULL */
    EXPR_STRING, /* `name` is what it stands for */
    EXPR_OPTION, /* `name = operand`; the options of a call follow its arguments */
    EXPR_LIST,   /* `[a, b]`, as an option's value or a const's */
    EXPR_BLOCK,  /* statements, of which the last gives a value; a lone `if` needs no braces */
} ExprKind;

/* The binary operators are those of formulas. */
typedef struct Operator {
    FormulaKind kind;
    SourcePos pos;
} Operator;

typedef struct Expr Expr;
typedef VEC(const Expr *) Exprs;
typedef struct Stmt Stmt;
typedef VEC(const Stmt *) Stmts;

/* A chain is flat, so that a long sum makes no deep tree. */
struct Expr {
    ExprKind kind;
    SourcePos pos;
    ElemType elem; /* of a number: f64, i64, or u64 from 2^63 up */
    Scalar value;
    const char *name;
    Exprs operands;
    VEC(Operator) operators; /* one fewer than the operands of a chain */
    Stmts block;
};

typedef enum TypeKind { TYPE_SCALAR, TYPE_TILE, TYPE_TENSOR } TypeKind;

typedef struct TypeSyntax {
    TypeKind kind;
    SourcePos pos;
    ElemType elem;
    const char *generic; /* the name of a type parameter, in place of `elem` */
    Exprs extents;       /* 1 to MAX_RANK, unless a scalar */
    Exprs strides;       /* of a tensor: none, or one for each extent */
} TypeSyntax;

typedef enum StmtKind {
    STMT_LET,
    STMT_VAR,
    STMT_ASSIGN,
    STMT_UPDATE, /* `target op= value` */
    STMT_CALL,
    STMT_VALUE, /* the expression that ends an EXPR_BLOCK, unless it is a call */
    STMT_FOR,
    STMT_WHILE, /* `loop` too, which has no condition */
    STMT_IF,
    STMT_BREAK,
    STMT_CONTINUE,
    STMT_RETURN,
} StmtKind;

/* Unused members are zero. */
struct Stmt {
    StmtKind kind;
    SourcePos pos;
    const char *name;       /* what `let`, `var` or `for` declares */
    const TypeSyntax *type; /* if it is declared */
    const Expr *target;
    Operator update;
    const Expr *value; /* a right side, a call or a condition */
    const Expr *unroll;
    Exprs range;
    Stmts body, otherwise; /* `else if` is an `otherwise` of one statement */
};

typedef enum ArgumentForm {
    FORM_POSITIONAL = 1 << 0, /* 256 */
    FORM_KEYWORD = 1 << 1,    /* M = TILE_M */
    FORM_SEARCH = 1 << 2,     /* N in [16, 64] */
} ArgumentForm;

typedef struct Argument {
    ArgumentForm form;
    SourcePos pos;
    const char *name;
    const Expr *value;
    Exprs values; /* of a search dimension */
} Argument;

typedef struct Attribute {
    const char *name;
    SourcePos pos;
    VEC(Argument) arguments;
    const char *canonical; /* see identity.c */
} Attribute;

typedef struct Parameter {
    const char *name;
    SourcePos pos;
    const TypeSyntax *type; /* NULL in a fn */
} Parameter;

/* `E`, or `E in [f16, f32]`. */
typedef struct TypeParameter {
    const char *name;
    SourcePos pos;
    VEC(ElemType) listed;
} TypeParameter;

/* A kernel, a fn or a const. */
typedef struct Definition {
    const char *name;
    SourcePos pos;
    VEC(Attribute) attributes;
    VEC(TypeParameter) type_parameters;
    VEC(Parameter) parameters;
    Stmts body;
    const Expr *value;      /* of `fn f(a) = value`, or of a const */
    const TypeSyntax *type; /* of a const, if it is declared */
    const IrCallee *callee; /* of a fn with @intrinsic or @inline(never) */
    bool is_const;
    bool returns;          /* the body has a `return` */
    const char *canonical; /* without the attributes, unless it is a fn */
} Definition;

typedef VEC(const Definition *) Definitions;

typedef struct Program {
    Definitions kernels, functions, consts;
    NameMap kernel_names, function_names, const_names; /* to Definition */
    TargetRecords records;
    NameMap record_names;
    const struct ForeignSource *foreign; /* if it is set, the kernels have no bodies */
} Program;

/* "unknown type 'x'", and what would be right: an element type, or one of `kernel`'s type
 * parameters. `is_whole_type` if a tile or a tensor could stand there too. */
const char *unknown_type_message(Arena *arena, const Definition *kernel, const char *name,
                                 bool is_whole_type);
/* The fns that every kernel has, which are written in the language. */
const Program *prelude(void);
/* How many of a call's operands are not options. */
int expr_count_arguments(const Expr *call);
/* Where an expression's first token is. */
SourcePos expr_start(const Expr *expr);
