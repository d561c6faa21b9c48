#include "compiler/gpu/indexed.h"

#include "compiler/gpu/convert.h"
#include "compiler/gpu/tile.h"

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

static LLVMValueRef access_element(Gpu *g, const Indexing *x, int reg) {
    Emitter *e = g->e;
    const IrOp *op = x->op;
    LLVMValueRef taken, address = locate(g, x, reg, &taken);
    LLVMValueRef values[2] = {x->values[0].regs[reg],
                              x->values[1].regs ? x->values[1].regs[reg] : NULL};
    if (op->code == OP_GATHER && !ir_synchronises(op)) {
        bool read_only = !g->kernel->plan.params.items[op->attr.param].written;
        LLVMValueRef found;
        gpu_unpack(g, g->vendor->load_if(e, taken, address, elem_bytes(x->elem), read_only), 1,
                   x->elem, &found);
        return emit_choose(e, taken, found, values[0]);
    }
    /* Even a plain scatter is atomic, since two threads may have the same index. */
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
    for (int reg = 0; reg < layout_registers(&layout); reg++)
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
