#include "compiler/gpu/pipeline.h"

#include <sys/param.h>

#include "compiler/gpu/dot.h"
#include "compiler/gpu/global.h"
#include "compiler/gpu/tile.h"

void pipeline_replay(Gpu *g, const IrOp *op) {
    if (op->code == OP_LOAD)
        g->scalars.values[ir_result(op)->id] =
            global_load(g, op, gpu_layout(g, ir_result(op))).regs[0];
    else
        scalars_compute(&g->scalars, op);
}

/* Goes on in code that runs only if `trips_left` is more than `ahead`, with the body's scalars as
 * they will be that many trips after the one with this index. */
static LLVMBasicBlockRef enter_later_trip(Gpu *g, const Running *running, LLVMValueRef index,
                                          LLVMValueRef trips_left, int ahead) {
    Emitter *e = g->e;
    LLVMBasicBlockRef after =
        emit_if(e, emit_compare(e, LLVMIntUGT, trips_left, emit_i64(e, ahead)));
    LLVMValueRef distance =
        emit_mul(e, scalars_operand(&g->scalars, running->loop, 2), emit_i64(e, ahead));
    g->scalars.values[running->loop->regions[0]->args.items[0]->id] = emit_add(e, index, distance);
    vec_each (op, &running->pipeline->scalars)
        pipeline_replay(g, *op);
    return after;
}

/* A loop's rings are all of one kind. */
static bool has_copies(const Pipeline *pipeline) {
    return pipeline->rings.count > 0 && pipeline->rings.items[0]->direct;
}

static void select_buffer(Gpu *g, const Running *running, LLVMValueRef buffer) {
    for (int i = 0; i < running->pipeline->rings.count; i++) {
        SharedTile *tile = running->pipeline->rings.items[i]->tile;
        tile->base = emit_offset(g->e, running->ring_bases[i], buffer,
                                 shared_buffer_bytes(&tile->placement, tile->elem));
    }
}

static void start_copies(Gpu *g, const Running *running, LLVMValueRef index,
                         LLVMValueRef trips_left, int ahead, LLVMValueRef buffer) {
    LLVMBasicBlockRef started = enter_later_trip(g, running, index, trips_left, ahead);
    select_buffer(g, running, buffer);
    vec_each (ring, &running->pipeline->rings)
        global_copy(g, (*ring)->root->op, (*ring)->tile);
    emit_fall_into(g->e, started);
    g->vendor->commit_copies(g->e);
}

/* A prefetched tile waits in whole words. Taking a word apart would have to wait for its load. */
static int elements_per_word(const Gpu *g, const IrValue *tile) {
    return MIN(MAX(4 / elem_bytes(tile->type.elem), 1), layout_registers(gpu_layout(g, tile)));
}

static void prefetch(Gpu *g, const Running *running, LLVMValueRef index, LLVMValueRef trips_left,
                     int ahead) {
    if (running->pipeline->prefetched.count == 0)
        return;
    LLVMBasicBlockRef fetched = enter_later_trip(g, running, index, trips_left, ahead);
    vec_each (load, &running->pipeline->prefetched) {
        const IrValue *result = ir_result(*load);
        Tile tile = global_load(g, *load, gpu_layout(g, result));
        int step = elements_per_word(g, result);
        for (int reg = 0; reg < layout_registers(&tile.layout); reg += step) {
            LLVMValueRef variable = g->prefetched[result->id][reg],
                         word = gpu_pack(g, tile.regs + reg, step, tile.elem);
            emit_set(g->e, variable,
                     LLVMBuildBitCast(g->e->builder, word, LLVMGetAllocatedType(variable), ""));
        }
    }
    emit_fall_into(g->e, fetched);
}

Running pipeline_start(Gpu *g, const IrOp *loop) {
    Emitter *e = g->e;
    const Pipeline *pipeline = g->staging.pipelines[loop->id];
    Running running = {.loop = loop, .pipeline = pipeline};
    if (!pipeline)
        return running;
    LLVMValueRef first = scalars_operand(&g->scalars, loop, 0),
                 trips = scalars_trip_count(&g->scalars, loop);
    running.buffer = emit_variable_of(e, emit_i32(e, 0));
    running.ring_bases = arena_array(g->arena, LLVMValueRef, pipeline->rings.count);
    for (int i = 0; i < pipeline->rings.count; i++) {
        Stage *ring = pipeline->rings.items[i];
        ring->tile = arena_new(g->arena, SharedTile);
        *ring->tile = shared_take(g, &ring->placement, ring->elem, ring->buffers, loop);
        running.ring_bases[i] = ring->tile->base;
        shared_access(g, ring->tile, true);
    }
    for (int trip = 0; has_copies(pipeline) && trip < g->stages - 1; trip++)
        start_copies(g, &running, first, trips, trip, emit_i32(e, trip));

    vec_each (load, &pipeline->prefetched) {
        const IrValue *result = ir_result(*load);
        int count = layout_registers(gpu_layout(g, result));
        g->prefetched[result->id] = arena_array(g->arena, LLVMValueRef, count);
        int step = elements_per_word(g, result);
        LLVMTypeRef word =
            step == 1 ? access_type(e, result->type.elem, 1)
                      : LLVMIntTypeInContext(e->context, 8 * step * elem_bytes(result->type.elem));
        for (int reg = 0; reg < count; reg += step)
            g->prefetched[result->id][reg] = emit_variable(e, word);
    }
    prefetch(g, &running, first, trips, 0);
    return running;
}

static LLVMValueRef buffer_after(Gpu *g, LLVMValueRef buffer, int steps) {
    Emitter *e = g->e;
    LLVMValueRef later = emit_add(e, buffer, emit_i32(e, steps)), count = emit_i32(e, g->stages);
    return emit_choose(e, emit_compare(e, LLVMIntSLT, later, count), later,
                       emit_sub(e, later, count));
}

static void relay(Gpu *g, const Running *running) {
    Emitter *e = g->e;
    bool alternates = running->pipeline->rings.items[0]->buffers > 1;
    if (alternates) {
        LLVMValueRef buffer = emit_get(e, running->buffer);
        select_buffer(g, running, buffer);
        emit_set(e, running->buffer, emit_sub(e, emit_i32(e, 1), buffer));
    }
    vec_each (ring, &running->pipeline->rings) {
        if (!alternates)
            hazards_record(&g->hazards, shared_footprint((*ring)->tile, true));
        gpu_relay_stage(g, *ring);
    }
}

static void publish(Gpu *g, const Pipeline *pipeline) {
    vec_each (ring, &pipeline->rings) {
        if ((*ring)->publish) {
            (*ring)->publish(g->e);
            return;
        }
    }
}

void pipeline_advance(Gpu *g, const Running *running, const ForLoop *loop) {
    Emitter *e = g->e;
    if (!running->pipeline)
        return;
    LLVMValueRef index = emit_get(e, loop->index), trips_left = emit_get(e, loop->left);
    if (has_copies(running->pipeline)) {
        LLVMValueRef buffer = emit_get(e, running->buffer);
        g->vendor->await_copies(e, g->stages - 2);
        publish(g, running->pipeline);
        gpu_barrier(g);
        start_copies(g, running, index, trips_left, g->stages - 1,
                     buffer_after(g, buffer, g->stages - 1));
        select_buffer(g, running, buffer);
        emit_set(e, running->buffer, buffer_after(g, buffer, 1));
    }
    vec_each (load, &running->pipeline->prefetched) {
        const IrValue *result = ir_result(*load);
        Tile tile = tile_new(g, gpu_layout(g, result), result->type.elem);
        int step = elements_per_word(g, result);
        for (int reg = 0; reg < layout_registers(&tile.layout); reg += step)
            gpu_unpack(g, emit_get(e, g->prefetched[result->id][reg]), step, tile.elem,
                       tile.regs + reg);
        tile_define(g, result, &tile);
    }
    bool relays = running->pipeline->rings.count > 0 && !has_copies(running->pipeline);
    if (relays)
        relay(g, running);
    prefetch(g, running, index, trips_left, 1);
    if (relays)
        gpu_shared_barrier(g);
    g->scalars.values[running->loop->regions[0]->args.items[0]->id] = index;
}

/* After a `break`, copies may still be on their way into memory that is about to be reused. */
void pipeline_drain(Gpu *g, const Running *running) {
    if (!running->pipeline || !has_copies(running->pipeline))
        return;
    g->vendor->await_copies(g->e, 0);
    vec_each (ring, &running->pipeline->rings)
        hazards_record(&g->hazards, shared_footprint((*ring)->tile, true));
}
