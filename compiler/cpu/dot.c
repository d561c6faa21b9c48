#include "compiler/cpu/dot.h"

#include "compiler/cpu/panels.h"
#include "compiler/cpu/thin.h"
#include "compiler/ir/axes.h"

/* How much of the depth can be other than zero in a factor. */
static LLVMValueRef factor_reach(Gen *g, const Product *p, int side) {
    const IrValue *value = product_factor(p, side);
    while (ir_is(value, OP_CONVERT) || (value->op && axes_is_view(value->op)))
        value = ir_operand(value->op, 0);
    const Factor *factor = &p->contraction->factors[side];
    if (factor->loads.count != 1 || factor->loads.items[0].op != value->op)
        return p->depth;
    IrWindow window = ir_window(value->op);
    int axis = factor->loads.items[0].axis;
    Clipped inside = access_clip(g->e, gen_scalar(g, window.origin[axis]), p->depth,
                                 gen_scalar(g, window.low[axis]), gen_scalar(g, window.high[axis]));
    LLVMValueRef zero = emit_i64(g->e, 0);
    return emit_choose(g->e, emit_compare(g->e, LLVMIntSGT, inside.count, zero),
                       emit_add(g->e, inside.first, inside.count), zero);
}

/* Past both factors' ends the terms are 0 * 0. Past only one's, they may be 0 * NaN. */
static void measure_contraction(Gen *g, Product *p, const IrOp *loop) {
    LLVMValueRef step_depth = emit_i64(g->e, product_factor(p, 0)->type.extents[1]);
    p->depth = emit_mul(g->e, scalars_trip_count(&g->scalars, loop), step_depth);
    LLVMValueRef reach = factor_reach(g, p, 0);
    p->depth = emit_max(g->e, reach, factor_reach(g, p, 1));
}

static Product product_of(Gen *g, const IrOp *op, int slot) {
    Product p = {.dot = op, .result = op->results.items[slot]};
    if (op->code == OP_DOT) {
        p.start = ir_operand(op, 2);
        p.depth = emit_i64(g->e, product_factor(&p, 0)->type.extents[1]);
    } else {
        p.contraction = &g->fusion.contractions[op->id][slot];
        p.dot = p.contraction->dot;
        p.start = ir_carried_init(op, slot);
        measure_contraction(g, &p, op);
    }
    if (ir_is_zero(p.start))
        p.start = NULL;
    return p;
}

/* The value has the product's shape, but for axes of extent 1. */
static Region want_region(Gen *g, Product *p, const Region *region) {
    Region own = region_of(g, &p->result->type);
    for (int axis = 0, there = 0; axis < 2; axis++) {
        p->value_axes[axis] = -1;
        if (own.most[axis] > 1) {
            while (p->value->type.extents[there] == 1)
                there++;
            own.first[axis] = region->first[there];
            own.count[axis] = region->count[there];
            own.thin[axis] = region->thin[there];
            p->value_axes[axis] = there++;
        }
        p->wanted[axis] = (Stretch){own.first[axis], own.count[axis], own.most[axis]};
    }
    return own;
}

/* A tile of any size may be cut to a few vectors. That path costs code, so it exists only if the
 * shape being tuned takes it. */
static void multiply_if_thin_as_tuned(Gen *g, Product p, const Region *own,
                                      LLVMBasicBlockRef done) {
    Emitter *e = g->e;
    for (int axis = 0; axis < 2; axis++)
        p.wanted[axis].most = own->thin[axis] ?: p.wanted[axis].most;
    if (!thin_suits(g, &p))
        return;
    LLVMValueRef is_thin = LLVMConstAllOnes(e->i1);
    for (const Stretch *side = p.wanted; side < p.wanted + 2; side++)
        is_thin = emit_both(e, is_thin,
                            emit_compare(e, LLVMIntSLE, side->count, emit_i64(e, side->most)));
    LLVMBasicBlockRef otherwise = emit_if(e, is_thin);
    thin_multiply(g, &p);
    LLVMBuildBr(e->builder, done);
    LLVMPositionBuilderAtEnd(e->builder, otherwise);
}

static void multiply(Gen *g, Product *p, const Region *region) {
    Emitter *e = g->e;
    LLVMValueRef any = LLVMConstAllOnes(e->i1);
    for (int axis = 0; axis < p->value->type.rank; axis++)
        any = emit_both(e, any, emit_compare(e, LLVMIntSGT, region->count[axis], emit_i64(e, 0)));
    if (LLVMIsNull(any))
        return;
    LLVMBasicBlockRef done = emit_if(e, any);
    Region own = want_region(g, p, region);
    window_open(g, p->value, region, &p->epilogue);
    if (p->start)
        window_open(g, p->start, &own, &p->epilogue);
    if (thin_suits(g, p)) {
        thin_multiply(g, p);
    } else {
        multiply_if_thin_as_tuned(g, *p, &own, done);
        panels_multiply(g, p);
    }
    emit_fall_into(e, done);
}

void dot_write(Gen *g, const IrOp *product, const IrValue *value, const Region *region,
               const Memory *to, bool to_tensor) {
    Product p = product_of(g, product, 0);
    p.value = value;
    p.to = *to;
    p.to_tensor = to_tensor;
    multiply(g, &p, region);
}

void dot_add_contraction(Gen *g, const IrOp *loop, int slot, Buffer *buffer) {
    Product p = product_of(g, loop, slot);
    p.value = p.result;
    p.to = buffer_memory(g, buffer, &p.result->type);
    if (p.start) {
        p.start = ir_carried_arg(loop, slot);
        g->held[p.start->id].memory = p.to;
    }
    Region whole = region_of(g, &p.result->type);
    multiply(g, &p, &whole);
}
