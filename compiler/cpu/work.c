#include "compiler/cpu/work.h"

#include <string.h>
#include <sys/param.h>

#include "compiler/llvm/elementwise.h"
#include "compiler/llvm/floats.h"

enum {
    PIECES_PER_THREAD = 8, /* so that the last one to end does not end much later */
    LEAST_PART_EXTENT = 32,
    FEW_ROWS = 4,
    /* Starting and joining a team takes about this long for each thread in it. Work of W cycles
     * then ends soonest on the square root of W / this. */
    CYCLES_PER_THREAD = 2000,
};

/* A part may compute again what the others do, and may read what it then writes. Its stored tiles
 * and its scalars must not come from the output, which the others are changing. */
static bool suits_parts(const Gen *g, const IrOp *op, const IrOp *store) {
    if (op == store || op == g->fusion.products[store->id] || op->code == OP_RETURN)
        return true;
    if (op->code == OP_LOAD)
        return op->attr.param != store->attr.param || g->fusion.deferred[ir_result(op)->id];
    return ir_has(op, TRAIT_PURE) && op->code != OP_DOT && !op->regions[0];
}

static const IrOp *product_store(const Gen *g) {
    const IrOp *store = NULL;
    vec_each (op, &g->kernel->body->ops)
        if ((*op)->code == OP_STORE && g->fusion.products[(*op)->id])
            store = *op;
    return store;
}

int work_most_parts(const Gen *g) {
    const IrOp *store = product_store(g);
    if (!store || g->kernel->plan.cooperative)
        return 1;
    vec_each (op, &g->kernel->body->ops)
        if (!suits_parts(g, *op, store))
            return 1;
    const int64_t *extents = ir_result(g->fusion.products[store->id])->type.extents;
    return (int)MAX(MAX(extents[0], extents[1]) / LEAST_PART_EXTENT, 1);
}

/* A few rows wait for B, which comes fastest in long pieces of its own rows. */
static LLVMValueRef pieces_per_thread(Gen *g) {
    Emitter *e = g->e;
    const IrOp *store = product_store(g);
    const IrType *tile = ir_part_type(store);
    LLVMValueRef rows = emit_i64(e, 1);
    for (int axis = 0; axis < tile->rank - 1; axis++)
        rows = emit_mul(e, rows,
                        emit_min(e, scalars_extent(&g->scalars, store->attr.param, axis),
                                 emit_i64(e, tile->extents[axis])));
    return emit_choose(e, emit_compare(e, LLVMIntSLE, rows, emit_i64(e, FEW_ROWS)), emit_i64(e, 1),
                       emit_i64(e, PIECES_PER_THREAD));
}

LLVMValueRef work_parts(Gen *g, LLVMValueRef blocks, LLVMValueRef threads) {
    Emitter *e = g->e;
    LLVMValueRef one = emit_i64(e, 1);
    if (work_most_parts(g) == 1)
        return one;
    LLVMValueRef wanted =
        gen_divide_up(g, emit_mul(e, threads, pieces_per_thread(g)), emit_max(e, blocks, one));
    return emit_choose(e, emit_compare(e, LLVMIntSGT, threads, one),
                       emit_min(e, wanted, emit_i64(e, work_most_parts(g))), one);
}

/* Very roughly, with everything in the cache. */
static double op_cycles(const Gen *g, const IrOp *op) {
    const IrType *type =
        op->operands.count && (op->code == OP_STORE || op->regions[0] || !op->results.count)
            ? &ir_operand(op, 0)->type
        : op->results.count ? &ir_result(op)->type
                            : &(IrType){ELEM_I64};
    double elements = (double)ir_elements(type);
    double vectors = MAX(elements / gen_register_lanes(g, type->elem), 1);
    if (op->code == OP_DOT)
        return vectors * (double)ir_operand(op, 0)->type.extents[1] / 2;
    if (ir_has(op, TRAIT_INDEXED) || op->code == OP_TAKE || op->code == OP_SCAN)
        return 4 * elements;
    return ir_has(op, TRAIT_WINDOW) ? 2 * vectors : vectors * fusion_op_cost(op) / 2;
}

/* Computes an integer that follows from the shape and the block's index alone. */
static void compute_if_known(Gen *g, const IrOp *op) {
    if (op->results.count != 1 || ir_result(op)->type.rank > 0 ||
        elem_is_float(ir_result(op)->type.elem) || !ir_has(op, TRAIT_PURE) ||
        (op->operands.count > 0 && !ir_has(op, TRAIT_ELEMENTWISE)))
        return;
    vec_each (operand, &op->operands)
        if (!gen_scalar(g, *operand))
            return;
    scalars_compute(&g->scalars, op);
}

/* An f64, with each loop's body as in its first trip. NULL if the data decides. */
static LLVMValueRef estimate_cycles(Gen *g, const Floats *f, const IrBlock *block) {
    LLVMValueRef total = f_const(f, 0);
    double own = 0;
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        LLVMValueRef trips = f_const(f, 1);
        compute_if_known(g, op);
        if (op->code == OP_LOOP || ir_synchronises(op))
            return NULL;
        if (op->code == OP_FOR) {
            for (int i = 0; i < 3; i++)
                if (!gen_scalar(g, ir_operand(op, i)))
                    return NULL;
            trips = LLVMBuildUIToFP(f->builder, scalars_trip_count(&g->scalars, op),
                                    LLVMTypeOf(total), "");
            g->scalars.values[op->regions[0]->args.items[0]->id] = gen_scalar(g, ir_operand(op, 0));
        }
        own += op_cycles(g, op);
        for (int i = 0; i < 2 && op->regions[i] && (op->code == OP_FOR || op->code == OP_IF); i++) {
            LLVMValueRef inside = estimate_cycles(g, f, op->regions[i]);
            if (!inside)
                return NULL;
            total = f_add(f, total, f_mul(f, trips, inside));
        }
    }
    return f_add(f, total, f_const(f, own));
}

LLVMValueRef work_threads(Gen *g, LLVMValueRef blocks, LLVMValueRef threads) {
    Emitter *e = g->e;
    if (g->kernel->plan.cooperative)
        return threads;
    if (g->schedule.max_threads > 0)
        return emit_min(e, threads, emit_i64(e, g->schedule.max_threads));
    memset(g->scalars.values, 0, g->kernel->n_values * sizeof(LLVMValueRef));
    for (int axis = 0; axis < 3; axis++)
        g->scalars.block_id[axis] = gen_divide(g, g->scalars.grid[axis], emit_i64(e, 2));
    Floats f = floats_of(e, ELEM_F64, 1);
    LLVMValueRef cycles = estimate_cycles(g, &f, g->kernel->body);
    if (!cycles)
        return threads;
    cycles = f_mul(&f, cycles, LLVMBuildSIToFP(e->builder, blocks, LLVMTypeOf(cycles), ""));
    LLVMValueRef best =
        f_unary(&f, "llvm.sqrt", f_mul(&f, cycles, f_const(&f, 1.0 / CYCLES_PER_THREAD)));
    return emit_min(e, threads, emit_convert(e, best, ELEM_F64, ELEM_I64));
}
