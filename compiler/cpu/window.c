#include "compiler/cpu/window.h"

#include <stdio.h>

#include "compiler/cpu/nest.h"
#include "compiler/cpu/stream.h"
#include "compiler/ir/affine.h"
#include "compiler/ir/axes.h"
#include "compiler/ir/facts.h"

enum { MOST_COPY_ARGUMENTS = 3 * (MAX_RANK + 1) };

/* A window's operands, as the generated code has them. */
typedef struct Window {
    Memory whole;
    IrType staged; /* the dense tile that can hold the part */
    LLVMValueRef origin[MAX_RANK], low[MAX_RANK], high[MAX_RANK], extents[MAX_RANK];
    bool proved[MAX_RANK];
} Window;

static Window window_of(Gen *g, const IrOp *op, const Memory *whole) {
    IrWindow operands = ir_window(op);
    Window w = {.whole = *whole, .staged = *ir_part_type(op)};
    for (int axis = 0; axis < operands.rank; axis++) {
        w.origin[axis] = gen_scalar(g, operands.origin[axis]);
        w.low[axis] = gen_scalar(g, operands.low[axis]);
        w.high[axis] = gen_scalar(g, operands.high[axis]);
        w.extents[axis] = emit_i64(g->e, w.staged.rank ? w.staged.extents[axis] : 1);
        w.proved[axis] = facts_axis_inside(g->kernel, op, axis);
    }
    return w;
}

static LLVMValueRef is_inside(Gen *g, const Window *w) {
    Emitter *e = g->e;
    LLVMValueRef inside = LLVMConstAllOnes(e->i1);
    for (int axis = 0; axis < w->whole.rank; axis++) {
        if (w->proved[axis])
            continue;
        LLVMValueRef last_origin = emit_sub(e, w->high[axis], w->extents[axis]);
        inside = emit_both(e, inside, emit_compare(e, LLVMIntSGE, w->origin[axis], w->low[axis]));
        inside = emit_both(e, inside, emit_compare(e, LLVMIntSLE, w->origin[axis], last_origin));
    }
    return inside;
}

static bool is_always(LLVMValueRef condition) {
    return emit_known(condition, 0) != 0;
}

static Memory in_place(Gen *g, const Window *w) {
    Memory part = w->whole;
    part.base = memory_address(g, &w->whole, w->origin);
    return part;
}

static Memory choose_memory(Gen *g, LLVMValueRef condition, Memory a, const Memory *b) {
    a.base = emit_choose(g->e, condition, a.base, b->base);
    for (int axis = 0; axis < a.rank; axis++)
        a.strides[axis] = emit_choose(g->e, condition, a.strides[axis], b->strides[axis]);
    return a;
}

/* copy(to, from, row_bytes, then for each outer axis: count, to's stride, from's stride), in bytes
 */
static void define_copy(Gen *g, const char *name, int rank) {
    Emitter *e = g->e;
    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    LLVMTypeRef types[MOST_COPY_ARGUMENTS];
    for (int i = 0; i < 3 * rank; i++)
        types[i] = i < 2 ? e->pointer : e->i64;
    LLVMValueRef function = emit_helper(e, name, types, 3 * rank);

    LLVMValueRef to = LLVMGetParam(function, 0), from = LLVMGetParam(function, 1);
    Loop loops[MAX_RANK + 1];
    for (int i = 1; i < rank; i++) {
        loops[i] = emit_loop(e, emit_i64(e, 0), LLVMGetParam(function, 3 * i), 1);
        to = emit_offset(e, to, emit_mul(e, loops[i].index, LLVMGetParam(function, 3 * i + 1)), 1);
        from =
            emit_offset(e, from, emit_mul(e, loops[i].index, LLVMGetParam(function, 3 * i + 2)), 1);
    }
    LLVMBasicBlockRef copied =
        emit_if(e, emit_compare(e, LLVMIntSGT, LLVMGetParam(function, 2), emit_i64(e, 0)));
    LLVMBuildMemCpy(e->builder, to, 1, from, 1, LLVMGetParam(function, 2));
    emit_fall_into(e, copied);
    for (int i = rank - 1; i >= 1; i--)
        emit_loop_end(e, &loops[i]);
    LLVMBuildRetVoid(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, caller);
}

/* Copies the elements that are within the bounds, to the staged tile or from it. */
static void copy_inside(Gen *g, const Window *w, const Memory *staged, bool to_staged) {
    Emitter *e = g->e;
    /* Where the last axis has a stride, each element is a row of its own. */
    int rank = w->whole.rank + !memory_is_contiguous(&w->whole, w->whole.rank - 1);
    LLVMValueRef size = emit_i64(e, elem_bytes(staged->elem));
    LLVMValueRef in_whole[MAX_RANK], in_part[MAX_RANK], args[MOST_COPY_ARGUMENTS];
    args[2] = size;
    for (int axis = 0; axis < w->whole.rank; axis++) {
        Clipped inside =
            access_clip(e, w->origin[axis], w->extents[axis], w->low[axis], w->high[axis]);
        in_part[axis] = inside.first;
        in_whole[axis] = emit_add(e, w->origin[axis], inside.first);
        if (axis == rank - 1) {
            args[2] = emit_mul(e, inside.count, size);
            continue;
        }
        args[3 * axis + 3] = inside.count;
        args[3 * axis + 4 + !to_staged] = emit_mul(e, staged->strides[axis], size);
        args[3 * axis + 4 + to_staged] = emit_mul(e, w->whole.strides[axis], size);
    }
    args[!to_staged] = memory_address(g, staged, in_part);
    args[to_staged] = memory_address(g, &w->whole, in_whole);

    char name[32];
    snprintf(name, sizeof name, "copy_rank_%d", rank);
    if (!LLVMGetNamedFunction(e->module, name))
        define_copy(g, name, rank);
    emit_call(e, name, e->void_type, args, 3 * rank);
}

static Memory read_tile(Gen *g, const Window *w, int until) {
    Emitter *e = g->e;
    LLVMValueRef inside = is_inside(g, w);
    if (is_always(inside))
        return in_place(g, w);
    Memory staged = buffer_memory(g, buffer_for_tile(g, &w->staged, until), &w->staged);
    LLVMBasicBlockRef ready = emit_if(e, LLVMBuildNot(e->builder, inside, ""));
    LLVMValueRef bytes = emit_mul(e, emit_mul(e, w->extents[0], staged.strides[0]),
                                  emit_i64(e, elem_bytes(staged.elem)));
    LLVMBuildMemSet(e->builder, staged.base, LLVMConstNull(e->i8), bytes, 1);
    copy_inside(g, w, &staged, true);
    emit_fall_into(e, ready);
    return choose_memory(g, inside, in_place(g, w), &staged);
}

void window_read(Gen *g, const IrOp *op) {
    const IrValue *result = ir_result(op);
    const Memory *whole =
        op->code == OP_LOAD ? &g->tensors[op->attr.param] : &g->held[ir_operand(op, 0)->id].memory;
    Window w = window_of(g, op, whole);
    if (result->type.rank > 0) {
        int until = g->fusion.stored[result->id] ? g->moment : g->fusion.last_read[result->id];
        g->held[result->id].memory = read_tile(g, &w, until);
        return;
    }
    LLVMValueRef inside = is_inside(g, &w);
    LLVMValueRef address = emit_choose(g->e, inside, in_place(g, &w).base, g->nowhere);
    LLVMValueRef element = memory_load_at(g, address, whole->elem, 1);
    g->scalars.values[result->id] =
        emit_choose(g->e, inside, element, LLVMConstNull(LLVMTypeOf(element)));
}

static Memory read_region(Gen *g, const IrOp *load, const Region *region) {
    Window w = window_of(g, load, &g->tensors[load->attr.param]);
    for (int axis = 0; axis < w.whole.rank; axis++) {
        w.origin[axis] = emit_add(g->e, w.origin[axis], region->first[axis]);
        w.extents[axis] = region->count[axis];
        w.staged.extents[axis] = region->most[axis];
    }
    Memory part = read_tile(g, &w, g->moment);
    return memory_starting_at(g, &part, region->first);
}

static void open_loads(Gen *g, const IrValue *value, const Region *region, Opened *opened) {
    Held *held = &g->held[value->id];
    if (value->type.rank == 0 || held->opening == g->opening)
        return;
    held->opening = g->opening;
    if (g->fusion.deferred[value->id]) {
        held->memory = read_region(g, value->op, region);
        vec_push(g->arena, opened, {value, held->memory});
    }
    if (held->memory.base || !value->op)
        return;
    if (ir_has(value->op, TRAIT_ELEMENTWISE)) {
        vec_each (operand, &value->op->operands)
            open_loads(g, *operand, region, opened);
    } else if (axes_is_view(value->op)) {
        Region inner = region_of(g, &ir_operand(value->op, 0)->type);
        for (int axis = 0; axis < value->type.rank; axis++) {
            int source = axes_source(value->op, axis);
            if (source < 0)
                continue;
            inner.first[source] = region->first[axis];
            inner.count[source] = region->count[axis];
            inner.most[source] = region->most[axis];
        }
        open_loads(g, ir_operand(value->op, 0), &inner, opened);
    }
}

void window_open(Gen *g, const IrValue *value, const Region *region, Opened *opened) {
    g->opening++;
    open_loads(g, value, region, opened);
}

void window_use(Gen *g, const Opened *opened) {
    vec_each (load, opened)
        g->held[load->value->id].memory = load->memory;
}

Region window_kept(Gen *g, const IrOp *store, Memory *ret_to) {
    Window w = window_of(g, store, &g->tensors[store->attr.param]);
    Region region = region_of(g, &w.staged);
    for (int axis = 0; axis < w.whole.rank; axis++) {
        if (w.proved[axis])
            continue;
        Clipped inside =
            access_clip(g->e, w.origin[axis], w.extents[axis], w.low[axis], w.high[axis]);
        region.first[axis] = inside.first;
        region.count[axis] = inside.count;
        region.thin[axis] = schedule_thin_extent(g->kernel, store, axis, g->shape);
    }
    *ret_to = in_place(g, &w);
    return region;
}

static void write_cached(Gen *g, const Window *w, const IrValue *part, LLVMValueRef inside) {
    Emitter *e = g->e;
    Memory to = in_place(g, w);
    if (is_always(inside)) {
        nest_write(g, part, &to);
        return;
    }
    Memory staged = buffer_memory(g, buffer_for_tile(g, &w->staged, g->moment), &w->staged);
    to = choose_memory(g, inside, to, &staged);
    nest_write(g, part, &to);
    LLVMBasicBlockRef done = emit_if(e, LLVMBuildNot(e->builder, inside, ""));
    copy_inside(g, w, &staged, false);
    emit_fall_into(e, done);
}

static void write_part(Gen *g, const Window *w, const IrValue *part, LLVMValueRef streams) {
    Emitter *e = g->e;
    LLVMValueRef inside = is_inside(g, w);
    Memory to = in_place(g, w);
    if (part->type.rank == 0) {
        memory_store_at(g, emit_choose(e, inside, to.base, g->nowhere), to.elem,
                        gen_scalar(g, part));
        return;
    }
    if (!LLVMIsNull(streams))
        streams = emit_both(e, emit_both(e, streams, inside), stream_suits(g, part, &to));
    LLVMBasicBlockRef done = emit_new_block(e);
    if (!LLVMIsNull(streams)) {
        LLVMBasicBlockRef cached = emit_if(e, streams);
        stream_write(g, part, &to);
        LLVMBuildBr(e->builder, done);
        LLVMPositionBuilderAtEnd(e->builder, cached);
    }
    write_cached(g, w, part, inside);
    emit_fall_into(e, done);
}

void window_write(Gen *g, const IrOp *op) {
    if (op->code == OP_STORE) {
        Window w = window_of(g, op, &g->tensors[op->attr.param]);
        write_part(g, &w, ir_operand(op, 0), stream_is_wanted(g, op));
        return;
    }
    Buffer *buffer = gen_result_buffer(g, op);
    nest_fill(g, ir_operand(op, 0), buffer);
    gen_settle(g, ir_result(op), buffer);
    Window w = window_of(g, op, &g->held[ir_result(op)->id].memory);
    write_part(g, &w, ir_operand(op, 1), LLVMConstNull(g->e->i1));
}

static void prefetch_row(Gen *g, const Point *at, void *context) {
    memory_prefetch(g, memory_address(g, context, at->index), CACHE_L2);
}

/* The start of each row is enough: the processor's own prefetcher follows a row once it has begun,
 * and asking for whole tiles at once would only stall. */
void window_prefetch(Gen *g, const IrOp *load, const IrOp *loop) {
    enum { MOST_ROWS = 128 };
    Emitter *e = g->e;
    Window w = window_of(g, load, &g->tensors[load->attr.param]);
    IrWindow operands = ir_window(load);
    bool moves = false;
    for (int axis = 0; axis < operands.rank; axis++) {
        Affine origin = affine_of(operands.origin[axis]);
        int64_t factor = affine_factor(&origin, loop->regions[0]->args.items[0]);
        LLVMValueRef advance = emit_mul(e, emit_i64(e, factor), gen_scalar(g, ir_operand(loop, 2)));
        w.origin[axis] = emit_add(e, w.origin[axis], advance);
        moves |= factor != 0;
    }
    IrType rows = w.staged;
    rows.extents[rows.rank - 1] = 1;
    if (!moves || ir_elements(&rows) > MOST_ROWS)
        return;
    Memory next = in_place(g, &w);
    Box box = box_of(g, &rows);
    box.lanes = 1;
    nest_visit(g, &box, prefetch_row, &next);
}
