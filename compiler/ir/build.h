/* build.h: makes IR, in program order.
 *
 * The builder folds integer constants and steps that change nothing, and gives back the earlier
 * value when a pure op is built twice, so equal expressions are equal pointers. It checks nothing:
 * callers check users' programs first, and ir_verify() catches their own mistakes.
 *
 * Regions are built before the op that owns them:
 *     IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
 *     IrValue *i = ir_block_arg(b, body, ir_scalar_type(ELEM_I64));
 *     ...
 *     ir_terminate(b, OP_CONTINUE, NULL, 0);
 *     ir_enter(b, outer);
 *     ir_for(b, low, high, step, NULL, 0, body);
 */
#pragma once
#include "compiler/ir/ir.h"

typedef struct IrBuilder {
    IrKernel *kernel;
    IrBlock *block; /* where ops go */
    SourcePos pos;  /* given to each new op */
    IrOp **known;   /* a hash table of the pure ops */
    int n_known, known_capacity;
} IrBuilder;

/* A kernel with an empty body, a grid of one block and no parameters. */
IrKernel *ir_kernel_new(Arena *arena, const char *name);
/* A builder at the end of the kernel's body. */
IrBuilder ir_builder(IrKernel *kernel);

/* A block nested in the current one. */
IrBlock *ir_block_new(IrBuilder *b);
IrValue *ir_block_arg(IrBuilder *b, IrBlock *block, IrType type);
/* Moves to the end of a block, and gives the block that it left. */
IrBlock *ir_enter(IrBuilder *b, IrBlock *block);

/* Any op without regions. `type` is that of its result, or NULL if it has none. */
IrValue *ir_build(IrBuilder *b, Opcode code, const IrType *type, IrValue *const *operands,
                  int n_operands, IrAttributes attr);

IrValue *ir_const(IrBuilder *b, ElemType elem, Scalar value);
/* An i64 constant. */
IrValue *ir_index(IrBuilder *b, int64_t value);
/* A scalar or tile of zeros. */
IrValue *ir_zero(IrBuilder *b, IrType type);
IrValue *ir_param(IrBuilder *b, int param);
IrValue *ir_block_id(IrBuilder *b, int axis);
IrValue *ir_grid_dim(IrBuilder *b, int axis);
/* A formula of the integer parameters and dimensions, as an i64. */
IrValue *ir_formula(IrBuilder *b, const Formula *formula);
/* A tensor's extent as an i64. */
IrValue *ir_extent(IrBuilder *b, int tensor, int axis);

/* Element-wise ops. Scalar operands are broadcast; tiles must have one shape. */
IrValue *ir_elementwise(IrBuilder *b, Opcode code, ElemType result, IrValue *const *operands,
                        int count, IrAttributes attr);
IrValue *ir_unary(IrBuilder *b, Opcode code, IrValue *x);
IrValue *ir_binary(IrBuilder *b, Opcode code, IrValue *x, IrValue *y);
IrValue *ir_select(IrBuilder *b, IrValue *condition, IrValue *if_true, IrValue *if_false);
IrValue *ir_convert(IrBuilder *b, IrValue *x, ElemType elem);
IrValue *ir_bitcast(IrBuilder *b, IrValue *x, ElemType elem);

/* These take only the rank and the extents of `shape`. Broadcasting adds leading axes, as NumPy's
 * does. A scalar and a tile of one element can be reshaped into each other. */
IrValue *ir_iota(IrBuilder *b, IrType shape, int axis);
IrValue *ir_broadcast(IrBuilder *b, IrValue *x, IrType shape);
IrValue *ir_reshape(IrBuilder *b, IrValue *x, IrType shape);
IrValue *ir_permute(IrBuilder *b, IrValue *x, const int *axes);

/* In a window, a NULL bound stands for the source's own: 0, or its extent. */
IrValue *ir_load(IrBuilder *b, int tensor, IrWindow window, IrType shape);
void ir_store(IrBuilder *b, int tensor, IrWindow window, IrValue *part);
IrValue *ir_extract(IrBuilder *b, IrValue *tile, IrWindow window, IrType shape);
IrValue *ir_insert(IrBuilder *b, IrValue *tile, IrWindow window, IrValue *part);
IrValue *ir_take(IrBuilder *b, IrValue *table, IrValue *indices);

/* OP_GATHER, OP_SCATTER, OP_ATOMIC or OP_ATOMIC_CAS on the tensor `attr.param`, with the op's
 * leading operands in `values`. Scalars are broadcast, and a NULL mask skips nothing. */
IrValue *ir_indexed_op(IrBuilder *b, Opcode code, IrValue *const *values, IrIndexed at,
                       IrAttributes attr);
void ir_grid_barrier(IrBuilder *b, int tensor);

IrValue *ir_dot(IrBuilder *b, IrValue *x, IrValue *y, IrValue *accumulator);
/* A region for `reduce` or `scan` that applies one binary op. */
IrBlock *ir_combiner(IrBuilder *b, Opcode code, ElemType elem);
IrValue *ir_reduce(IrBuilder *b, IrValue *x, int axis, IrValue *identity, IrBlock *combiner);
IrValue *ir_scan(IrBuilder *b, IrValue *x, int axis, bool reverse, IrValue *identity,
                 IrBlock *combiner);

IrOp *ir_for(IrBuilder *b, IrValue *low, IrValue *high, IrValue *step, IrValue *const *carried,
             int n_carried, IrBlock *body);
IrOp *ir_loop(IrBuilder *b, IrValue *const *carried, int n_carried, IrBlock *body);
/* Its results have the types that the regions yield; it has none if neither ends in a yield. */
IrOp *ir_if(IrBuilder *b, IrValue *condition, IrBlock *then_block, IrBlock *else_block);
void ir_terminate(IrBuilder *b, Opcode code, IrValue *const *values, int n_values);
