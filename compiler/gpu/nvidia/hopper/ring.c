#include "compiler/gpu/nvidia/hopper/ring.h"

#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/gpu/nvidia/hopper/wgmma.h"

enum { BARRIER_BYTES = 8 };
typedef enum Barrier { FULL, EMPTY, BARRIERS_PER_SLOT } Barrier;

void rings_allocate(Hopper *h) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    int64_t slots = 0;
    vec_each (feed, &h->feeds) {
        vec_each (load, &feed->loads)
            load->ring =
                shared_take(g, &load->stage->placement, load->stage->elem, feed->slots, NULL);
        feed->slot = emit_variable_of(e, emit_i32(e, 0));
        feed->phase = emit_variable_of(e, emit_i32(e, 0));
        feed->held = emit_variable_of(e, emit_i32(e, -1));
        slots += feed->slots;
    }
    LLVMValueRef next =
        shared_take(g, &(Placement){.elements = slots * BARRIERS_PER_SLOT}, ELEM_I64, 1, NULL).base;
    vec_each (feed, &h->feeds) {
        feed->barriers = next;
        next = emit_offset(e, next, emit_i32(e, feed->slots * BARRIERS_PER_SLOT), BARRIER_BYTES);
    }
}

static LLVMValueRef barrier_of(Emitter *e, const Feed *feed, LLVMValueRef slot, Barrier which) {
    LLVMValueRef pair = emit_offset(e, feed->barriers, slot, BARRIERS_PER_SLOT * BARRIER_BYTES);
    return emit_offset(e, pair, emit_i32(e, which), BARRIER_BYTES);
}

void rings_init(Hopper *h) {
    Emitter *e = h->g.e;
    vec_each (feed, &h->feeds) {
        for (int slot = 0; slot < feed->slots; slot++) {
            for (Barrier which = 0; which < BARRIERS_PER_SLOT; which++) {
                LLVMValueRef args[] = {barrier_of(e, feed, emit_i32(e, slot), which),
                                       emit_i32(e, which == FULL ? 1 : 1 << h->g.crew.warp_bits)};
                nvvm_call(e, "mbarrier.init.shared", args, 2);
            }
        }
    }
    wgmma_publish(e);
}

/* Waits until the barrier's phase of this parity has completed. */
static void await(Emitter *e, LLVMValueRef barrier, LLVMValueRef parity) {
    LLVMBasicBlockRef again = emit_new_block(e), done = emit_new_block(e);
    emit_fall_into(e, again);
    LLVMValueRef args[] = {barrier, parity};
    LLVMBuildCondBr(e->builder,
                    nvvm_call(e, "mbarrier.try.wait.parity.scope.cta.space.cta", args, 2), done,
                    again);
    LLVMPositionBuilderAtEnd(e->builder, done);
}

LLVMValueRef ring_full_barrier(Hopper *h, const Feed *feed) {
    return barrier_of(h->g.e, feed, emit_get(h->g.e, feed->slot), FULL);
}

static int64_t buffer_bytes(const FedLoad *load) {
    return shared_buffer_bytes(&load->ring.placement, load->ring.elem);
}

LLVMValueRef ring_buffer(Hopper *h, const Feed *feed, const FedLoad *load) {
    return emit_offset(h->g.e, load->ring.base, emit_get(h->g.e, feed->slot), buffer_bytes(load));
}

/* On the first turn it asks for the phase before the first, which counts as complete. */
void ring_reserve(Hopper *h, const Feed *feed) {
    Emitter *e = h->g.e;
    await(e, barrier_of(e, feed, emit_get(e, feed->slot), EMPTY),
          LLVMBuildXor(e->builder, emit_get(e, feed->phase), emit_i32(e, 1), ""));
    int64_t bytes = 0;
    vec_each (load, &feed->loads)
        bytes += load->ring.placement.elements * elem_bytes(load->ring.elem);
    LLVMValueRef args[] = {ring_full_barrier(h, feed), emit_i32(e, (int32_t)bytes)};
    nvvm_call(e, "mbarrier.arrive.expect.tx.scope.cta.space.cta", args, 2);
}

void ring_advance(Hopper *h, const Feed *feed) {
    Emitter *e = h->g.e;
    LLVMValueRef next = emit_add(e, emit_get(e, feed->slot), emit_i32(e, 1));
    LLVMValueRef turns = feed->slots == 1
                             ? LLVMConstAllOnes(e->i1)
                             : emit_compare(e, LLVMIntEQ, next, emit_i32(e, feed->slots));
    emit_set(e, feed->slot, emit_choose(e, turns, emit_i32(e, 0), next));
    emit_set(e, feed->phase,
             LLVMBuildXor(e->builder, emit_get(e, feed->phase),
                          LLVMBuildZExt(e->builder, turns, e->i32, ""), ""));
}

void ring_acquire(Hopper *h, const Feed *feed) {
    await(h->g.e, ring_full_barrier(h, feed), emit_get(h->g.e, feed->phase));
    vec_each (load, &feed->loads) {
        load->stage->tile = arena_copy(h->g.arena, &load->ring, sizeof load->ring);
        load->stage->tile->base = ring_buffer(h, feed, load);
    }
}

/* One lane speaks for its warp: the wait for a wgmma is the whole warp's. */
static void free_slot(Hopper *h, const Feed *feed, LLVMValueRef slot, LLVMValueRef wanted) {
    Emitter *e = h->g.e;
    CLEANUP(assembly_done) Assembly a = {e};
    assembly_in(&a, emit_both(e, wanted, gpu_is_first_lane(&h->g)));
    assembly_in(&a, barrier_of(e, feed, slot, EMPTY));
    text_puts(&a.code, "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];");
    assembly_call(&a, ASSEMBLY_ON_MEMORY);
}

void ring_release_held(Hopper *h, const Feed *feed) {
    Emitter *e = h->g.e;
    LLVMValueRef held = emit_get(e, feed->held);
    free_slot(h, feed, held, emit_compare(e, LLVMIntSGE, held, emit_i32(e, 0)));
    emit_set(e, feed->held, emit_i32(e, -1));
}

void ring_release(Hopper *h, const Feed *feed) {
    Emitter *e = h->g.e;
    if (feed->lags) {
        ring_release_held(h, feed);
        emit_set(e, feed->held, emit_get(e, feed->slot));
    } else {
        free_slot(h, feed, emit_get(e, feed->slot), LLVMConstAllOnes(e->i1));
    }
    ring_advance(h, feed);
}
