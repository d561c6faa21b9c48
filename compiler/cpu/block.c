#include "compiler/cpu/block.h"

#include <sys/param.h>

#include "compiler/cpu/ahead.h"
#include "compiler/cpu/barrier.h"
#include "compiler/cpu/dot.h"
#include "compiler/cpu/element.h"
#include "compiler/cpu/fold.h"
#include "compiler/cpu/indexed.h"
#include "compiler/cpu/nest.h"
#include "compiler/cpu/window.h"
#include "compiler/ir/axes.h"
#include "compiler/llvm/lines.h"

/* Where one of the values that a loop carries, or that an `if` gives, is left. */
typedef struct Slot {
    LLVMValueRef variable; /* for a scalar */
    Buffer *buffer;        /* for a tile */
} Slot;

/* A loop or an `if` that is being written, or with no op, the kernel. */
typedef struct Scope {
    const struct Scope *outer;
    const IrOp *op;
    Slot *slots;
    LLVMBasicBlockRef next_trip, end;
} Scope;

static void emit_ops(Gen *g, const IrBlock *block, const Scope *scope);

static Scope scope_of(Gen *g, const IrOp *op, const Scope *outer) {
    return (Scope){outer, op, arena_array(g->arena, Slot, op->results.count), NULL,
                   emit_new_block(g->e)};
}

static bool is_slot_buffer(const Scope *scope, const Buffer *buffer) {
    for (int i = 0; buffer && i < scope->op->results.count; i++)
        if (scope->slots[i].buffer == buffer)
            return true;
    return false;
}

/* The first value to reach a slot decides where it is: in that value's own buffer, if this is the
 * last that anything wants of it. */
static void place_slot(Gen *g, const Scope *scope, int i, const IrValue *value) {
    Slot *slot = &scope->slots[i];
    if (slot->variable || slot->buffer)
        return;
    if (value->type.rank == 0) {
        slot->variable = emit_variable(g->e, emit_type(g->e, value->type.elem, 1));
        return;
    }
    Buffer *own = g->held[value->id].buffer;
    bool is_spent = own && g->fusion.last_read[value->id] == g->moment;
    slot->buffer =
        is_spent && !is_slot_buffer(scope, own) ? own : buffer_for_tile(g, &value->type, g->moment);
    slot->buffer->busy_until = MAX(slot->buffer->busy_until, g->fusion.spans[scope->op->id].end);
}

/* All the slots change at once, so a tile that lies in another's slot is first moved aside. */
static void assign_slots(Gen *g, const Scope *scope, IrValue *const *values) {
    int count = scope->op->results.count;
    for (int i = 0; i < count; i++)
        place_slot(g, scope, i, values[i]);
    Buffer **aside = arena_array(g->arena, Buffer *, count);
    for (int i = 0; i < count; i++) {
        const Buffer *own = g->held[values[i]->id].buffer;
        if (own != scope->slots[i].buffer && is_slot_buffer(scope, own)) {
            aside[i] = buffer_for_tile(g, &values[i]->type, g->moment);
            nest_fill(g, values[i], aside[i]);
        }
    }
    for (int i = 0; i < count; i++) {
        const Slot *slot = &scope->slots[i];
        const IrType *type = &values[i]->type;
        if (slot->variable)
            emit_set(g->e, slot->variable, gen_scalar(g, values[i]));
        else if (aside[i])
            LLVMBuildMemCpy(g->e->builder, buffer_address(g, slot->buffer), CACHE_LINE,
                            buffer_address(g, aside[i]), CACHE_LINE,
                            emit_i64(g->e, ir_elements(type) * elem_bytes(type->elem)));
        else
            nest_fill(g, values[i], slot->buffer);
    }
}

static void read_slots(Gen *g, const Scope *scope, IrValue *const *values) {
    for (int i = 0; i < scope->op->results.count; i++) {
        if (scope->slots[i].buffer)
            gen_settle(g, values[i], scope->slots[i].buffer);
        else
            g->scalars.values[values[i]->id] = emit_get(g->e, scope->slots[i].variable);
    }
}

static void close_scope(Gen *g, const Scope *scope) {
    LLVMPositionBuilderAtEnd(g->e->builder, scope->end);
    read_slots(g, scope, scope->op->results.items);
}

static void emit_terminator(Gen *g, const IrOp *op, const Scope *scope) {
    const IrOp *target = ir_exit_target(op);
    while (scope->op && scope->op != target)
        scope = scope->outer;
    if (scope->op)
        assign_slots(g, scope, op->operands.items);
    LLVMBuildBr(g->e->builder, op->code == OP_CONTINUE ? scope->next_trip : scope->end);
}

static void emit_branches(Gen *g, const IrOp *op, const Scope *outer) {
    Emitter *e = g->e;
    LLVMBasicBlockRef starts[2];
    for (int i = 0; i < 2; i++)
        starts[i] = emit_new_block(e);
    LLVMBuildCondBr(e->builder, gen_scalar(g, ir_operand(op, 0)), starts[0], starts[1]);
    Scope scope = scope_of(g, op, outer);
    /* The region that may overwrite tiles goes first, so that it places the slots. */
    for (int turn = 0; turn < 2; turn++) {
        int region = fusion_last_region(op) ^ turn;
        LLVMPositionBuilderAtEnd(e->builder, starts[region]);
        emit_ops(g, op->regions[region], &scope);
    }
    close_scope(g, &scope);
}

static void emit_for(Gen *g, const IrOp *op, const Scope *outer) {
    Scope scope = scope_of(g, op, outer);
    assign_slots(g, &scope, op->operands.items + op_info[OP_FOR].n_leading);
    ForLoop loop = for_begin(&g->scalars, op, scope.end);
    scope.next_trip = emit_new_block(g->e);
    read_slots(g, &scope, op->regions[0]->args.items + 1);
    emit_ops(g, op->regions[0], &scope);
    LLVMPositionBuilderAtEnd(g->e->builder, scope.next_trip);
    for_repeat(&g->scalars, &loop);
    close_scope(g, &scope);
}

static void emit_endless_loop(Gen *g, const IrOp *op, const Scope *outer) {
    Scope scope = scope_of(g, op, outer);
    assign_slots(g, &scope, op->operands.items);
    scope.next_trip = emit_new_block(g->e);
    emit_fall_into(g->e, scope.next_trip);
    read_slots(g, &scope, op->regions[0]->args.items);
    emit_ops(g, op->regions[0], &scope);
    close_scope(g, &scope);
}

static void emit_value(Gen *g, const IrOp *op);

/* A contraction's loop never runs: it needs only the scalars of its first trip. */
static void emit_first_scalars(Gen *g, const IrOp *loop) {
    const IrBlock *body = loop->regions[0];
    g->scalars.values[body->args.items[0]->id] = gen_scalar(g, ir_operand(loop, 0));
    vec_each (op, &body->ops)
        if ((*op)->results.count == 1 && ir_result(*op)->type.rank == 0)
            emit_value(g, *op);
}

/* Makes a stored tile. */
static void emit_tile(Gen *g, const IrOp *op) {
    const IrValue *result = ir_result(op);
    const IrOp *product = g->fusion.products[op->id];
    Buffer *buffer = gen_result_buffer(g, op);
    if (product) {
        Region whole = region_of(g, &result->type);
        Memory to = buffer_memory(g, buffer, &result->type);
        dot_write(g, product, result, &whole, &to, false);
    } else {
        /* A dense tile is already laid out as any reshape of it. */
        bool relabels = op->code == OP_RESHAPE && !axes_is_view(op);
        nest_fill(g, relabels ? ir_operand(op, 0) : result, buffer);
    }
    gen_settle(g, result, buffer);
}

/* Any op that has a result and no loops of its own: nothing happens here unless it is stored. */
static void emit_value(Gen *g, const IrOp *op) {
    const IrValue *result = ir_result(op);
    Point origin = point_origin(g);
    if (ir_has(op, TRAIT_WINDOW) && !g->fusion.deferred[result->id])
        window_read(g, op);
    else if (result->type.rank == 0 && op->code == OP_RESHAPE)
        g->scalars.values[result->id] = element_at(g, ir_operand(op, 0), &origin);
    else if (result->type.rank == 0)
        scalars_compute(&g->scalars, op);
    if (g->fusion.stored[result->id] && !g->fusion.made_by_reader[result->id])
        emit_tile(g, op);
}

static void emit_contraction(Gen *g, const IrOp *loop) {
    emit_first_scalars(g, loop);
    if (loop->results.count == 1) {
        emit_value(g, loop);
        return;
    }
    Scope scope = {.op = loop, .slots = arena_array(g->arena, Slot, loop->results.count)};
    for (int i = 0; i < loop->results.count; i++)
        place_slot(g, &scope, i, ir_carried_init(loop, i));
    for (int i = 0; i < loop->results.count; i++)
        if (!ir_is_zero(ir_carried_init(loop, i)))
            nest_fill(g, ir_carried_init(loop, i), scope.slots[i].buffer);
    for (int i = 0; i < loop->results.count; i++)
        dot_add_contraction(g, loop, i, scope.slots[i].buffer);
    read_slots(g, &scope, loop->results.items);
}

static void emit_store(Gen *g, const IrOp *op) {
    const IrOp *product = g->fusion.products[op->id];
    if (!product) {
        window_write(g, op);
        return;
    }
    Memory to;
    Region kept = window_kept(g, op, &to);
    dot_write(g, product, ir_operand(op, 0), &kept, &to, true);
}

static void prefetch_next_trip(Gen *g, const IrOp *op) {
    const IrOp *loop = ir_enclosing_loop(op->block);
    if (g->kernel->hints.pipeline && loop && loop->code == OP_FOR && ir_result(op)->type.rank > 0)
        window_prefetch(g, op, loop);
}

static void emit_op(Gen *g, const IrOp *op, const Scope *scope) {
    lines_mark(g->e, g->kernel, op->pos);
    switch (op->code) {
    case OP_FOR:
        if (g->fusion.contractions[op->id])
            emit_contraction(g, op);
        else
            emit_for(g, op, scope);
        break;
    case OP_LOOP:
        emit_endless_loop(g, op, scope);
        break;
    case OP_IF:
        emit_branches(g, op, scope);
        break;
    case OP_REDUCE:
    case OP_SCAN:
        fold_emit(g, op);
        break;
    case OP_LOAD:
        prefetch_next_trip(g, op);
        emit_value(g, op);
        break;
    case OP_STORE:
    case OP_INSERT:
        emit_store(g, op);
        break;
    case OP_ASSERT:
        scalars_assert(&g->scalars, op);
        break;
    case OP_GRID_BARRIER:
        barrier_wait(g);
        break;
    default:
        if (ir_has(op, TRAIT_TERMINATOR))
            emit_terminator(g, op, scope);
        else if (ir_has(op, TRAIT_INDEXED) || op->code == OP_TAKE)
            indexed_emit(g, op);
        else
            emit_value(g, op);
    }
}

static void emit_ops(Gen *g, const IrBlock *block, const Scope *scope) {
    vec_each (op, &block->ops) {
        g->moment = g->fusion.spans[(*op)->id].start;
        ahead_aim(g, *op);
        emit_op(g, *op, scope);
    }
}

void block_emit(Gen *g) {
    Scope scope = {.end = emit_new_block(g->e)};
    emit_ops(g, g->kernel->body, &scope);
    LLVMPositionBuilderAtEnd(g->e->builder, scope.end);
    if (g->kernel->plan.cooperative)
        barrier_leave(g);
}
