#include "compiler/gpu/indexed.h"

#include "compiler/gpu/convert.h"
#include "compiler/gpu/tile.h"
#include "compiler/ir/rows.h"

typedef struct Indexing {
    const IrOp *op;
    const IrType *shape;
    ElemType elem;
    int rank;
    Tile values[2], mask, indices[MAX_RANK];
    LLVMValueRef strides[MAX_RANK];
} Indexing;

static Indexing indexing_of(Gpu *g, const IrOp *op, const Layout *layout) {
    IrIndexed at = ir_indexed(op);
    Indexing x = {op, &at.mask->type, ir_operand(op, 0)->type.elem, at.rank};
    for (int i = 0; i < op_info[op->code].n_leading; i++)
        x.values[i] = tile_in(g, ir_operand(op, i), layout);
    x.mask = tile_in(g, at.mask, layout);
    for (int axis = 0; axis < at.rank; axis++)
        x.indices[axis] = tile_in(g, at.index[axis], layout);
    scalars_strides(&g->scalars, op->attr.param, x.strides);
    return x;
}

static LLVMValueRef locate(Gpu *g, const Indexing *x, int reg, LLVMValueRef *ret_taken) {
    Emitter *e = g->e;
    int tensor = x->op->attr.param;
    LLVMValueRef taken =
        emit_both(e, gpu_is_real(g, &x->mask.layout, reg, x->shape), x->mask.regs[reg]);
    LLVMValueRef offset = emit_i64(e, 0);
    for (int axis = 0; axis < x->rank; axis++) {
        LLVMValueRef index = x->indices[axis].regs[reg];
        taken = emit_both(
            e, taken,
            emit_compare(e, LLVMIntULT, index, scalars_extent(&g->scalars, tensor, axis)));
        offset = emit_add(e, offset, emit_mul(e, index, x->strides[axis]));
    }
    *ret_taken = taken;
    return emit_offset(e, g->scalars.params[tensor], offset, elem_bytes(x->elem));
}

static Ordering ordering_of(const Gpu *g, MemoryOrder order, MemoryScope scope) {
    static const LLVMAtomicOrdering orders[] = {[ORDER_NONE] = LLVMAtomicOrderingMonotonic,
                                                [ORDER_RELAXED] = LLVMAtomicOrderingMonotonic,
                                                [ORDER_ACQUIRE] = LLVMAtomicOrderingAcquire,
                                                [ORDER_RELEASE] = LLVMAtomicOrderingRelease,
                                                [ORDER_ACQ_REL] = LLVMAtomicOrderingAcquireRelease};
    return (Ordering){orders[order], g->vendor->scopes[order == ORDER_NONE ? SCOPE_DEVICE : scope]};
}

static bool is_read_only(const Gpu *g, const Indexing *x) {
    return !g->kernel->plan.params.items[x->op->attr.param].written;
}

static LLVMValueRef access_element(Gpu *g, const Indexing *x, int reg) {
    Emitter *e = g->e;
    const IrOp *op = x->op;
    LLVMValueRef taken, address = locate(g, x, reg, &taken);
    LLVMValueRef values[2] = {x->values[0].regs[reg],
                              x->values[1].regs ? x->values[1].regs[reg] : NULL};
    if (op->code == OP_GATHER && !ir_synchronises(op)) {
        LLVMValueRef found;
        gpu_unpack(g,
                   g->vendor->load_if(e, taken, address, elem_bytes(x->elem), is_read_only(g, x)),
                   1, x->elem, &found);
        return emit_choose(e, taken, found, values[0]);
    }
    if (op->code == OP_SCATTER && !ir_synchronises(op) && rows_are_apart(op)) {
        g->vendor->store_if(e, emit_both(e, gpu_is_owner(g, &x->mask.layout), taken), address,
                            gpu_pack(g, values, 1, x->elem), elem_bytes(x->elem));
        return values[0];
    }
    /* Any other scatter is atomic, since two threads may have the same index. */
    LLVMValueRef result = emit_variable_of(
        e, op->code == OP_GATHER ? values[0] : LLVMConstNull(LLVMTypeOf(values[0])));
    LLVMBasicBlockRef done = emit_if(e, emit_both(e, gpu_is_owner(g, &x->mask.layout), taken));
    LLVMValueRef old = access_atomically(e, op, x->elem, address, values,
                                         ordering_of(g, op->attr.order, op->attr.scope));
    if (old)
        emit_set(e, result, old);
    emit_fall_into(e, done);
    return emit_get(e, result);
}

/* Rows. Each thread moves its neighbouring elements as one vector, if that is aligned and all of
 * it takes part. The others are left to a second pass, which whole tiles never enter. */

typedef struct Rows {
    const Indexing *x;
    int count;     /* elements in a vector */
    uint32_t step; /* in the flat index, from one of them to the next */
    bool is_aligned, is_uniform;
    LLVMValueRef *moved; /* by register */
} Rows;

static Rows rows_of(Gpu *g, const Indexing *x) {
    int axis = rows_axis(g->kernel, x->op);
    Rows rows = {x, .count = 1};
    if (axis < 0)
        return rows;
    uint32_t own = layout_bits(&x->mask.layout, LEVEL_REGISTER) & axis_mask(x->shape, axis);
    rows.step = 1u << axis_shift(x->shape, axis);
    while (own & rows.count * rows.step && x->shape->extents[axis] % (2 * rows.count) == 0 &&
           rows.count * elem_bytes(x->elem) < WIDEST_ACCESS_BYTES)
        rows.count *= 2;
    rows.is_aligned = rows_alignment(g->kernel, x->op, axis) >= rows.count;
    rows.is_uniform = rows_is_uniform(ir_indexed(x->op).mask, axis);
    rows.moved = arena_array(g->arena, LLVMValueRef, layout_registers(&x->mask.layout));
    return rows;
}

/* `taken` is for the first of the vector's elements. */
static LLVMValueRef vector_fits(Gpu *g, const Rows *rows, const int *regs, LLVMValueRef taken,
                                LLVMValueRef address) {
    Emitter *e = g->e;
    const Indexing *x = rows->x;
    for (int i = 1; i < rows->count && !rows->is_uniform; i++)
        taken = emit_both(e, taken, x->mask.regs[regs[i]]);
    if (rows->is_aligned)
        return taken;
    LLVMValueRef last = x->indices[x->rank - 1].regs[regs[rows->count - 1]];
    LLVMValueRef extent = scalars_extent(&g->scalars, x->op->attr.param, x->rank - 1);
    LLVMValueRef low_bits =
        LLVMBuildAnd(e->builder, LLVMBuildPtrToInt(e->builder, address, e->i32, ""),
                     emit_i32(e, rows->count * elem_bytes(x->elem) - 1), "");
    taken = emit_both(e, taken, emit_compare(e, LLVMIntULT, last, extent));
    return emit_both(e, taken, LLVMBuildIsNull(e->builder, low_bits, ""));
}

static void store_vector(Gpu *g, const Indexing *x, LLVMValueRef wanted, LLVMValueRef address,
                         LLVMValueRef vector, int bytes) {
    Emitter *e = g->e;
    wanted = emit_both(e, wanted, gpu_is_owner(g, &x->mask.layout));
    if (rows_are_apart(x->op)) {
        g->vendor->store_if(e, wanted, address, vector, bytes);
        return;
    }
    /* Two threads may have the same row, and no atomic store is this wide. */
    LLVMBasicBlockRef done = emit_if(e, wanted);
    LLVMValueRef store = LLVMBuildStore(e->builder, vector, address);
    LLVMSetAlignment(store, bytes);
    LLVMSetVolatile(store, true);
    emit_fall_into(e, done);
}

static void move_vector(Gpu *g, const Rows *rows, int first, Tile *result) {
    const Indexing *x = rows->x;
    int regs[WIDEST_ACCESS_BYTES] = {0}, bytes = rows->count * elem_bytes(x->elem);
    LLVMValueRef elements[WIDEST_ACCESS_BYTES], taken, address = locate(g, x, first, &taken);
    for (int i = 0; i < rows->count; i++) {
        regs[i] = first | layout_register(&x->mask.layout, i * rows->step);
        elements[i] = x->values[0].regs[regs[i]];
    }
    LLVMValueRef fits = vector_fits(g, rows, regs, taken, address);
    if (x->op->code == OP_GATHER)
        gpu_unpack(g, g->vendor->load_if(g->e, fits, address, bytes, is_read_only(g, x)),
                   rows->count, x->elem, elements);
    else
        store_vector(g, x, fits, address, gpu_pack(g, elements, rows->count, x->elem), bytes);
    for (int i = 0; i < rows->count; i++) {
        rows->moved[regs[i]] = fits;
        result->regs[regs[i]] = emit_choose(g->e, fits, elements[i], x->values[0].regs[regs[i]]);
    }
}

static void move_leftovers(Gpu *g, const Rows *rows, Tile *result) {
    Emitter *e = g->e;
    Indexing rest = *rows->x;
    int count = layout_registers(&result->layout);
    rest.mask = tile_new(g, &result->layout, ELEM_BOOL);
    rest.values[0] = rest.op->code == OP_GATHER ? *result : rest.values[0];
    LLVMValueRef all_moved = LLVMConstAllOnes(e->i1),
                 *variables = arena_array(g->arena, LLVMValueRef, count);
    for (int reg = 0; reg < count; reg++) {
        LLVMValueRef is_padding =
            LLVMBuildNot(e->builder, gpu_is_real(g, &result->layout, reg, rest.shape), "");
        all_moved =
            emit_both(e, all_moved, LLVMBuildOr(e->builder, rows->moved[reg], is_padding, ""));
        variables[reg] = emit_variable_of(e, result->regs[reg]);
    }
    LLVMBasicBlockRef done = emit_if(e, LLVMBuildNot(e->builder, all_moved, ""));
    for (int reg = 0; reg < count; reg++) {
        rest.mask.regs[reg] =
            emit_both(e, rows->x->mask.regs[reg], LLVMBuildNot(e->builder, rows->moved[reg], ""));
        emit_set(e, variables[reg], access_element(g, &rest, reg));
    }
    emit_fall_into(e, done);
    for (int reg = 0; reg < count; reg++)
        result->regs[reg] = emit_get(e, variables[reg]);
}

static void move_rows(Gpu *g, const Rows *rows, Tile *result) {
    for (int reg = 0; reg < layout_registers(&result->layout); reg++)
        if (!(layout_flat(&result->layout, reg) & (rows->count - 1) * rows->step))
            move_vector(g, rows, reg, result);
    if (!rows->is_aligned || !rows->is_uniform)
        move_leftovers(g, rows, result);
}

/* One thread acts for the block, so barriers must tie the others' accesses to what it does. */
static void order_with_block(Gpu *g) {
    gpu_access(g, (Access){.place = PLACE_EVERY_TENSOR, .writes = true});
}

void gpu_indexed(Gpu *g, const IrOp *op) {
    const IrValue *result = op->results.count > 0 ? ir_result(op) : NULL;
    Layout layout = *gpu_layout(g, result ? result : ir_operand(op, 0));
    layout.opaque = false;
    Indexing x = indexing_of(g, op, &layout);
    if (op->attr.order > ORDER_RELAXED)
        order_with_block(g);
    else
        gpu_access_tensor(g, op->attr.param, ir_has(op, TRAIT_WRITES));

    Tile tile = tile_new(g, &layout, x.elem);
    Rows rows = rows_of(g, &x);
    if (rows.count > 1)
        move_rows(g, &rows, &tile);
    for (int reg = 0; rows.count == 1 && reg < layout_registers(&layout); reg++)
        tile.regs[reg] = access_element(g, &x, reg);
    if (!result || !g->staging.in_registers[result->id])
        return;
    if (ir_synchronises(op) && layout_copy_bits(&layout))
        tile = convert_from_owners(g, &tile, &layout);
    tile_define(g, result, &tile);
}

/* Word 0 counts the blocks that have arrived or ended. Word 1 counts rounds in its high half, and
 * blocks that have ended in its low half. The last block to arrive starts the next round, or if all
 * have ended, clears both words. */
enum { ROUND_UNIT = 1 << 16 };

typedef struct GridBarrier {
    LLVMValueRef arrived, status;
    Ordering ordering;
} GridBarrier;

static LLVMValueRef add_to(Gpu *g, const GridBarrier *b, LLVMValueRef word, int32_t amount) {
    return access_update(g->e, LLVMAtomicRMWBinOpAdd, word, emit_i32(g->e, amount), b->ordering);
}

static LLVMValueRef status_part(Gpu *g, const GridBarrier *b, int32_t mask) {
    Emitter *e = g->e;
    LLVMValueRef status =
        access_order(e, LLVMBuildLoad2(e->builder, e->i32, b->status, ""), b->ordering);
    return LLVMBuildAnd(e->builder, status, emit_i32(e, mask), "");
}

static void arrive(Gpu *g, const GridBarrier *b, LLVMValueRef round) {
    Emitter *e = g->e;
    const LLVMValueRef *grid = g->scalars.grid;
    LLVMValueRef blocks =
        LLVMBuildTrunc(e->builder, emit_mul(e, emit_mul(e, grid[0], grid[1]), grid[2]), e->i32, "");
    LLVMValueRef arrived = emit_add(e, add_to(g, b, b->arrived, 1), emit_i32(e, 1));
    LLVMBasicBlockRef done = emit_if(e, emit_compare(e, LLVMIntEQ, arrived, blocks));
    LLVMValueRef ended = status_part(g, b, ROUND_UNIT - 1), zero = emit_i32(e, 0);
    LLVMValueRef all_ended = emit_compare(e, LLVMIntEQ, ended, blocks);
    LLVMValueRef status = emit_add(e, emit_add(e, round, emit_i32(e, ROUND_UNIT)), ended);
    access_order(e, LLVMBuildStore(e->builder, emit_choose(e, all_ended, zero, ended), b->arrived),
                 b->ordering);
    access_order(e, LLVMBuildStore(e->builder, emit_choose(e, all_ended, zero, status), b->status),
                 b->ordering);
    emit_fall_into(e, done);
}

static void pass_barrier(Gpu *g, int tensor, bool leaves) {
    Emitter *e = g->e;
    LLVMValueRef words = g->scalars.params[tensor];
    GridBarrier b = {words, emit_offset(e, words, emit_i64(e, 1), sizeof(int32_t)),
                     ordering_of(g, ORDER_ACQ_REL, SCOPE_DEVICE)};
    order_with_block(g);
    LLVMBasicBlockRef done = emit_if(e, LLVMBuildIsNull(e->builder, g->thread, ""));
    LLVMValueRef round = status_part(g, &b, -ROUND_UNIT);
    if (leaves)
        add_to(g, &b, b.status, 1);
    arrive(g, &b, round);
    if (!leaves) {
        LLVMBasicBlockRef look = emit_new_block(e);
        emit_fall_into(e, look);
        LLVMBasicBlockRef released =
            emit_if(e, emit_compare(e, LLVMIntEQ, status_part(g, &b, -ROUND_UNIT), round));
        g->vendor->pause(e);
        LLVMBuildBr(e->builder, look);
        LLVMPositionBuilderAtEnd(e->builder, released);
    }
    emit_fall_into(e, done);
}

void gpu_grid_barrier(Gpu *g, int tensor) {
    pass_barrier(g, tensor, false);
}

void gpu_leave_grid_barrier(Gpu *g, int tensor) {
    gpu_barrier(g);
    pass_barrier(g, tensor, true);
}
