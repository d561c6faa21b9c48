#include "compiler/gpu/nvidia/hopper/hopper.h"

#include <sys/param.h>

#include "compiler/gpu/frame.h"
#include "compiler/gpu/nvidia/hopper/feeds.h"
#include "compiler/gpu/nvidia/hopper/maps.h"
#include "compiler/gpu/nvidia/hopper/outlets.h"
#include "compiler/gpu/nvidia/hopper/roles.h"
#include "compiler/gpu/nvidia/hopper/wgmma.h"
#include "compiler/gpu/registers.h"

enum { MOST_THREADS = 1024, SPARE_REGISTERS = 32 };

/* How much TMA does. Each kind takes more shared memory than the one before. */
typedef enum Copies { COPIES_NONE, COPIES_IN, COPIES_BOTH_WAYS } Copies;

/* What came of an attempt. Errors are negative. */
typedef enum Outcome { UNSUITED, WRITTEN, TOO_LARGE } Outcome;

typedef struct Job {
    const IrKernel *kernel;
    const CompileOptions *options;
    Target target;
    Vendor vendor;
    GpuSchedule schedule;
    const char *refusal; /* why an earlier attempt, which asked for more, failed */
    Diag *diag;
    Artifact *artifact;
    Text *out;
} Job;

static void survey_dot(IrOp *op, void *context) {
    Hopper *h = context;
    if (!wgmma_serves(&h->g, op))
        return;
    const Tiling *tiling = h->g.assignment.tilings[op->id];
    int registers = layout_registers(&tiling->layouts[SIDE_SUMS]);
    h->sum_registers = MAX(h->sum_registers, registers);
    if (!h->g.staging.factors[op->id][SIDE_LEFT].stage) {
        Layout left = tiling_whole_left(tiling, &ir_operand(op, 0)->type);
        registers += layout_registers(&left) * elem_bytes(tiling->elems[SIDE_LEFT]) / 4;
    }
    h->dot_registers = MAX(h->dot_registers, registers);
}

/* A wgmma's registers cannot be spilled while it runs. ptxas also wants one instruction's to be
 * among those that a thread starts with. */
static bool suits(const Hopper *h, int at_launch, int later) {
    return h->dot_registers > 0 && h->dot_registers + SPARE_REGISTERS <= later &&
           h->sum_registers + SPARE_REGISTERS <= at_launch;
}

static int prepare(Job *job, Emitter *e, Arena *arena, int stages, Hopper *h) {
    GpuSchedule schedule = job->schedule;
    schedule.stages = stages;
    h->shape = job->options->shape;
    int r = frame_plan(&h->g, e, arena, job->kernel, &job->vendor, &schedule, job->diag);
    if (r == 0)
        ir_walk(job->kernel->body, survey_dot, h);
    return r;
}

static int emit_with_tma(Job *job, Hopper *h, Copies copies) {
    Gpu *g = &h->g;
    Allowance allowance = roles_allowance(h);
    if (!suits(h, allowance.at_launch, allowance.consumer)) {
        job->refusal = h->dot_registers ? "the loads use cp.async: the warps that start TMA's "
                                          "copies would leave wgmma too few registers"
                                        : NULL;
        return UNSUITED;
    }
    feeds_plan(h, g->stages);
    if (copies == COPIES_BOTH_WAYS)
        outlets_plan(h);
    job->refusal = h->refusal;
    if (h->feeds.count == 0 || h->maps.count > MOST_TENSOR_MAPS)
        return UNSUITED;
    g->walk.persists = job->schedule.persistent;

    Hopper spare = {0};
    int r = h->fit.count > 0 ? prepare(job, g->e, g->arena, g->stages, &spare) : 0;
    if (r < 0)
        return r;
    if (h->fit.count > 0) {
        spare.g.walk = g->walk;
        frame_plan_pipelines(&spare.g);
    }
    frame_plan_pipelines(g);
    roles_emit_kernel(h, h->fit.count > 0 ? &spare : NULL);
    return WRITTEN;
}

static int emit_without_tma(Job *job, Hopper *h) {
    Gpu *g = &h->g;
    int registers = registers_allowed(g, g->kernel->hints.threads);
    if (!suits(h, registers, registers)) {
        job->refusal =
            h->dot_registers
                ? arena_format(
                      g->kernel->arena,
                      "the dots use mma.sync: wgmma would hold %d of a thread's %d registers",
                      h->dot_registers, registers)
                : NULL;
        return UNSUITED;
    }
    frame_plan_pipelines(g);
    frame_begin(g, &g->kernel->hints, 0);
    roles_find_warp(h);
    frame_emit_blocks(g);
    frame_end(g);
    return WRITTEN;
}

static int attempt(Job *job, Copies copies, int stages) {
    CLEANUP(emitter_done) Emitter e = {0};
    CLEANUP(arena_done) Arena arena = {0};
    Hopper h = {0};
    int r = emitter_init(&e, &job->target, job->diag);
    if (r < 0 || (r = prepare(job, &e, &arena, stages, &h)) < 0)
        return r;
    r = copies == COPIES_NONE ? emit_without_tma(job, &h) : emit_with_tma(job, &h, copies);
    if (r != WRITTEN)
        return r;
    if (h.g.shared_bytes > frame_shared_limit(job->kernel, &job->target)) {
        job->refusal = copies == COPIES_NONE
                           ? "the dots use mma.sync: wgmma's stages do not fit in shared memory"
                           : "the loads use cp.async: TMA's rings do not fit in shared memory";
        return TOO_LARGE;
    }
    Artifact *artifact = job->artifact;
    if ((r = frame_describe(&h.g, job->diag, artifact)) < 0)
        return r;
    artifact->note = artifact->note ?: job->refusal;
    artifact->plan.target = job->target.processor;
    if (copies != COPIES_NONE)
        artifact->plan.threads = crew_threads(h.g.crew) + GROUP_THREADS;
    artifact->plan.maps = h.maps;
    maps_assume(&h, &artifact->plan);
    r = job->vendor.finish(&e, scalars_passes(job->kernel), job->options->emit, job->diag,
                           job->out);
    return r < 0 ? r : WRITTEN;
}

/* Depth comes before stores through TMA, which give way to plain ones if they do not fit. */
static int try_stages(Job *job, Copies most, Copies least, int fewest_stages) {
    int r = TOO_LARGE;
    for (int stages = job->schedule.stages; r == TOO_LARGE && stages >= fewest_stages; stages--)
        for (int copies = most; r == TOO_LARGE && copies >= (int)least; copies--)
            r = attempt(job, copies, stages);
    return r;
}

int hopper_compile(const IrKernel *kernel, const CompileOptions *options, const Vendor *plain,
                   Diag *diag, Artifact *artifact, Text *out) {
    Job job = {kernel,
               options,
               *options->target,
               *plain,
               schedule_for_gpu(options->schedule, kernel, options->target),
               .diag = diag,
               .artifact = artifact,
               .out = out};
    if (!job.schedule.wgmma)
        return 0;
    job.target.processor = "sm_90a";
    job.vendor.matrix_unit = wgmma_matrix_unit;
    int r = UNSUITED, fewest = job.schedule.fewest_stages;
    if (job.schedule.tma && kernel->hints.threads == MOST_THREADS)
        job.refusal = "the loads use cp.async: a block of 1024 threads has no room for the warps "
                      "that start TMA's copies";
    else if (job.schedule.tma)
        r = try_stages(&job, COPIES_BOTH_WAYS, COPIES_IN, MAX(fewest, 2));
    if (r == UNSUITED || r == TOO_LARGE)
        r = try_stages(&job, COPIES_NONE, COPIES_NONE, fewest);
    if (r < 0 || r == WRITTEN)
        return r;
    artifact->note = job.refusal;
    return 0;
}
