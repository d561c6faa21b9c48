/* lower.h: what the parts of lowering share.
 *
 * Lowering walks the syntax under one configuration and builds IR as it goes. A name stands for a
 * Value, a fn is walked anew at each call, and whatever the builder folds to a constant is a
 * compile-time constant. It is also the checker, so it never stops at a fault:
 *   - after a firm fault an expression is VALUE_BROKEN, which spreads and is never reported again;
 *   - after a fault in a shape it goes on with a likely shape, so that what follows is still
 *     checked, and what the kernel reads and writes is still seen.
 * The IR of a run with faults is thrown away.
 *
 * A dimension is an ordinary parameter until it turns up in a tile's extent. The run is then
 * repeated with that dimension as a constant from the start. An open run, which only checks,
 * leaves such an extent open instead: it fits any other, and what is worked out from it is open
 * too. So the faults in shapes that an open run finds owe nothing to any dimension. */
#pragma once
#include "compiler/front/kernel.h"
#include "compiler/ir/compose.h"

/* Zero, so that a product with an open extent is open. */
enum { EXTENT_OPEN = 0 };

static inline bool extents_clash(int64_t a, int64_t b) {
    return a != b && a != EXTENT_OPEN && b != EXTENT_OPEN;
}

typedef enum ValueKind {
    VALUE_BROKEN,
    VALUE_NONE,    /* what a call that is a statement gives */
    VALUE_LITERAL, /* a number that takes the type of what it meets; held as i64, u64 or f64 */
    VALUE_READY,
    VALUE_PENDING,  /* element-wise work on iota(), which waits for its shape */
    VALUE_VIEW,     /* a part of a tensor or a tile, not read yet */
    VALUE_FUNCTION, /* a fn or a built-in that was passed by name */
} ValueKind;

/* An operand is a Value that is a literal, ready or pending. Zeroed, a Value is broken. */
typedef struct Value {
    ValueKind kind;
    ElemType elem;
    union {
        Scalar literal;
        IrValue *ir;
        struct Pending *pending;
        const struct View *view;
        const char *function;
    };
} Value;

/* What a name stands for. A fn's parameter that is given a name shares that name's Symbol. */
typedef struct Symbol {
    Value value;
    const char *fixed_as; /* why it cannot be assigned: "a loop's variable"; NULL if it can */
} Symbol;

/* One axis of a view, in the coordinates of the tensor or tile beneath it. All are i64 scalars. */
typedef struct ViewAxis {
    IrValue *extent; /* of what is beneath */
    IrValue *origin, *length;
    IrValue *low, *high; /* what the views around it let through; NULL for no limit */
    SourcePos pos;
    const char *advice; /* for when the length is not a constant; may be NULL */
} ViewAxis;

/* A subscript whose start is not a constant, and the ones that were applied before it. */
typedef struct Subscript {
    IrValue *start;
    IrValue *length, *extent; /* of the axis that it indexes, and of the source beneath that */
    bool nested;              /* it, or an earlier one, indexes just a part of the source's axis */
    const struct Subscript *earlier;
} Subscript;

typedef struct View {
    int tensor;   /* a parameter's number, if there is no `tile` */
    Symbol *tile; /* its value is ready */
    ElemType elem;
    int rank;
    bool is_element; /* every subscript was a single index */
    ViewAxis axes[MAX_RANK];
    const Subscript *subscripts;
} View;

typedef struct ScopeEntry {
    const char *name;
    void **slot;
    Symbol *shadowed;
} ScopeEntry;

typedef struct ScopeMark {
    int n_entries, n_variables;
} ScopeMark;

/* What a kernel does in any branch, taken or not. */
typedef struct Footprint {
    bool read[MAX_PARAMS], written[MAX_PARAMS];
    bool loads_in_loop;
    VEC(const char *) tiles; /* the names that are declared as tiles, if an attribute lists any */
    Uses used;               /* the consts, and the fns that calls_survey() may have missed */
    unsigned unsafe;
    bool guessed_axis; /* a dimension's value decided between a table and a matrix of rows */
} Footprint;

/* One kernel, configuration and shape to lower, and what came of it. */
typedef struct Attempt {
    const Kernel *kernel;
    Specialisation how;
    bool checking; /* also walk the code that this configuration cannot reach */
    bool open;     /* specialise no dimension */

    Faults faults;
    Footprint footprint;
    bool specialised[MAX_PARAMS];
    bool follows_launch; /* the IR depends on the shape or on the target */
    int64_t work;        /* about as many IR operations as it took */
    IrKernel *ir;        /* simplified, with its plan; NULL after a fault or a check */
} Attempt;

typedef struct Lowering {
    Attempt *attempt;
    const KernelSyntax *syntax;
    Arena *arena; /* for what does not outlive the run */
    IrBuilder b;  /* b.pos is also where faults are placed */

    NameMap names; /* to Symbol */
    VEC(ScopeEntry) entries;
    VEC(Symbol *) variables; /* those in scope that control flow must carry */
    struct Loop *loop;       /* the innermost, within the current fn */
    struct Loop *function;   /* what `return` leaves; NULL in the kernel's own body */
    const Expr *call;        /* the outermost call that is being expanded */
    const Expr
        *prelude_call; /* likewise, of the prelude's fns, whose places are not the source's */
    int depth;         /* as calls_survey() counts it */
    int n_unsurveyed;  /* open consts, and open calls of what was passed by name */
    bool in_combiner;  /* in the region of a reduction or a scan, which cannot branch */
    NameMap tables;    /* from consts to what constants.c has worked out */
    int n_for_loops, n_constant_branches, n_unreachable; /* how many the walk is inside */

    VEC(bool) searched; /* by value: it has been searched for dimensions */
    bool must_repeat;   /* a dimension has turned out to be specialised */
    int64_t extra_work; /* what the number of IR ops does not show */
    bool exhausted;
    int generation; /* of the values that pending steps remember */
    int epoch;      /* moves on wherever a tensor may change */
    VEC(int) dates; /* by op: see order.c */
    bool reads_block_index;
} Lowering;

/* lower.c */

/* The IR goes in `arena`, and the rest in `attempt->faults.arena`. */
void lower_attempt(Arena *arena, Attempt *attempt);
/* Both place the fault at b.pos. The first gives a broken value. */
Value lower_fail(Lowering *l, const char *format, ...) PRINTF(2, 3);
void lower_misfit(Lowering *l, FaultKind kind, Evidence evidence, const char *format, ...)
    PRINTF(4, 5);
/* Whether lower_fail() would be heard: worth asking before searching for a close name. */
bool lower_can_fail(const Lowering *l);
/* b.pos, or within the prelude the call that led there. */
SourcePos lower_place(const Lowering *l);
/* Counts work besides the ops built so far. False, with a fault, once there is too much. */
bool lower_spend(Lowering *l, int64_t work);
/* Counts one step of the walk, where no survey has bounded it. False as for lower_spend(). */
bool lower_step(Lowering *l);
/* The value of an i64 that must be a compile-time constant; `what` names it in the fault, and
 * any `advice` ends that. False if it is not known: the fault is noted, or the run is open or is
 * marked for repeating. */
bool lower_constant(Lowering *l, IrValue *value, const char *what, const char *advice,
                    int64_t *ret_constant);

/* order.c: ops that are built later than they must run. */

/* A point in the program that the walk has passed, in a block that it has not left. */
typedef struct Moment {
    IrBlock *block;
    int n_ops;
} Moment;

Moment order_now(const Lowering *l);
/* What is built until order_resume() runs at that moment, and must use only what was there. */
IrBuilder order_rewind(Lowering *l, Moment moment);
void order_resume(Lowering *l, Moment moment, IrBuilder present);
/* Moves those ops to their places, once the body is complete. */
void order_settle(Lowering *l);

/* scope.c */

ScopeMark scope_open(const Lowering *l);
void scope_close(Lowering *l, ScopeMark mark);
/* A symbol with no name yet. A ready value that can be assigned becomes a variable. */
Symbol *scope_new_symbol(Lowering *l, Value value, const char *fixed_as);
void scope_bind(Lowering *l, const char *name, Symbol *symbol);
/* Whether the name stands for a value: one in scope, a const, `inf` or `nan`. */
bool scope_has(const Lowering *l, const char *name);
/* NULL, with a fault, for an unknown name. */
Symbol *scope_find(Lowering *l, const Expr *name);

/* constants.c */

Value constant_value(Lowering *l, const Definition *constant);

/* function.c */

/* The fn of that name, of the source or else of the prelude; NULL if there is none. */
const Definition *function_find(const Lowering *l, const char *name);
/* The function that a name stands for, as a VALUE_FUNCTION; broken if there is none. */
Value function_named(const Lowering *l, const char *name);
Value lower_call(Lowering *l, const Expr *call);
/* Calls a VALUE_FUNCTION on values, as if the source did so at b.pos. */
Value function_apply(Lowering *l, Value function, const Value *arguments, int count);

/* value.c */

Value value_ready(IrValue *ir);
Value value_literal(ElemType elem, Scalar number);
/* A pending value's shape is that of the tiles that it has met so far. */
IrType value_type(Value operand);
bool value_is_tile(Value operand);
/* "f32", "tile<f32>[4, 8]" or "a float literal", for messages. */
const char *value_describe(Lowering *l, Value operand);
/* Advice on making a scalar of a tile with one element; `otherwise` for any other operand. */
const char *value_scalar_advice(Lowering *l, Value operand, const char *otherwise);
/* Reads a view. Gives an operand, or a broken value. */
Value value_read(Lowering *l, Value value);
/* Reads it, gives a literal its own type and ends an iota's expression. NULL if it is broken. */
IrValue *value_force(Lowering *l, Value value);
/* An operand as T(x) makes it. */
Value value_convert(Lowering *l, Value operand, ElemType elem);
/* What assigning it to a place of that type stores. Never NULL. */
IrValue *value_assignable(Lowering *l, Value value, IrType target);
/* An operand in that shape. `verb` is for the fault: "broadcast to". Never NULL. */
IrValue *value_fit(Lowering *l, Value operand, IrType shape, const char *verb);
/* The shape that operands broadcast to. */
IrType value_join_shapes(Lowering *l, const Value *operands, int count);
/* "[4, 8]" or "a scalar". */
const char *shape_describe(Lowering *l, const IrType *type);
/* One element-wise op, with broadcasting, on ready or pending operands of the types it takes. */
Value value_apply(Lowering *l, Opcode code, ElemType elem, const Value *operands, int count);
/* The same, for an op with attributes. OP_ROUND_TO stands for any rounded conversion. */
Value value_apply_with(Lowering *l, Opcode code, ElemType elem, const Value *operands, int count,
                       IrAttributes attr);
/* As ir_call(): the last operand is the expansion, and the others are the arguments. */
Value value_call(Lowering *l, const IrCallee *callee, const Value *operands, int count);
/* table[indices] for a row, as an element-wise step. It gives what the table holds now, or `pad`
 * outside it and where `mask` is false. */
Value value_gather(Lowering *l, const View *table, Value indices, Value pad, Value mask);
/* A literal in its own type; any other operand as it is. */
Value value_typed(Lowering *l, Value operand);
Value value_iota(Lowering *l, int64_t axis);
/* The type itself, or after a fault one of the same rank with a single element. */
IrType value_limit_size(Lowering *l, IrType type);

/* operators.c: these take operands or broken values. */

/* The type that two operands compute in. False after a fault. */
bool operands_type(Lowering *l, Value a, Value b, ElemType *ret_elem);
/* Converts them to it. */
bool operands_unify(Lowering *l, Value *a, Value *b);
Value operator_unary(Lowering *l, Opcode code, const char *spelling, Value x);
Value operator_binary(Lowering *l, FormulaKind kind, Value a, Value b);
/* x != 0 */
Value operator_truth(Lowering *l, Value x);

/* view.c */

const View *view_of_tensor(Lowering *l, int tensor);
/* What the expression can be indexed as. NULL after a fault. */
const View *view_of_expr(Lowering *l, const Expr *expr);
/* The part that an EXPR_INDEX picks. NULL after a fault. */
const View *view_of_index(Lowering *l, const Expr *index);
/* The type of what it holds. This is what specialises dimensions. */
IrType view_type(Lowering *l, const View *view);
IrValue *view_load(Lowering *l, const View *view);
void view_store(Lowering *l, const View *view, Value value);
IrWindow view_window(const View *view);
bool view_axis_is_whole(const ViewAxis *axis);
/* The length of one axis, as a tile's extent. */
int64_t view_extent(Lowering *l, const View *view, int axis);
/* The view's subscripts, with one more on that axis. */
const Subscript *view_add_subscript(Lowering *l, const View *view, int axis, IrValue *start);

/* picks.c: elements of a view that are read or written one by one. */

typedef enum PickKind {
    PICK_ALL,    /* every element */
    PICK_IN_ROW, /* those at the indices, in a view whose other axes have one element */
    PICK_SLICES, /* all that have one of the indices on `axis` */
} PickKind;

typedef struct Picks {
    PickKind kind;
    const View *view;
    int axis;
    IrValue *indices; /* i64 */
    IrType shape;     /* with the view's element type */
    IrType compact;   /* the same, with one axis for the indices */
} Picks;

Picks picks_all(Lowering *l, const View *view);
Picks picks_in_row(const View *view, IrValue *indices);
Picks picks_slices(Lowering *l, const View *view, int axis, IrValue *indices);
/* From the shape of the indices to the compact one. */
IrValue *picks_spread(Lowering *l, const Picks *picks, IrValue *per_index);
/* An indexed op on a tensor. The values and the mask, which may be NULL, are scalars or have the
 * shape of the picks. */
IrValue *picks_access(Lowering *l, const Picks *picks, Opcode code, IrValue *const *values,
                      IrValue *mask, IrAttributes attr);
/* Reads them from a tensor or a tile, in no memory order. */
IrValue *picks_read(Lowering *l, const Picks *picks, IrValue *pad, IrValue *mask);

/* distance.c */

/* end - start as an i64, for integer scalars of any types: a constant wherever that can be seen. */
IrValue *distance_between(Lowering *l, IrValue *start, IrValue *end);

/* expression.c */

/* May give any kind of value. */
Value lower_expression(Lowering *l, const Expr *expr);
/* An operand, or a broken value. */
Value lower_operand(Lowering *l, const Expr *expr);
/* A scalar of any integer type; `what` names it in the fault. NULL if it is broken. */
IrValue *lower_integer(Lowering *l, const Expr *expr, const char *what);
/* The same, as an i64 that is 0 after a fault. */
IrValue *lower_index(Lowering *l, const Expr *expr, const char *what);
/* An integer that must be known at compile time; false as for lower_constant(). */
bool lower_constant_expr(Lowering *l, const Expr *expr, const char *what, int64_t *ret_constant);
/* A tile's extent: a positive constant, EXTENT_OPEN, or 1 after a fault. */
int64_t lower_extent(Lowering *l, IrValue *length, const char *what, const char *advice);

/* statement.c */

/* False after a firm fault. */
bool lower_type(Lowering *l, const TypeSyntax *syntax, IrType *ret_type);
void lower_statement(Lowering *l, const Stmt *stmt);
void lower_block(Lowering *l, const Stmts *block);

/* branch.c */

void lower_if(Lowering *l, const Stmt *stmt);
/* The value of an EXPR_BLOCK's statements. */
Value lower_value_block(Lowering *l, const Stmts *block);
/* `left && right` or `left || right`, where the right side runs only if the left leaves it open. */
Value lower_short_circuit(Lowering *l, Operator op, Value left, const Expr *right);
/* A scalar bool; NULL after a fault. */
IrValue *lower_condition(Lowering *l, const Expr *expr);

/* control.c */

/* A loop; a fn that has a `return`, which is a loop of one trip that `return` breaks out of; or a
 * block that gives a value, which no jump can leave. */
typedef struct Loop {
    struct Loop *outer;
    IrValues initial;
    IrBlock *body, *around;
    Symbol *returned; /* of a fn: a bool that passes a `return` on through the fn's own loops */
    bool gives_value;
} Loop;

/* The values of the first `count` variables. Once the kernel is too large, there are none. */
IrValues variables_save(Lowering *l, int count);
void variables_restore(Lowering *l, const IrValues *values);
bool variables_differ(const Lowering *l, const IrValues *values);
void lower_for(Lowering *l, const Stmt *stmt);
void lower_while(Lowering *l, const Stmt *stmt);
/* `break`, `continue` or `return`. */
void lower_jump(Lowering *l, const Stmt *stmt);
/* Checks statements that this configuration never runs, and leaves no trace of them in the IR. */
void lower_unreachable(Lowering *l, const Stmts *block);
void lower_function_body(Lowering *l, const Definition *function);

/* grid.c */

/* A window shows only the sum of nested subscripts, and bounds that are cut to the source. So the
 * access just built, if there is one from op `first_op` on, gets the subscripts themselves as extra
 * operands, which ir_simplify() keeps up to date and grid_infer() takes off again. */
void grid_attach(Lowering *l, int first_op, const Subscript *subscripts);
/* Sets the plan's grid from the subscripts of simplified IR. True if it took operands off, which
 * may leave ops unused. */
bool grid_infer(IrKernel *kernel, Faults *faults);
