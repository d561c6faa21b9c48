#include "compiler/cpu/cpu.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "base/hash.h"
#include "compiler/cpu/grid.h"

static const char *unique_symbol(const IrKernel *kernel, const Emitter *e) {
    CLEANUP(text_done) Text module = {0};
    text_puts(&module, e->target->processor);
    emitter_print(e, &module);
    Digest digest = hash_bytes(module.data, module.length);
    return arena_format(kernel->arena, "%s_%.16s", kernel->name, digest.hex);
}

int cpu_compile(const IrKernel *kernel, const CompileOptions *options, Diag *diag,
                Artifact *artifact, Text *out) {
    Target narrowed = *options->target;
    if (kernel->hints.vector_bits)
        narrowed.vector_bits = MIN(narrowed.vector_bits, kernel->hints.vector_bits);
    const Target *target = &narrowed;
    LaunchPlan *plan = &artifact->plan;
    CLEANUP(emitter_done) Emitter e = {0};
    int r = emitter_init(&e, target, diag);
    if (r < 0)
        return r;

    CLEANUP(arena_done) Arena arena = {0};
    Gen g = {
        .e = &e,
        .arena = &arena,
        .kernel = kernel,
        .schedule = schedule_for_cpu(options->schedule, target),
        .shape = options->shape,
        .fusion = fusion_plan(&arena, kernel),
        .held = arena_array(&arena, Held, kernel->n_values),
        .tensors = arena_array(&arena, Memory, kernel->plan.params.count),
        .scalars = scalars_new(&e, &arena, kernel),
    };
    LLVMValueRef entry = grid_emit(&g, "entry", &plan->scratch_bytes);
    if (g.scratch_bytes + g.team_bytes > target->max_scratch_bytes)
        return diag_fail(diag, -ENOSPC,
                         "a block's tiles need %" PRId64 " bytes, but the limit on %s is %" PRId64,
                         g.scratch_bytes + g.team_bytes, target->name, target->max_scratch_bytes);

    plan->symbol = unique_symbol(kernel, &e);
    plan->threads = 1;
    for (const char *const *feature = target->needs; *feature; feature++)
        vec_push(kernel->arena, &plan->features, *feature);
    LLVMSetValueName2(entry, plan->symbol, strlen(plan->symbol));
    LLVMSetVisibility(entry, LLVMHiddenVisibility);

    return emitter_finish(&e, scalars_passes(kernel), options->emit, diag, out);
}
