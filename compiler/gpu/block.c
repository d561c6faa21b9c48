#include "compiler/gpu/block.h"

#include "compiler/gpu/dot.h"
#include "compiler/gpu/fold.h"
#include "compiler/gpu/global.h"
#include "compiler/gpu/indexed.h"
#include "compiler/gpu/pieces.h"
#include "compiler/gpu/pipeline.h"
#include "compiler/gpu/resident.h"
#include "compiler/gpu/slice.h"
#include "compiler/gpu/tile.h"
#include "compiler/llvm/lines.h"

/* Where paths meet, and what they leave pending. */
typedef struct Meeting {
    LLVMBasicBlockRef block;
    HazardState hazards;
} Meeting;

/* A loop or an `if` that is being written, or with no op, the kernel. */
typedef struct Nesting {
    struct Nesting *outer;
    const IrOp *op;
    Tile *slots; /* whose registers are variables, unless the result is a resident */
    Meeting next_trip, end;
} Nesting;

static void emit_ops(Gpu *g, const IrBlock *block, Nesting *nesting);

static void go_to(Gpu *g, Meeting *meeting) {
    hazards_merge(&g->hazards, &meeting->hazards, g->hazards.state);
    LLVMBuildBr(g->e->builder, meeting->block);
}

static void resume_at(Gpu *g, const Meeting *meeting) {
    LLVMPositionBuilderAtEnd(g->e->builder, meeting->block);
    g->hazards.state = meeting->hazards;
}

static Nesting nesting_of(Gpu *g, const IrOp *op, Nesting *outer) {
    Nesting nesting = {outer, op, arena_array(g->arena, Tile, op->results.count),
                       .end = {emit_new_block(g->e)}};
    for (int i = 0; i < op->results.count; i++) {
        const IrValue *value = ir_is_loop(op) ? ir_carried_arg(op, i) : op->results.items[i];
        Tile slot = nesting.slots[i] = tile_new(g, gpu_layout(g, value), value->type.elem);
        if (resident_settle(g, op->results.items[i], value))
            continue;
        for (int reg = 0; reg < layout_registers(&slot.layout); reg++)
            slot.regs[reg] = emit_variable(g->e, emit_type(g->e, slot.elem, 1));
    }
    return nesting;
}

/* One value may be read from the home that another is bound for, so homes are written last. */
static void set_slots(Gpu *g, const Nesting *nesting, IrValue *const *values) {
    int count = nesting->op->results.count;
    IrValue *const *results = nesting->op->results.items;
    Tile *bound = arena_array(g->arena, Tile, count);
    for (int i = 0; i < count; i++) {
        const Tile *slot = &nesting->slots[i];
        const SharedTile *home = resident_home(g, results[i]);
        if (!home) {
            Tile tile = tile_in(g, values[i], &slot->layout);
            for (int reg = 0; reg < layout_registers(&slot->layout); reg++)
                emit_set(g->e, slot->regs[reg], tile.regs[reg]);
        } else if (resident_home(g, values[i]) != home) {
            bound[i] = tile_known(g, values[i]);
        }
    }
    for (int i = 0; i < count; i++)
        if (bound[i].regs)
            resident_write(g, resident_home(g, results[i]), &bound[i]);
}

static void get_slots(Gpu *g, const Nesting *nesting, IrValue *const *values) {
    for (int i = 0; i < nesting->op->results.count; i++) {
        const Tile *slot = &nesting->slots[i];
        if (resident_home(g, values[i]))
            continue;
        Tile tile = tile_new(g, &slot->layout, slot->elem);
        for (int reg = 0; reg < layout_registers(&slot->layout); reg++)
            tile.regs[reg] = emit_get(g->e, slot->regs[reg]);
        tile_define(g, values[i], &tile);
    }
}

static void emit_terminator(Gpu *g, const IrOp *op, Nesting *nesting) {
    const IrOp *target = ir_exit_target(op);
    while (nesting->op && nesting->op != target)
        nesting = nesting->outer;
    if (nesting->op)
        set_slots(g, nesting, op->operands.items);
    go_to(g, op->code == OP_CONTINUE ? &nesting->next_trip : &nesting->end);
}

static void emit_branches(Gpu *g, const IrOp *op, Nesting *outer) {
    Meeting starts[2];
    for (int i = 0; i < 2; i++)
        starts[i] = (Meeting){emit_new_block(g->e), g->hazards.state};
    Nesting nesting = nesting_of(g, op, outer);
    LLVMBuildCondBr(g->e->builder, scalars_operand(&g->scalars, op, 0), starts[0].block,
                    starts[1].block);
    for (int i = 0; i < 2; i++) {
        resume_at(g, &starts[i]);
        emit_ops(g, op->regions[i], &nesting);
    }
    g->op = op;
    resume_at(g, &nesting.end);
    get_slots(g, &nesting, op->results.items);
}

static void repeat(Gpu *g, ForLoop *loop, const Tile *carried) {
    LLVMBasicBlockRef end = loop->end;
    if (g->takeover)
        loop->end = emit_new_block(g->e);
    for_repeat(&g->scalars, loop);
    if (!g->takeover)
        return;
    LLVMPositionBuilderAtEnd(g->e->builder, loop->end);
    g->takeover->after_last_trip(g, loop->op, carried);
    LLVMBuildBr(g->e->builder, end);
}

static void emit_loop_op(Gpu *g, const IrOp *op, Nesting *outer) {
    Emitter *e = g->e;
    bool counts = op->code == OP_FOR;
    Nesting nesting = nesting_of(g, op, outer);
    if (op->results.count > 0)
        set_slots(g, &nesting, op->operands.items + op_info[op->code].n_leading);
    Running running = pipeline_start(g, op);
    HazardLoop trips;
    hazards_enter_loop(&g->hazards, &trips);

    ForLoop loop = {0};
    if (counts) {
        nesting.end.hazards = g->hazards.state;
        loop = for_begin(&g->scalars, op, nesting.end.block);
        pipeline_advance(g, &running, &loop);
    } else {
        emit_fall_into(e, loop.start = emit_new_block(e));
    }
    nesting.next_trip.block = emit_new_block(e);
    if (op->results.count > 0)
        get_slots(g, &nesting, op->regions[0]->args.items + counts);
    emit_ops(g, op->regions[0], &nesting);

    resume_at(g, &nesting.next_trip);
    if (hazards_cross_trips(&g->hazards, false))
        gpu_barrier(g);
    else if (hazards_cross_trips(&g->hazards, true))
        gpu_shared_barrier(g);
    /* What one trip leaves pending may still be so at a `break` of the next. */
    hazards_merge(&g->hazards, &nesting.end.hazards, g->hazards.state);
    if (counts)
        repeat(g, &loop, nesting.slots);
    else
        LLVMBuildBr(e->builder, loop.start);

    g->op = op;
    resume_at(g, &nesting.end);
    hazards_leave_loop(&g->hazards);
    pipeline_drain(g, &running);

    get_slots(g, &nesting, op->results.items);
}

static void emit_load(Gpu *g, const IrOp *op) {
    const IrValue *result = ir_result(op);
    if (g->staging.in_registers[result->id] && !g->prefetched[result->id]) {
        Tile tile = global_load(g, op, gpu_layout(g, result));
        tile_define(g, result, &tile);
    }
}

static void emit_pure(Gpu *g, const IrOp *op) {
    const IrValue *result = ir_result(op);
    if (g->assignment.is_virtual[result->id])
        return;
    if (ir_has(op, TRAIT_WINDOW) || op->code == OP_TAKE || op->code == OP_RESHAPE) {
        slice_emit(g, op);
    } else if (result->type.rank == 0) {
        scalars_compute(&g->scalars, op);
    } else {
        Tile tile = tile_apply(g, op, gpu_layout(g, result));
        tile_define(g, result, &tile);
    }
}

static void emit_op(Gpu *g, const IrOp *op, Nesting *nesting) {
    lines_mark(g->e, g->kernel, op->pos);
    switch (op->code) {
    case OP_FOR:
    case OP_LOOP:
        emit_loop_op(g, op, nesting);
        break;
    case OP_IF:
        emit_branches(g, op, nesting);
        break;
    case OP_DOT:
        gpu_dot(g, op);
        break;
    case OP_REDUCE:
        gpu_reduce(g, op);
        break;
    case OP_SCAN:
        gpu_scan(g, op);
        break;
    case OP_LOAD:
        emit_load(g, op);
        break;
    case OP_STORE:
        global_store(g, op);
        break;
    case OP_ASSERT:
        scalars_assert(&g->scalars, op);
        break;
    case OP_GRID_BARRIER:
        gpu_grid_barrier(g, op->attr.param);
        break;
    default:
        if (ir_has(op, TRAIT_TERMINATOR))
            emit_terminator(g, op, nesting);
        else if (ir_has(op, TRAIT_INDEXED))
            gpu_indexed(g, op);
        else
            emit_pure(g, op);
    }
}

static void emit_ops(Gpu *g, const IrBlock *block, Nesting *nesting) {
    vec_each (it, &block->ops) {
        const IrOp *op = g->op = *it;
        if (!pieces_take(g, op) && (!g->takeover || !g->takeover->before(g, op)))
            emit_op(g, op, nesting);
        if (g->takeover)
            g->takeover->after(g, op);
        shared_release(g, op);
        vec_each (result, &op->results)
            gpu_fill_early_stages(g, *result);
    }
}

static void note_barrier(IrOp *op, void *context) {
    if (op->code == OP_GRID_BARRIER)
        ((bool *)context)[op->attr.param] = true;
}

void gpu_emit_block(Gpu *g) {
    Nesting nesting = {.end = {emit_new_block(g->e)}};
    emit_ops(g, g->kernel->body, &nesting);
    resume_at(g, &nesting.end);

    bool *is_barrier = arena_array(g->arena, bool, g->kernel->plan.params.count);
    ir_walk(g->kernel->body, note_barrier, is_barrier);
    for (int tensor = 0; tensor < g->kernel->plan.params.count; tensor++)
        if (is_barrier[tensor])
            gpu_leave_grid_barrier(g, tensor);
}
