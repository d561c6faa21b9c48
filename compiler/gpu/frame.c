#include "compiler/gpu/frame.h"

#include <sys/param.h>

#include "compiler/gpu/ahead.h"
#include "compiler/gpu/block.h"
#include "compiler/gpu/launch.h"
#include "compiler/gpu/registers.h"
#include "compiler/gpu/resident.h"
#include "compiler/gpu/walk.h"

int frame_plan(Gpu *g, Emitter *e, Arena *arena, const IrKernel *kernel, const Vendor *vendor,
               const GpuSchedule *schedule, Diag *diag) {
    int lane_bits = bits_for(e->target->warp_lanes);
    int warps = launch_threads(&kernel->hints, e->target) >> lane_bits;
    *g = (Gpu){
        .e = e,
        .arena = arena,
        .kernel = kernel,
        .vendor = vendor,
        .crew = {lane_bits, bits_for(warps + 1) - 1, schedule->warp_rows},
        .stages = schedule->stages,
        .walk = {.band = schedule->band, .cluster = schedule->cluster},
        .scalars = scalars_new(e, arena, kernel),
        .regs = arena_array(arena, LLVMValueRef *, kernel->n_values),
        .prefetched = arena_array(arena, LLVMValueRef *, kernel->n_values),
        .hazards = {.arena = arena},
        .shared_alignment = BANK_LINE_BYTES,
    };
    g->assignment = assign_layouts(arena, kernel, e->target, vendor, g->crew);
    int r = registers_check(g, diag);
    if (r == 0 &&
        (r = staging_plan(arena, kernel, e->target, &g->assignment, diag, &g->staging)) == 0)
        residents_plan(g);
    return r;
}

void frame_plan_pipelines(Gpu *g) {
    ahead_plan(g->arena, g->kernel, g->e->target, &g->assignment, g->stages, &g->staging);
}

static const char *symbol_of(const IrKernel *kernel, const Target *target, const Vendor *vendor) {
    if (target->export_symbol)
        return target->export_symbol;
    for (const char *const *name = vendor->reserved_names; *name; name++)
        if (streq(*name, kernel->name))
            return arena_format(kernel->arena, "%s_kernel", kernel->name);
    return kernel->name;
}

LLVMValueRef frame_begin(Gpu *g, const IrHints *bounds, int more_params) {
    Emitter *e = g->e;
    const Params *params = &g->kernel->plan.params;
    int count = params->count + more_params;
    LLVMTypeRef *types = arena_array(g->arena, LLVMTypeRef, count);
    for (int i = 0; i < count; i++)
        types[i] = i >= params->count ? e->pointer
                   : params->items[i].kind == PARAM_TENSOR
                       ? LLVMPointerTypeInContext(e->context, SPACE_GLOBAL)
                       : access_type(e, params->items[i].type, 1);
    LLVMValueRef function =
        emit_function(e, symbol_of(g->kernel, e->target, g->vendor), e->void_type, types, count);
    IrHints hints = *bounds;
    hints.cluster_blocks = g->walk.cluster;
    g->vendor->declare_kernel(e, function, &hints);
    for (int i = 0; i < params->count; i++) {
        g->scalars.params[i] = LLVMGetParam(function, i);
        if (params->items[i].kind != PARAM_TENSOR)
            g->scalars.params[i] = access_decode(e, g->scalars.params[i], params->items[i].type);
    }
    g->thread = g->vendor->thread_id(e);
    /* Its size is known only at the end. */
    g->shared = LLVMAddGlobalInAddressSpace(e->module, e->i8, "", SPACE_SHARED);
    return function;
}

void frame_share(Gpu *second, const Gpu *first) {
    second->scalars.params = first->scalars.params;
    second->thread = first->thread;
    second->shared = first->shared;
}

/* Layouts cover a power of two of warps. Any others have nothing to do. */
void frame_emit_blocks(Gpu *g) {
    Emitter *e = g->e;
    int working = crew_threads(g->crew);
    LLVMBasicBlockRef end =
        emit_if(e, working >= g->kernel->hints.threads
                       ? LLVMConstAllOnes(e->i1)
                       : emit_compare(e, LLVMIntULT, g->thread, emit_i32(e, working)));
    walk_blocks(g, gpu_emit_block);
    emit_fall_into(e, end);
}

static LLVMValueRef add_shared_memory(const Gpu *g) {
    Emitter *e = g->e;
    bool sized_at_launch = g->kernel->hints.dynshared;
    LLVMTypeRef type = LLVMArrayType2(e->i8, sized_at_launch ? 0 : g->shared_bytes);
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(e->module, type, "$tiles", SPACE_SHARED);
    LLVMSetAlignment(memory, g->shared_alignment);
    if (!sized_at_launch) {
        LLVMSetLinkage(memory, LLVMInternalLinkage);
        LLVMSetInitializer(memory, LLVMGetUndef(type));
    }
    return memory;
}

void frame_end(Gpu *g) {
    LLVMBuildRetVoid(g->e->builder);
    if (g->shared_bytes > 0)
        LLVMReplaceAllUsesWith(g->shared, add_shared_memory(g));
    LLVMDeleteGlobal(g->shared);
}

int frame_describe(const Gpu *g, Diag *diag, Artifact *artifact) {
    const IrKernel *kernel = g->kernel;
    LaunchPlan *plan = &artifact->plan;
    artifact->note = g->assignment.fallback ?: artifact->note;
    plan->symbol = symbol_of(kernel, g->e->target, g->vendor);
    plan->threads = launch_threads(&kernel->hints, g->e->target);
    plan->shared_bytes = g->shared_bytes;
    plan->dynamic_shared = kernel->hints.dynshared;
    walk_plan(kernel, &g->walk, plan);
    return launch_impose_limits(kernel->arena, g->e->target, diag, plan);
}

int64_t frame_shared_limit(const IrKernel *kernel, const Target *target) {
    return kernel->hints.dynshared ? target->dynamic_shared_bytes : target->static_shared_bytes;
}
