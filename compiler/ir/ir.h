/* ir.h: the tile IR: the program of one block, in structured SSA, for every target.
 *
 * A value is a scalar or a tile with constant extents. Tensors are not values: an op names one by
 * its parameter number, so back ends always see the tensor, the origin and the extents. Control
 * flow is the same for the whole block and nests as regions; there are no branches.
 *
 *     %sum = for %0 to %K step %32 carry %zero (%k, %acc) {
 *       %a = load A[%top, %k] : f32[64, 32]
 *       %b = load B[%k, %left] : f32[32, 64]
 *       %next = dot %a, %b, %acc : f32[64, 64]
 *       continue %next
 *     }
 *
 * Every op gives one defined answer, up to the rounding of floats, so any difference between the
 * interpreter and a back end is a fault. One arena owns a kernel and all of its parts. */
#pragma once
#include "base/plan.h"

enum {
    IR_MAX_TILE_ELEMENTS = 1 << 24,
    IR_MOST_INPUTS = 8, /* operands of an element-wise op */
};

enum {
    TRAIT_PURE = 1 << 0,        /* the result depends on the operands alone */
    TRAIT_ELEMENTWISE = 1 << 1, /* operands and result have one shape */
    TRAIT_READS = 1 << 2,       /* reads its tensor */
    TRAIT_WRITES = 1 << 3,      /* writes its tensor */
    TRAIT_WINDOW = 1 << 4,      /* ends with a window's operands: see IrWindow */
    TRAIT_INDEXED = 1 << 5,     /* ends with a mask and one index for each axis: see IrIndexed */
    TRAIT_TERMINATOR = 1 << 6,  /* the last op of a block, and nowhere else */
    TRAIT_COMPARES = 1 << 7,    /* gives bool */
    TRAIT_ON_BOOL = 1 << 8,     /* the kinds of element that an element-wise op takes */
    TRAIT_ON_INT = 1 << 9,
    TRAIT_ON_FLOAT = 1 << 10,
    TRAIT_SPECIAL = 1 << 11, /* element-wise, but what it does is in its attributes */
    TRAIT_REPORTS = 1 << 12, /* writes to the journal; see expand.h */
    TRAIT_CHEAP = 1 << 13,   /* one instruction, unlike other maths */

    TRAITS_MATH = TRAIT_PURE | TRAIT_ELEMENTWISE | TRAIT_ON_FLOAT,
    TRAITS_FLOAT = TRAITS_MATH | TRAIT_CHEAP,
    TRAITS_INTEGER = TRAIT_PURE | TRAIT_ELEMENTWISE | TRAIT_ON_INT,
    TRAITS_ARITHMETIC = TRAITS_MATH | TRAITS_INTEGER,
    TRAITS_BITWISE = TRAITS_INTEGER | TRAIT_ON_BOOL,
    TRAITS_ANY = TRAITS_ARITHMETIC | TRAIT_ON_BOOL,
    TRAITS_SPECIAL = TRAITS_ANY | TRAIT_SPECIAL,
};

/* id, spelling, operands before any window, indices or carried values, traits */
#define IR_OPS(X)                                                                                  \
    /* Scalars from outside. */                                                                    \
    X(CONST, "const", 0, TRAIT_PURE)                                                               \
    X(PARAM, "param", 0, TRAIT_PURE)       /* a scalar parameter or a dimension */                 \
    X(BLOCK_ID, "block_id", 0, TRAIT_PURE) /* i64, along `axis` */                                 \
    X(GRID_DIM, "grid_dim", 0, TRAIT_PURE)                                                         \
    /* Element by element, on operands of one type. Integers wrap. Narrow floats compute in f32    \
     * and round each result. */                                                                   \
    X(ADD, "add", 2, TRAITS_ARITHMETIC)                                                            \
    X(SUB, "sub", 2, TRAITS_ARITHMETIC)                                                            \
    X(MUL, "mul", 2, TRAITS_ARITHMETIC)                                                            \
    X(DIV, "div", 2, TRAITS_ARITHMETIC) /* integers truncate; x / 0 is 0 */                        \
    X(REM, "rem", 2, TRAITS_ARITHMETIC) /* as in C, and fmod for floats; integer x % 0 is 0 */     \
    X(MIN, "min", 2, TRAITS_ANY)        /* NaN loses; of two zeros, either */                      \
    X(MAX, "max", 2, TRAITS_ANY)                                                                   \
    X(NEG, "neg", 1, TRAITS_ARITHMETIC)                                                            \
    X(ABS, "abs", 1, TRAITS_ARITHMETIC)                                                            \
    X(AND, "and", 2, TRAITS_BITWISE)                                                               \
    X(OR, "or", 2, TRAITS_BITWISE)                                                                 \
    X(XOR, "xor", 2, TRAITS_BITWISE)                                                               \
    X(NOT, "not", 1, TRAITS_BITWISE)                                                               \
    X(SHL, "shl", 2, TRAITS_INTEGER) /* by the amount modulo the width */                          \
    X(SHR, "shr", 2, TRAITS_INTEGER)                                                               \
    X(FLOOR, "floor", 1, TRAITS_MATH)                                                              \
    X(CEIL, "ceil", 1, TRAITS_MATH)                                                                \
    X(ROUND, "round", 1, TRAITS_MATH) /* ties to even */                                           \
    X(SQRT, "sqrt", 1, TRAITS_MATH)   /* this and the next follow `rounding` */                    \
    X(FMA, "fma", 3, TRAITS_FLOAT)                                                                 \
    X(RSQRT, "rsqrt", 1, TRAITS_MATH)                                                              \
    X(EXP, "exp", 1, TRAITS_MATH)                                                                  \
    X(LOG, "log", 1, TRAITS_MATH)                                                                  \
    X(TANH, "tanh", 1, TRAITS_MATH)                                                                \
    X(SIN, "sin", 1, TRAITS_MATH)                                                                  \
    X(COS, "cos", 1, TRAITS_MATH)                                                                  \
    X(EXP2, "exp2", 1, TRAITS_MATH)                                                                \
    X(LOG2, "log2", 1, TRAITS_MATH)                                                                \
    X(TAN, "tan", 1, TRAITS_MATH)                                                                  \
    X(SINH, "sinh", 1, TRAITS_MATH)                                                                \
    X(COSH, "cosh", 1, TRAITS_MATH)                                                                \
    X(POW, "pow", 2, TRAITS_MATH)                                                                  \
    X(EQ, "eq", 2, TRAITS_ANY | TRAIT_COMPARES) /* with a NaN, only `ne` is true */                \
    X(NE, "ne", 2, TRAITS_ANY | TRAIT_COMPARES)                                                    \
    X(LT, "lt", 2, TRAITS_ANY | TRAIT_COMPARES)                                                    \
    X(LE, "le", 2, TRAITS_ANY | TRAIT_COMPARES)                                                    \
    X(SELECT, "select", 3, TRAITS_ANY)          /* condition, if true, if false */                 \
    X(CONVERT, "convert", 1, TRAITS_ANY)        /* as scalar_convert() */                          \
    X(BITCAST, "bitcast", 1, TRAITS_ARITHMETIC) /* to a type of the same size */                   \
    X(ROUND_TO, "round_to", 1, TRAITS_SPECIAL)  /* into a float type, as scalar_round() */         \
    /* The element of the kernel's table `entry` at an i64 index; 0 outside the table. */          \
    X(LOOKUP, "lookup", 1, TRAITS_INTEGER | TRAIT_SPECIAL)                                         \
    /* Gives its first operand, which the source promises to stand in the relation `promise` to    \
     * the second. The interpreter checks that. */                                                 \
    X(ASSUME, "assume", 2, TRAITS_SPECIAL)                                                         \
    /* Gives its last operand, which is what the kernel's callee `entry` makes of the others. A    \
     * back end may get that by calling. The operands may differ in type. */                       \
    X(CALL, "call", 1, TRAITS_SPECIAL)                                                             \
    /* Shapes. */                                                                                  \
    X(IOTA, "iota", 0, TRAIT_PURE)           /* each element's i32 index along `axis` */           \
    X(BROADCAST, "broadcast", 1, TRAIT_PURE) /* a scalar, or a tile's axes of extent 1 */          \
    X(RESHAPE, "reshape", 1, TRAIT_PURE)     /* the same elements in row-major order */            \
    X(PERMUTE, "permute", 1, TRAIT_PURE)     /* result axis i is the operand's axis `axes[i]` */   \
    X(EXTRACT, "extract", 1, TRAIT_PURE | TRAIT_WINDOW) /* a part of a tile */                     \
    X(INSERT, "insert", 2, TRAIT_PURE | TRAIT_WINDOW)   /* a tile, with a part replaced */         \
    X(TAKE, "take", 2, TRAIT_PURE) /* rank-1 table, i64 indices; 0 outside the table */            \
    /* a[M, K] @ b[K, N] + c[M, N]. Both factors are converted to c's type: f32, f64, i32, i64. */ \
    X(DOT, "dot", 3, TRAIT_PURE)                                                                   \
    /* A tile and a scalar identity. The region combines two scalars with element-wise ops, and    \
     * may be applied in any grouping; for `reduce` also in any order. */                          \
    X(REDUCE, "reduce", 2, TRAIT_PURE) /* `axis` stays, with extent 1 */                           \
    X(SCAN, "scan", 2, TRAIT_PURE)     /* inclusive; the region takes (so far, next) */            \
    /* Tensors. Ops with an `order` act on each element atomically. */                             \
    X(LOAD, "load", 0, TRAIT_READS | TRAIT_WINDOW)                                                 \
    X(STORE, "store", 1, TRAIT_WRITES | TRAIT_WINDOW)                                              \
    X(GATHER, "gather", 1, TRAIT_READS | TRAIT_INDEXED)    /* what a skipped element gives */      \
    X(SCATTER, "scatter", 1, TRAIT_WRITES | TRAIT_INDEXED) /* the values */                        \
    /* These give the old values, and 0 for a skipped element. `atomic` applies `update`;          \
     * `atomic_cas` takes the expected and the new values, and compares bits. */                   \
    X(ATOMIC, "atomic", 1, TRAIT_READS | TRAIT_WRITES | TRAIT_INDEXED)                             \
    X(ATOMIC_CAS, "atomic_cas", 2, TRAIT_READS | TRAIT_WRITES | TRAIT_INDEXED)                     \
    /* Waits for every block that has not ended. It may count in its tensor, and leaves it as it   \
     * was. */                                                                                     \
    X(GRID_BARRIER, "grid_barrier", 0, TRAIT_READS | TRAIT_WRITES)                                 \
    /* These name the plan's message `entry`. For each item, `print` takes its i64 extents and     \
     * then a scalar, or its first elements in a row. `assert` ends the block if its bool is       \
     * false. */                                                                                   \
    X(PRINT, "print", 0, TRAIT_REPORTS)                                                            \
    X(ASSERT, "assert", 1, TRAIT_REPORTS)                                                          \
    /* Control. A loop's operands end with the first values of what it carries, its body takes     \
     * the current ones, and its results are the last ones. */                                     \
    X(FOR, "for", 3, 0)   /* i64 low, high, step; the body also takes the index, first. A step     \
                             that is not positive gives no trips. */                               \
    X(LOOP, "loop", 0, 0) /* until a `break` */                                                    \
    X(IF, "if", 1, 0)     /* two regions; the results are what the chosen one yields */            \
    X(YIELD, "yield", 0, TRAIT_TERMINATOR)       /* ends a region of `if`, `reduce` or `scan` */   \
    X(CONTINUE, "continue", 0, TRAIT_TERMINATOR) /* with the innermost loop's carried values */    \
    X(BREAK, "break", 0, TRAIT_TERMINATOR)       /* likewise */                                    \
    X(RETURN, "return", 0, TRAIT_TERMINATOR)     /* ends the block */

#define AS_ENUM(id, ...) OP_##id,
typedef enum Opcode { IR_OPS(AS_ENUM) OP_COUNT } Opcode;
#undef AS_ENUM

typedef struct OpInfo {
    const char *name;
    int n_leading;
    unsigned traits;
} OpInfo;

extern const OpInfo op_info[OP_COUNT];

typedef enum MemoryOrder {
    ORDER_NONE, /* not atomic */
    ORDER_RELAXED,
    ORDER_ACQUIRE,
    ORDER_RELEASE,
    ORDER_ACQ_REL,
} MemoryOrder;

typedef enum MemoryScope { SCOPE_BLOCK, SCOPE_DEVICE, SCOPE_SYSTEM } MemoryScope;

typedef enum AtomicUpdate {
    UPDATE_ADD,
    UPDATE_MIN,
    UPDATE_MAX,
    UPDATE_AND,
    UPDATE_OR,
    UPDATE_XOR,
    UPDATE_EXCHANGE,
} AtomicUpdate;

typedef enum Promise {
    PROMISE_MULTIPLE_OF,
    PROMISE_AT_LEAST,
    PROMISE_AT_MOST,
    PROMISE_SAME, /* elements are equal within each aligned box whose extents are `axes` */
} Promise;

/* The language's word for each. */
extern const char *const promise_names[PROMISE_SAME + 1];

/* Rank 0 is a scalar. Extents past the rank are 0. */
typedef struct IrType {
    ElemType elem;
    int rank;
    int64_t extents[MAX_RANK];
} IrType;

typedef struct IrOp IrOp;
typedef struct IrBlock IrBlock;

typedef struct IrValue {
    IrType type;
    int id;                /* below the kernel's n_values, for side tables */
    IrOp *op;              /* the op that gives it, or NULL for a block's argument */
    IrBlock *block;        /* where it is defined */
    int index;             /* among the op's results or the block's arguments */
    const char *pinned_as; /* its name, if @registers wants this tile kept there */
    bool in_shared;        /* @shared wants this tile kept in shared memory */
} IrValue;

typedef VEC(IrValue *) IrValues;

/* What an op knows besides its operands. Unused members are zero. */
typedef struct IrAttributes {
    Scalar constant;
    int param; /* OP_PARAM's parameter, or the tensor that an op reads or writes */
    int axis;
    int axes[MAX_RANK];
    int unroll;  /* OP_FOR: 0 leaves it to the back end */
    int reverse; /* OP_SCAN: 1 runs from the last element to the first */
    AtomicUpdate update;
    MemoryOrder order;
    MemoryScope scope;
    Rounding rounding;
    int saturate; /* OP_ROUND_TO */
    Promise promise;
    int entry;  /* among the kernel's tables, callees or messages */
    int unused; /* fills the padding, since attributes are compared as bytes */
} IrAttributes;

struct IrOp {
    Opcode code;
    int id; /* below the kernel's n_ops */
    IrValues operands, results;
    IrAttributes attr;
    IrBlock *regions[2];
    IrBlock *block;
    SourcePos pos;
};

/* The one block of a region. It sees the values defined before it in the blocks around it. */
struct IrBlock {
    IrValues args;
    VEC(IrOp *) ops;
    IrOp *owner; /* NULL for the kernel's body */
    IrBlock *parent;
};

typedef enum MatrixUnits { MATRIX_OFF, MATRIX_BEST, MATRIX_SYNC, MATRIX_WMMA } MatrixUnits;

/* What the kernel's attributes ask of a back end. */
typedef struct IrHints {
    int threads, min_blocks, max_registers; /* @launch; the last two are 0 if absent */
    bool pipeline, padstage, dynshared;
    MatrixUnits tensorcore;
    ElemType f32_factors; /* what @tensorcore may round f32 to: bf16, tf32, or if it is 0, f16 */
    int vector_bits;      /* @vector; 0 if absent */
    int cluster_blocks;   /* @on's `ctas`: blocks to a cluster, along x; 0 if absent */
    bool line_info;       /* instructions are marked with the source's lines */
    bool unchecked;       /* no access to a tensor goes past its bounds */
} IrHints;

static inline ElemType ir_f32_factors(const IrHints *hints) {
    return hints->f32_factors ? hints->f32_factors : ELEM_F16;
}

/* A `const` of the source, which lives in constant memory. */
typedef struct IrTable {
    const char *name;
    ElemType elem;
    int64_t count;
    const void *data; /* as in a tensor */
} IrTable;

typedef enum Platform { PLATFORM_CPU, PLATFORM_CUDA, PLATFORM_HIP, PLATFORM_COUNT } Platform;

/* A `fn` that is more than its expansion. */
typedef struct IrCallee {
    const char *name;
    bool never_inline;                      /* calls on scalars stay calls */
    const char *intrinsics[PLATFORM_COUNT]; /* NULL, or the LLVM intrinsic that does its work */
    SourcePos places[PLATFORM_COUNT];       /* of those names */
} IrCallee;

typedef struct IrKernel {
    Arena *arena;
    const char *name;
    /* The front end gives `params`, `assumptions`, `grid` and `cooperative`, ir_simplify() says
     * which tensors are read and written, and a back end completes its own copy. An assumption of
     * the form `NAME % n == 0` is a fact that the code may rely on. */
    LaunchPlan plan;
    IrHints hints;
    VEC(IrTable) tables;
    VEC(IrCallee) callees;
    IrBlock *body;
    int n_values, n_ops;
} IrKernel;

/* The part of a tensor, or of the tile that is operand 0, that an op reads or writes. Element
 * (i, j) of the part lies at (origin[0] + i, origin[1] + j). It takes part only if on each axis
 * low <= coordinate < high; otherwise a read gives 0 and a write is dropped. The bounds are those
 * of the source, or of a view into it: whoever builds the op keeps them within the source. All are
 * i64 scalars. The part has the source's rank, or is a scalar. */
typedef struct IrWindow {
    int rank;
    IrValue *origin[MAX_RANK], *low[MAX_RANK], *high[MAX_RANK];
} IrWindow;

/* Single elements of a tensor: an i64 index for each of its axes and a bool mask, all in the shape
 * of the op's other operands. An element is skipped where the mask is false or an index is outside
 * the tensor. With scalars, the op happens once per block. When two elements of one op have the
 * same place, they act in row-major order on a CPU and in the interpreter. */
typedef struct IrIndexed {
    int rank;
    IrValue *mask, *index[MAX_RANK];
} IrIndexed;

IrWindow ir_window(const IrOp *op);
IrIndexed ir_indexed(const IrOp *op);
/* The type of the part that an op with a window reads or writes. */
const IrType *ir_part_type(const IrOp *op);

static inline bool ir_has(const IrOp *op, unsigned traits) {
    return (op_info[op->code].traits & traits) != 0;
}

static inline IrValue *ir_operand(const IrOp *op, int i) {
    return op->operands.items[i];
}

static inline IrValue *ir_result(const IrOp *op) {
    return op->results.items[0];
}

static inline bool ir_is(const IrValue *value, Opcode code) {
    return value->op && value->op->code == code;
}

static inline bool ir_is_loop(const IrOp *op) {
    return op->code == OP_FOR || op->code == OP_LOOP;
}

/* Whether other blocks can see the op, or it theirs, while the grid runs. */
static inline bool ir_synchronises(const IrOp *op) {
    return op->attr.order != ORDER_NONE || op->code == OP_ATOMIC || op->code == OP_ATOMIC_CAS ||
           op->code == OP_GRID_BARRIER;
}

/* A loop carries as many values as it has results. These give the first value of one of them, and
 * the body's argument for it. */
static inline IrValue *ir_carried_init(const IrOp *loop, int i) {
    return ir_operand(loop, op_info[loop->code].n_leading + i);
}

static inline IrValue *ir_carried_arg(const IrOp *loop, int i) {
    return loop->regions[0]->args.items[(loop->code == OP_FOR) + i];
}

static inline IrType ir_scalar_type(ElemType elem) {
    return (IrType){.elem = elem};
}

static inline IrType ir_with_elem(IrType type, ElemType elem) {
    type.elem = elem;
    return type;
}

/* Saturates at INT64_MAX. */
int64_t ir_elements(const IrType *type);
bool ir_same_shape(const IrType *a, const IrType *b);
bool ir_same_type(const IrType *a, const IrType *b);

/* True for an integer or bool scalar constant. */
bool ir_constant_int(const IrValue *value, int64_t *ret_value);
/* What an OP_ASSUME, or a chain of them, passes on; any other value itself. */
const IrValue *ir_unassumed(const IrValue *value);
/* The scalar that a tile repeats, or NULL. */
IrValue *ir_splat_source(const IrValue *value);
/* True for a constant scalar or tile of 0 or +0.0. */
bool ir_is_zero(const IrValue *value);
/* NULL while the block is open. */
IrOp *ir_terminator(const IrBlock *block);
/* The innermost `for` or `loop` around a block, or NULL. */
IrOp *ir_enclosing_loop(const IrBlock *block);
/* The op of `block` that is `op`, or has it somewhere inside. */
const IrOp *ir_ancestor_in(const IrBlock *block, const IrOp *op);
/* The op that receives a terminator's operands; NULL for `return`. */
IrOp *ir_exit_target(const IrOp *terminator);
/* Whether `inner` is `outer` or is nested in it. */
bool ir_block_within(const IrBlock *inner, const IrBlock *outer);

/* Calls `visit` on every op in program order, each before the ops of its regions. */
void ir_walk(const IrBlock *block, void (*visit)(IrOp *op, void *context), void *context);
/* By value id, how many operands name each value. */
int *ir_use_counts(Arena *arena, const IrKernel *kernel);
