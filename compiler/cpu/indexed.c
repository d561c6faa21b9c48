#include "compiler/cpu/indexed.h"

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"
#include "compiler/ir/rows.h"

typedef struct Indexing {
    const IrOp *op;
    IrIndexed at; /* without a mask for OP_TAKE */
    Memory table;
    LLVMValueRef extents[MAX_RANK];
    Memory output;
} Indexing;

/* The addresses of the elements. Those that are skipped go nowhere, so nothing needs a branch. */
static LLVMValueRef locate(Gen *g, const Indexing *x, const Point *at, LLVMValueRef *ret_taken) {
    Emitter *e = g->e;
    LLVMValueRef taken = x->at.mask ? element_at(g, x->at.mask, at)
                                    : LLVMConstAllOnes(emit_type(e, ELEM_BOOL, at->lanes));
    LLVMValueRef offset = LLVMConstNull(emit_type(e, ELEM_I64, at->lanes));
    for (int axis = 0; axis < x->at.rank; axis++) {
        LLVMValueRef index = element_at(g, x->at.index[axis], at);
        LLVMValueRef extent = emit_splat(e, x->extents[axis], at->lanes);
        taken = emit_both(e, taken, emit_compare(e, LLVMIntULT, index, extent));
        offset = emit_add(e, offset,
                          emit_mul(e, index, emit_splat(e, x->table.strides[axis], at->lanes)));
    }
    *ret_taken = taken;
    return emit_choose(e, taken, emit_offset(e, x->table.base, offset, elem_bytes(x->table.elem)),
                       emit_splat(e, g->nowhere, at->lanes));
}

static LLVMValueRef access_elements(Gen *g, const Indexing *x, const Point *at,
                                    LLVMValueRef address) {
    const IrOp *op = x->op;
    ElemType elem = x->table.elem;
    LLVMValueRef values[2] = {0};
    for (int i = 0; ir_has(op, TRAIT_WRITES) && i < op_info[op->code].n_leading; i++)
        values[i] = element_at(g, ir_operand(op, i), at);
    /* A block is one thread, so what is atomic only within it needs no lock. */
    if (ir_has(op, TRAIT_READS) && ir_has(op, TRAIT_WRITES) && op->attr.scope == SCOPE_BLOCK)
        return access_update_alone(g->e, op, elem, address, values);
    /* On x86 this order costs no more than a weaker one. */
    if (ir_synchronises(op))
        return access_atomically(g->e, op, elem, address, values,
                                 (Ordering){LLVMAtomicOrderingAcquireRelease, ""});
    if (op->code != OP_SCATTER)
        return at->lanes > 1 ? access_gather(g->e, address, elem)
                             : memory_load_at(g, address, elem, 1);
    memory_store_at(g, address, elem, values[0]);
    return NULL;
}

static void visit_elements(Gen *g, const Point *at, void *context) {
    const Indexing *x = context;
    LLVMValueRef taken, address = locate(g, x, at, &taken);
    LLVMValueRef found = access_elements(g, x, at, address);
    if (!found)
        return;
    LLVMValueRef otherwise = x->op->code == OP_GATHER ? element_at(g, ir_operand(x->op, 0), at)
                                                      : LLVMConstNull(LLVMTypeOf(found));
    found = emit_choose(g->e, taken, found, otherwise);
    if (x->output.base)
        memory_store(g, &x->output, at, found);
    else
        g->scalars.values[ir_result(x->op)->id] = found;
}

/* A vector's worth of a row. */
typedef struct Stretch {
    LLVMValueRef address, mask;
    LLVMValueRef first, extent; /* along the tensor's last axis */
    LLVMValueRef row_exists, is_whole;
} Stretch;

static Stretch stretch_at(Gen *g, const Indexing *x, const Point *at) {
    Emitter *e = g->e;
    Point start = *at;
    start.axis = -1;
    start.lanes = 1;
    int last = x->at.rank - 1;
    LLVMValueRef index[MAX_RANK];
    Stretch s = {.row_exists = LLVMConstAllOnes(e->i1), .extent = x->extents[last]};
    for (int axis = 0; axis <= last; axis++) {
        s.first = index[axis] = element_at(g, x->at.index[axis], &start);
        if (axis < last)
            s.row_exists = emit_both(e, s.row_exists,
                                     emit_compare(e, LLVMIntULT, index[axis], x->extents[axis]));
    }
    LLVMValueRef offset = emit_i64(e, 0);
    for (int axis = 0; axis <= last; axis++)
        offset = emit_add(e, offset, emit_mul(e, index[axis], x->table.strides[axis]));
    s.address = emit_offset(e, x->table.base, offset, elem_bytes(x->table.elem));
    s.mask = element_at(g, x->at.mask, at);
    LLVMValueRef starts =
        emit_max(e, emit_sub(e, s.extent, emit_i64(e, at->lanes - 1)), emit_i64(e, 0));
    s.is_whole = emit_both(e, s.row_exists, emit_compare(e, LLVMIntULT, s.first, starts));
    return s;
}

/* The lanes that the mask wants and the tensor has. */
static LLVMValueRef lanes_taken(Emitter *e, const Stretch *s, int lanes) {
    Clipped inside = access_clip(e, s->first, emit_i64(e, lanes), emit_i64(e, 0), s->extent);
    inside.count =
        emit_choose(e, s->row_exists, emit_max(e, inside.count, emit_i64(e, 0)), emit_i64(e, 0));
    LLVMValueRef steps[EMIT_MAX_LANES];
    for (int lane = 0; lane < lanes; lane++)
        steps[lane] = emit_i32(e, lane);
    LLVMValueRef first = emit_splat(e, LLVMBuildTrunc(e->builder, inside.first, e->i32, ""), lanes);
    LLVMValueRef count = emit_splat(e, LLVMBuildTrunc(e->builder, inside.count, e->i32, ""), lanes);
    return emit_both(
        e, s->mask,
        emit_compare(e, LLVMIntULT, emit_sub(e, LLVMConstVector(steps, lanes), first), count));
}

/* Goes on where the condition holds. The caller then goes on in *ret_otherwise, and ends in the
 * block that it is given. */
static LLVMBasicBlockRef fork_paths(Emitter *e, LLVMValueRef condition,
                                    LLVMBasicBlockRef *ret_otherwise) {
    LLVMBasicBlockRef usual = emit_new_block(e);
    *ret_otherwise = emit_new_block(e);
    LLVMBuildCondBr(e->builder, condition, usual, *ret_otherwise);
    LLVMPositionBuilderAtEnd(e->builder, usual);
    return emit_new_block(e);
}

/* Masked moves are slow on many processors, so only a vector that needs one gets one. */
static void visit_row(Gen *g, const Point *at, void *context) {
    const Indexing *x = context;
    if (at->lanes == 1) {
        visit_elements(g, at, context);
        return;
    }
    Emitter *e = g->e;
    ElemType elem = x->table.elem;
    bool reads = x->op->code == OP_GATHER;
    Stretch s = stretch_at(g, x, at);
    LLVMValueRef given = element_at(g, ir_operand(x->op, 0), at);
    LLVMTypeRef types[] = {LLVMTypeOf(s.mask), access_type(e, elem, at->lanes), e->pointer};
    if (!reads)
        s.is_whole = emit_both(e, s.is_whole,
                               emit_intrinsic(e, "llvm.vector.reduce.and", types, 1, &s.mask, 1));
    LLVMBasicBlockRef partial, done = fork_paths(e, s.is_whole, &partial);
    if (reads)
        memory_store(g, &x->output, at,
                     emit_choose(e, s.mask, memory_load_at(g, s.address, elem, at->lanes), given));
    else
        memory_store_at(g, s.address, elem, given);
    LLVMBuildBr(e->builder, done);

    LLVMPositionBuilderAtEnd(e->builder, partial);
    LLVMValueRef taken = lanes_taken(e, &s, at->lanes), raw = access_encode(e, given, elem);
    if (reads)
        memory_store(g, &x->output, at,
                     access_decode(e,
                                   emit_intrinsic(e, "llvm.masked.load", types + 1, 2,
                                                  (LLVMValueRef[]){s.address, taken, raw}, 3),
                                   elem));
    else
        emit_intrinsic(e, "llvm.masked.store", types + 1, 2,
                       (LLVMValueRef[]){raw, s.address, taken}, 3);
    emit_fall_into(e, done);
}

static Indexing indexing_of(Gen *g, const IrOp *op) {
    Indexing x = {.op = op};
    if (op->code == OP_TAKE) {
        x.at = (IrIndexed){.rank = 1, .index = {ir_operand(op, 1)}};
        x.table = g->held[ir_operand(op, 0)->id].memory;
        x.extents[0] = emit_i64(g->e, ir_operand(op, 0)->type.extents[0]);
        return x;
    }
    x.at = ir_indexed(op);
    x.table = g->tensors[op->attr.param];
    for (int axis = 0; axis < x.at.rank; axis++)
        x.extents[axis] = scalars_extent(&g->scalars, op->attr.param, axis);
    return x;
}

void indexed_emit(Gen *g, const IrOp *op) {
    Indexing x = indexing_of(g, op);
    const IrType *shape = &x.at.index[0]->type;
    Box box = box_of(g, shape);
    bool is_plain_read = !ir_has(op, TRAIT_WRITES) && !ir_synchronises(op);
    bool has_rows = rows_axis(g->kernel, op) == box.axis && box.axis >= 0;
    box.lanes = is_plain_read || has_rows ? gen_register_lanes(g, ELEM_F32) : 1;
    bool is_wanted =
        op->results.count > 0 &&
        (!ir_has(op, TRAIT_WRITES) || ir_use_counts(g->arena, g->kernel)[ir_result(op)->id] > 0);
    if (is_wanted && shape->rank > 0) {
        gen_settle(g, ir_result(op), gen_result_buffer(g, op));
        x.output = g->held[ir_result(op)->id].memory;
    }
    nest_visit(g, &box, has_rows ? visit_row : visit_elements, &x);
}
