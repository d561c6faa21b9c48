#include "compiler/gpu/launch.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

int launch_threads(const IrHints *hints, const Target *target) {
    return MAX(hints->threads, target->warp_lanes);
}

/* A grid that follows the device is known too late for an assumption. The driver checks that one.
 */
static int limit_blocks(Arena *arena, const Formula *blocks, int64_t most, const char *where,
                        Diag *diag, LaunchPlan *plan) {
    if (formula_mentions(blocks, PLAN_UNITS))
        return 0;
    const char *why = arena_format(arena, "the limit of %" PRId64 " blocks of %d threads %s on %s",
                                   most, plan->threads, where, plan->target);
    if (blocks->kind != FORMULA_INT)
        plan_assume(arena, plan, formula_apply(arena, FORMULA_LE, blocks, formula_int(arena, most)),
                    why);
    else if (blocks->value > most)
        return diag_fail(diag, -ENOSPC, "a grid of %" PRId64 " blocks is past %s", blocks->value,
                         why);
    return 0;
}

int launch_impose_limits(Arena *arena, const Target *target, Diag *diag, LaunchPlan *plan) {
    const LaunchLimits *limits = &target->launch;
    if (!limits->flat_block_threads)
        return 0;
    int64_t most_threads = MIN(limits->block_threads[0], limits->flat_block_threads);
    if (plan->threads > most_threads)
        return diag_fail(diag, -ENOSPC, "a block has %d threads, but the limit on %s is %" PRId64,
                         plan->threads, target->name, most_threads);

    int64_t most_blocks = limits->flat_grid_threads / plan->threads;
    const Formula *all = formula_int(arena, 1);
    for (int axis = 0; axis < 3; axis++) {
        const Formula **blocks = &plan->grid[axis];
        int64_t most =
            MIN(limits->grid_blocks[axis], limits->grid_threads[axis] / (axis ? 1 : plan->threads));
        if ((*blocks)->kind == FORMULA_NAME && streq((*blocks)->name, PLAN_UNITS))
            *blocks = formula_apply(arena, FORMULA_MIN, *blocks,
                                    formula_int(arena, MAX(MIN(most, most_blocks), 1)));
        int r = limit_blocks(arena, *blocks, most, arena_format(arena, "along %c", 'x' + axis),
                             diag, plan);
        if (r < 0)
            return r;
        all = formula_apply(arena, FORMULA_MUL, all, *blocks);
    }
    return limits->flat_grid_threads == INT64_MAX
               ? 0
               : limit_blocks(arena, all, most_blocks, "in all", diag, plan);
}
