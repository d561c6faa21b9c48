#include "compiler/gpu/gpu.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "compiler/gpu/block.h"
#include "compiler/gpu/launch.h"
#include "compiler/ir/print.h"
#include "compiler/target/schedule.h"

/* Far past what a thread has, so the rest spills; beyond this, compiling takes minutes. */
enum { MOST_ELEMENTS_PER_THREAD_BITS = 9, RESERVED_REGISTERS = 16 };

typedef struct Limits {
    const Gpu *g;
    Diag *diag;
    int registers; /* that a thread may use */
    int error;
} Limits;

static void check_tile(Limits *limits, const IrValue *value) {
    const Gpu *g = limits->g;
    const Layout *layout = gpu_layout(g, value);
    int64_t elements = INT64_C(1) << layout->n_bits[LEVEL_REGISTER];
    int64_t words = elements * howmany(elem_bytes(value->type.elem), 2) / 2;
    bool too_large = layout->n_bits[LEVEL_REGISTER] > MOST_ELEMENTS_PER_THREAD_BITS;
    if (limits->error ||
        (!too_large && !(value->pinned_as && words > limits->registers - RESERVED_REGISTERS)))
        return;
    CLEANUP(text_done) Text type = {0};
    ir_print_type(&value->type, &type);
    if (too_large)
        limits->error =
            diag_fail(limits->diag, -ENOSPC,
                      "the %s tile on line %d gives each of %d threads %" PRId64
                      " elements, and the limit is %d; use a smaller tile or a larger @launch",
                      type.data, value->op->pos.line, g->kernel->hints.threads, elements,
                      1 << MOST_ELEMENTS_PER_THREAD_BITS);
    else
        limits->error = diag_fail(limits->diag, -ENOSPC,
                                  "@registers(%s): the %s tile takes %" PRId64
                                  " of each thread's %d registers, which leaves too few",
                                  value->pinned_as, type.data, words, limits->registers);
}

static void check_op(IrOp *op, void *context) {
    vec_each (result, &op->results)
        check_tile(context, *result);
}

static int check_registers(const Gpu *g, Diag *diag) {
    const IrHints *hints = &g->kernel->hints;
    const Target *target = g->e->target;
    int registers =
        MIN(target->thread_registers,
            target->block_registers / launch_threads(hints, target) / MAX(hints->min_blocks, 1));
    Limits limits = {g, diag,
                     hints->max_registers ? MIN(registers, hints->max_registers) : registers};
    ir_walk(g->kernel->body, check_op, &limits);
    return limits.error;
}

static const char *symbol_of(const IrKernel *kernel, const Target *target, const Vendor *vendor) {
    if (target->export_symbol)
        return target->export_symbol;
    for (const char *const *name = vendor->reserved_names; *name; name++)
        if (streq(*name, kernel->name))
            return arena_format(kernel->arena, "%s_kernel", kernel->name);
    return kernel->name;
}

static void begin_kernel(Gpu *g) {
    Emitter *e = g->e;
    const Params *params = &g->kernel->plan.params;
    LLVMTypeRef *types = arena_array(g->arena, LLVMTypeRef, params->count);
    for (int i = 0; i < params->count; i++)
        types[i] = params->items[i].kind == PARAM_TENSOR
                       ? LLVMPointerTypeInContext(e->context, SPACE_GLOBAL)
                       : access_type(e, params->items[i].type, 1);
    LLVMValueRef function = emit_function(e, symbol_of(g->kernel, e->target, g->vendor),
                                          e->void_type, types, params->count);
    g->vendor->declare_kernel(e, function, &g->kernel->hints);
    for (int i = 0; i < params->count; i++) {
        g->scalars.params[i] = LLVMGetParam(function, i);
        if (params->items[i].kind != PARAM_TENSOR)
            g->scalars.params[i] = access_decode(e, g->scalars.params[i], params->items[i].type);
    }
    for (int axis = 0; axis < 3; axis++) {
        g->scalars.block_id[axis] =
            LLVMBuildZExt(e->builder, g->vendor->block_id(e, axis), e->i64, "");
        g->scalars.grid[axis] =
            LLVMBuildZExt(e->builder, g->vendor->grid_extent(e, axis), e->i64, "");
    }
    g->thread = g->vendor->thread_id(e);
}

static LLVMValueRef add_shared_memory(Emitter *e, int64_t bytes, bool sized_at_launch) {
    LLVMTypeRef type = LLVMArrayType2(e->i8, sized_at_launch ? 0 : bytes);
    LLVMValueRef memory = LLVMAddGlobalInAddressSpace(e->module, type, "$tiles", SPACE_SHARED);
    LLVMSetAlignment(memory, BANK_LINE_BYTES);
    if (!sized_at_launch) {
        LLVMSetLinkage(memory, LLVMInternalLinkage);
        LLVMSetInitializer(memory, LLVMGetUndef(type));
    }
    return memory;
}

static void emit_kernel(Gpu *g) {
    Emitter *e = g->e;
    begin_kernel(g);
    /* Its size is known only at the end. */
    g->shared = LLVMAddGlobalInAddressSpace(e->module, e->i8, "", SPACE_SHARED);
    /* Layouts cover a power of two of warps. Any others have nothing to do. */
    int working = 1 << (g->crew.lane_bits + g->crew.warp_bits);
    LLVMBasicBlockRef end =
        emit_if(e, working >= g->kernel->hints.threads
                       ? LLVMConstAllOnes(e->i1)
                       : emit_compare(e, LLVMIntULT, g->thread, emit_i32(e, working)));
    gpu_emit_block(g);
    emit_fall_into(e, end);
    LLVMBuildRetVoid(e->builder);

    if (g->shared_bytes > 0)
        LLVMReplaceAllUsesWith(g->shared,
                               add_shared_memory(e, g->shared_bytes, g->kernel->hints.dynshared));
    LLVMDeleteGlobal(g->shared);
}

static int64_t shared_limit(const IrKernel *kernel, const Target *target) {
    return kernel->hints.dynshared ? target->dynamic_shared_bytes : target->static_shared_bytes;
}

static int shared_does_not_fit(const IrKernel *kernel, const Target *target, int64_t bytes,
                               Diag *diag) {
    if (kernel->hints.dynshared || target->static_shared_bytes == target->dynamic_shared_bytes)
        return diag_fail(diag, -ENOSPC,
                         "needs %" PRId64 " bytes of shared memory, but %s has %" PRId64, bytes,
                         target->name, target->dynamic_shared_bytes);
    return diag_fail(diag, -ENOSPC,
                     "needs %" PRId64 " bytes of shared memory, but the limit is %" PRId64
                     " without @dynshared, and %" PRId64 " with it on %s",
                     bytes, target->static_shared_bytes, target->dynamic_shared_bytes,
                     target->name);
}

/* Leaves the module in `e`, and the bytes of shared memory that it needs in the plan. */
static int generate(Emitter *e, const IrKernel *kernel, const Vendor *vendor, int stages,
                    Diag *diag, Artifact *artifact) {
    CLEANUP(arena_done) Arena arena = {0};
    int lane_bits = bits_for(e->target->warp_lanes);
    Gpu g = {
        .e = e,
        .arena = &arena,
        .kernel = kernel,
        .vendor = vendor,
        .crew = {lane_bits, bits_for((artifact->plan.threads >> lane_bits) + 1) - 1},
        .stages = stages,
        .scalars = scalars_new(e, &arena, kernel),
        .regs = arena_array(&arena, LLVMValueRef *, kernel->n_values),
        .prefetched = arena_array(&arena, LLVMValueRef *, kernel->n_values),
        .hazards = {.arena = &arena},
    };
    g.assignment = assign_layouts(&arena, kernel, e->target, vendor, g.crew);
    int r = check_registers(&g, diag);
    if (r < 0 ||
        (r = staging_plan(&arena, kernel, e->target, &g.assignment, stages, diag, &g.staging)) < 0)
        return r;
    emit_kernel(&g);
    artifact->note = g.assignment.fallback;
    artifact->plan.shared_bytes = g.shared_bytes;
    return 0;
}

int gpu_compile(const IrKernel *kernel, const CompileOptions *options, const Vendor *vendor,
                Diag *diag, Artifact *artifact, Text *out) {
    const Target *target = options->target;
    LaunchPlan *plan = &artifact->plan;
    plan->symbol = symbol_of(kernel, target, vendor);
    plan->threads = launch_threads(&kernel->hints, target);
    plan->dynamic_shared = kernel->hints.dynshared;
    int r = launch_impose_limits(kernel->arena, target, diag, plan);
    if (r < 0)
        return r;
    GpuSchedule schedule = schedule_for_gpu(options->schedule, target);
    for (int stages = schedule.stages;; stages--) {
        CLEANUP(emitter_done) Emitter e = {0};
        r = emitter_init(&e, target, diag);
        if (r < 0 || (r = generate(&e, kernel, vendor, stages, diag, artifact)) < 0)
            return r;
        if (plan->shared_bytes <= shared_limit(kernel, target))
            return vendor->finish(&e, scalars_passes(kernel), options->emit, diag, out);
        if (stages == schedule.fewest_stages)
            return shared_does_not_fit(kernel, target, plan->shared_bytes, diag);
    }
}
