#include "compiler/gpu/nvidia/hopper/roles.h"

#include <string.h>
#include <sys/param.h>

#include "compiler/gpu/block.h"
#include "compiler/gpu/frame.h"
#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/gpu/nvidia/hopper/outlets.h"
#include "compiler/gpu/nvidia/hopper/producer.h"
#include "compiler/gpu/nvidia/hopper/ring.h"
#include "compiler/gpu/nvidia/hopper/wgmma.h"
#include "compiler/gpu/registers.h"
#include "compiler/gpu/walk.h"

enum {
    REGISTER_STEP = 8,
    PRODUCER_REGISTERS = 40,
    AMPLE_REGISTERS = 232,
    TENSOR_MAP_BYTES = 128,
    TENSOR_MAP_ALIGNMENT = 64,
    BARRIER_OF_ALL = 1, /* 0 is the consumers' */
};

static int in_steps(int registers) {
    return registers / REGISTER_STEP * REGISTER_STEP;
}

/* A cap in @launch holds for every thread at all times. Handing registers over makes a block take
 * all that there are, so one with small dots does not, and leaves room for another. */
Allowance roles_allowance(const Hopper *h) {
    const Gpu *g = &h->g;
    const IrHints *hints = &g->kernel->hints;
    int consumers = crew_threads(g->crew), threads = consumers + GROUP_THREADS;
    int each = registers_allowed(g, threads);
    if (hints->max_registers || each >= AMPLE_REGISTERS || each <= PRODUCER_REGISTERS ||
        4 * h->dot_registers <= each)
        return (Allowance){each, each, each};
    int pool = in_steps(each) * threads - PRODUCER_REGISTERS * GROUP_THREADS;
    return (Allowance){in_steps(each), PRODUCER_REGISTERS,
                       MIN(in_steps(pool / consumers), AMPLE_REGISTERS)};
}

/* The shuffle changes nothing, but tells the assembler that a uniform register will do. */
void roles_find_warp(Hopper *h) {
    Emitter *e = h->g.e;
    LLVMValueRef own = LLVMBuildLShr(e->builder, h->g.thread, emit_i32(e, h->g.crew.lane_bits), "");
    LLVMValueRef args[] = {emit_i32(e, -1), own, emit_i32(e, 0), emit_i32(e, 31)};
    h->warp = nvvm_call(e, "shfl.sync.idx.i32", args, COUNT_OF(args));
}

static bool take_op(Gpu *g, const IrOp *op) {
    Hopper *h = hopper_of(g);
    vec_each (feed, &h->feeds)
        if (feed->loads.items->op == op)
            ring_acquire(h, feed);
    vec_each (outlet, &h->outlets) {
        if (outlet->op == op) {
            outlet_store(h, outlet);
            return true;
        }
    }
    return false;
}

/* Which of its loop's values a lagging feed's dot adds to. */
static int carried_index(const Feed *feed) {
    return ir_operand(feed->until, 2)->index - 1;
}

static void after_op(Gpu *g, const IrOp *op) {
    vec_each (feed, &hopper_of(g)->feeds) {
        if (feed->until == op)
            ring_release(hopper_of(g), feed);
        else if (feed->lags && feed->until->block->owner == op)
            wgmma_shield(g, op->results.items[carried_index(feed)]);
    }
}

static void after_last_trip(Gpu *g, const IrOp *loop, const Tile *carried) {
    bool in_flight = true;
    vec_each (feed, &hopper_of(g)->feeds) {
        if (!feed->lags || feed->until->block->owner != loop)
            continue;
        if (in_flight)
            wgmma_finish(g, &carried[carried_index(feed)]);
        in_flight = false;
        ring_release_held(hopper_of(g), feed);
    }
}

static void add_attribute(Emitter *e, LLVMValueRef function, int param, const char *name,
                          LLVMTypeRef type, uint64_t value) {
    unsigned kind = LLVMGetEnumAttributeKindForName(name, strlen(name));
    LLVMAddAttributeAtIndex(function, param + 1,
                            type ? LLVMCreateTypeAttribute(e->context, kind, type)
                                 : LLVMCreateEnumAttribute(e->context, kind, value));
}

/* A grid constant has an address, where any other parameter would be copied to get one. */
static void begin_kernel(Hopper *h, Allowance allowance) {
    static const char constant[] = "nvvm.grid_constant";
    Gpu *g = &h->g;
    Emitter *e = g->e;
    IrHints hints = g->kernel->hints;
    hints.threads = crew_threads(g->crew) + GROUP_THREADS;
    if (allowance.consumer > allowance.at_launch)
        hints.max_registers = allowance.at_launch;
    LLVMValueRef function = frame_begin(g, &hints, h->maps.count);
    h->map_addresses = arena_array(g->arena, LLVMValueRef, h->maps.count);
    for (int i = 0; i < h->maps.count; i++) {
        int param = g->kernel->plan.params.count + i;
        add_attribute(e, function, param, "byval", LLVMArrayType2(e->i8, TENSOR_MAP_BYTES), 0);
        add_attribute(e, function, param, "align", NULL, TENSOR_MAP_ALIGNMENT);
        LLVMAddAttributeAtIndex(
            function, param + 1,
            LLVMCreateStringAttribute(e->context, constant, sizeof constant - 1, "", 0));
        h->map_addresses[i] = LLVMGetParam(function, param);
    }
    roles_find_warp(h);
}

static LLVMValueRef shape_fits(Hopper *h) {
    Emitter *e = h->g.e;
    LLVMValueRef fits = LLVMConstAllOnes(e->i1);
    vec_each (rule, &h->fit)
        fits = emit_both(
            e, fits,
            LLVMBuildIsNotNull(e->builder, scalars_formula(&h->g.scalars, rule->holds), ""));
    return fits;
}

static void set_up_barriers(Hopper *h, LLVMValueRef fits) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    LLVMBasicBlockRef ready =
        emit_if(e, emit_both(e, fits, LLVMBuildIsNull(e->builder, g->thread, "")));
    for (int i = 0; i < h->maps.count; i++) {
        CLEANUP(assembly_done) Assembly a = {e};
        text_printf(&a.code, "prefetch.tensormap [$%d];", assembly_in(&a, h->map_addresses[i]));
        assembly_call(&a, ASSEMBLY_ON_MEMORY);
    }
    rings_init(h);
    emit_fall_into(e, ready);
    LLVMValueRef args[] = {emit_i32(e, BARRIER_OF_ALL),
                           emit_i32(e, crew_threads(g->crew) + GROUP_THREADS)};
    nvvm_call(e, "barrier.cta.sync.aligned.count", args, COUNT_OF(args));
}

static void change_registers(Emitter *e, Allowance allowance, int wanted) {
    if (allowance.consumer > allowance.at_launch)
        nvvm_call(e,
                  wanted < allowance.at_launch ? "setmaxnreg.dec.sync.aligned.u32"
                                               : "setmaxnreg.inc.sync.aligned.u32",
                  &(LLVMValueRef){emit_i32(e, wanted)}, 1);
}

/* With an elected lane, the assembler knows that one thread runs this. */
static void emit_producer(Hopper *h, LLVMValueRef fits) {
    Emitter *e = h->g.e;
    LLVMValueRef is_first =
        emit_compare(e, LLVMIntEQ, h->warp, emit_i32(e, 1 << h->g.crew.warp_bits));
    LLVMBasicBlockRef end = emit_if(e, emit_both(e, fits, is_first));
    LLVMValueRef vote = nvvm_call(e, "elect.sync", &(LLVMValueRef){emit_i32(e, -1)}, 1);
    LLVMBasicBlockRef done = emit_if(e, LLVMBuildExtractValue(e->builder, vote, 1, ""));
    walk_blocks(&h->g, producer_emit_block);
    emit_fall_into(e, done);
    emit_fall_into(e, end);
}

static void emit_consumers(Hopper *h, Hopper *spare, LLVMValueRef fits) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    LLVMBasicBlockRef unfit = emit_if(e, fits), end = emit_new_block(e);
    g->takeover = &(const Takeover){take_op, after_op, after_last_trip};
    walk_blocks(g, gpu_emit_block);
    g->takeover = NULL;
    outlets_drain(h);
    LLVMBuildBr(e->builder, end);

    LLVMPositionBuilderAtEnd(e->builder, unfit);
    if (spare) {
        frame_share(&spare->g, g);
        spare->warp = h->warp;
        walk_blocks(&spare->g, gpu_emit_block);
        g->shared_bytes = MAX(g->shared_bytes, spare->g.shared_bytes);
    }
    emit_fall_into(e, end);
}

/* setmaxnreg takes effect only if the roles are the two sides of one branch. */
void roles_emit_kernel(Hopper *h, Hopper *spare) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    Allowance allowance = roles_allowance(h);
    begin_kernel(h, allowance);
    outlets_allocate(h);
    rings_allocate(h);
    LLVMValueRef fits = shape_fits(h);
    set_up_barriers(h, fits);

    LLVMBasicBlockRef consumers =
        emit_if(e, emit_compare(e, LLVMIntUGE, h->warp, emit_i32(e, 1 << g->crew.warp_bits)));
    change_registers(e, allowance, allowance.producer);
    emit_producer(h, fits);
    LLVMBuildRetVoid(e->builder);

    LLVMPositionBuilderAtEnd(e->builder, consumers);
    change_registers(e, allowance, allowance.consumer);
    emit_consumers(h, spare, fits);
    frame_end(g);
}
