#include "compiler/cpu/ahead.h"

#include "compiler/cpu/fold.h"
#include "compiler/cpu/window.h"
#include "compiler/ir/affine.h"

enum { MOST_FETCHED_TILES = 4 };

static bool is_computed_by_now(const Gen *g, const IrValue *value) {
    return !value->op || g->fusion.spans[value->op->id].start < g->moment;
}

/* How much a term of an origin grows from this run of a region to the next. */
static LLVMValueRef growth(Gen *g, const IrBlock *region, const IrValue *term) {
    const IrOp *loop = ir_enclosing_loop(region);
    if (!loop)
        return emit_i64(g->e, ir_is(term, OP_BLOCK_ID) && term->op->attr.axis == g->inner_axis);
    bool is_index = loop->code == OP_FOR && term == loop->regions[0]->args.items[0];
    return is_index ? gen_scalar(g, ir_operand(loop, 2)) : emit_i64(g->e, 0);
}

/* False if the place is not known yet, or is that of a load which stays where it is. */
static bool locate(Gen *g, const IrOp *op, Memory *ret_memory) {
    Emitter *e = g->e;
    IrWindow window = ir_window(op);
    LLVMValueRef origin[MAX_RANK];
    bool moves = false;
    for (int axis = 0; axis < window.rank; axis++) {
        Affine affine = affine_of(window.origin[axis]);
        origin[axis] = emit_i64(e, affine.constant);
        for (const AffineTerm *term = affine.terms; term < affine.terms + affine.n_terms; term++) {
            if (!is_computed_by_now(g, term->value))
                return false;
            LLVMValueRef step =
                op->code == OP_LOAD ? growth(g, op->block, term->value) : emit_i64(e, 0);
            LLVMValueRef next = emit_add(e, gen_scalar(g, term->value), step);
            origin[axis] = emit_add(e, origin[axis], emit_mul(e, next, emit_i64(e, term->factor)));
            moves |= !LLVMIsNull(step);
        }
    }
    *ret_memory = g->tensors[op->attr.param];
    ret_memory->base = memory_address(g, ret_memory, origin);
    return moves || op->code == OP_STORE;
}

static bool is_for_another_pass(const Gen *g, const IrOp *op) {
    if (op->code == OP_STORE)
        return g->fusion.spans[op->id].start > g->moment;
    return op->code == OP_LOAD && g->fusion.first_read[ir_result(op)->id] != g->moment;
}

void ahead_aim(Gen *g, const IrOp *op) {
    g->ahead.count = 0;
    const IrOp *pass = fold_makes_input(g, op) ? ir_operand(op, 0)->op : op;
    bool is_postponed = op->results.count == 1 && g->fusion.made_by_reader[ir_result(op)->id];
    if (!g->schedule.fetch_ahead || is_postponed ||
        !(g->fusion.busiest[op->id] || g->fusion.busiest[pass->id]))
        return;
    const IrType *shape = fusion_pass_shape(op);
    vec_each (it, &op->block->ops) {
        Memory memory;
        if (g->ahead.count == MOST_FETCHED_TILES || !is_for_another_pass(g, *it) ||
            !ir_same_shape(ir_part_type(*it), shape) || !locate(g, *it, &memory))
            continue;
        /* A line that is about to be streamed must not be in the cache. */
        if ((*it)->code == OP_STORE)
            memory.base = emit_choose(g->e, window_may_stream(g, *it), g->scratch, memory.base);
        vec_push(g->arena, &g->ahead, memory);
    }
}

void ahead_fetch(Gen *g, const Point *at) {
    vec_each (memory, &g->ahead) {
        if (at->axis < 0 || !memory_is_contiguous(memory, at->axis))
            continue;
        LLVMValueRef address = memory_address(g, memory, at->index);
        for (int done = 0; done < at->lanes * elem_bytes(memory->elem); done += CACHE_LINE)
            memory_prefetch(g, emit_offset(g->e, address, emit_i64(g->e, done), 1), CACHE_L2);
    }
}
