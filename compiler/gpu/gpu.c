#include "compiler/gpu/gpu.h"

#include <errno.h>
#include <inttypes.h>

#include "compiler/gpu/frame.h"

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

int gpu_compile(const IrKernel *kernel, const CompileOptions *options, const Vendor *vendor,
                Diag *diag, Artifact *artifact, Text *out) {
    const Target *target = options->target;
    for (GpuSchedule schedule = schedule_for_gpu(options->schedule, kernel, target);;
         schedule.stages--) {
        CLEANUP(emitter_done) Emitter e = {0};
        CLEANUP(arena_done) Arena arena = {0};
        Gpu g;
        int r = emitter_init(&e, target, diag);
        if (r < 0 || (r = frame_plan(&g, &e, &arena, kernel, vendor, &schedule, diag)) < 0)
            return r;
        frame_plan_pipelines(&g);
        frame_begin(&g, &kernel->hints, 0);
        frame_emit_blocks(&g);
        frame_end(&g);
        if (g.shared_bytes <= frame_shared_limit(kernel, target)) {
            r = frame_describe(&g, diag, artifact);
            return r < 0 ? r : vendor->finish(&e, scalars_passes(kernel), options->emit, diag, out);
        }
        if (schedule.stages == schedule.fewest_stages)
            return shared_does_not_fit(kernel, target, g.shared_bytes, diag);
    }
}
