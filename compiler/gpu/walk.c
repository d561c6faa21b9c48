#include "compiler/gpu/walk.h"

/* Blocks are numbered in an i32, with room to step past the last. */
enum { MOST_NUMBERED_BLOCKS = 1 << 30 };

void walk_plan(const IrKernel *kernel, const Walk *walk, LaunchPlan *plan) {
    Arena *arena = kernel->arena;
    const Formula *const *grid = kernel->plan.grid;
    const Formula *all = formula_apply(arena, FORMULA_MUL, grid[0],
                                       formula_apply(arena, FORMULA_MUL, grid[1], grid[2]));
    if (walk->band > 1 || walk->persists)
        plan_assume(arena, plan,
                    formula_apply(arena, FORMULA_LE, all, formula_int(arena, MOST_NUMBERED_BLOCKS)),
                    "the numbering of blocks");
    if (walk->persists) {
        /* A negative extent must not hide behind a second one. */
        const Formula *least = formula_apply(arena, FORMULA_MIN, grid[1], grid[2]);
        least = formula_apply(arena, FORMULA_MIN, grid[0], least);
        plan->grid[0] = formula_apply(arena, FORMULA_MIN, all, formula_name(arena, PLAN_UNITS));
        plan->grid[1] = formula_apply(arena, FORMULA_MIN, least, formula_int(arena, 1));
        plan->grid[2] = formula_int(arena, 1);
    } else if (walk->cluster > 1) {
        const Formula *size = formula_int(arena, walk->cluster);
        plan->grid[0] = formula_apply(arena, FORMULA_MUL,
                                      formula_apply(arena, FORMULA_CEIL_DIV, grid[0], size), size);
    }
}

/* These are i32 values. */
typedef struct Position {
    LLVMValueRef index[3], grid[3];
} Position;

/* Sets x and y from a block's number among those of one z. The last band may be narrower. */
static void place_in_plane(Gpu *g, Position *at, LLVMValueRef number) {
    Emitter *e = g->e;
    LLVMBuilderRef b = e->builder;
    LLVMValueRef first = emit_i32(e, 0), width = at->grid[0];
    if (g->walk.band > 1) {
        LLVMValueRef band = emit_min(e, at->grid[0], emit_i32(e, g->walk.band));
        LLVMValueRef blocks = emit_mul(e, band, at->grid[1]);
        first = emit_mul(e, LLVMBuildUDiv(b, number, blocks, ""), band);
        width = emit_min(e, emit_sub(e, at->grid[0], first), band);
        number = LLVMBuildURem(b, number, blocks, "");
    }
    at->index[0] = emit_add(e, first, LLVMBuildURem(b, number, width, ""));
    at->index[1] =
        emit_known(at->grid[1], 0) == 1 ? emit_i32(e, 0) : LLVMBuildUDiv(b, number, width, "");
}

static void run_at(Gpu *g, const Position *at, void (*block)(Gpu *g)) {
    for (int axis = 0; axis < 3; axis++) {
        g->scalars.block_id[axis] = LLVMBuildZExt(g->e->builder, at->index[axis], g->e->i64, "");
        g->scalars.grid[axis] = LLVMBuildZExt(g->e->builder, at->grid[axis], g->e->i64, "");
    }
    block(g);
}

static LLVMValueRef own_extent(Gpu *g, int axis) {
    return LLVMBuildTrunc(g->e->builder, scalars_formula(&g->scalars, g->kernel->plan.grid[axis]),
                          g->e->i32, "");
}

/* No more blocks are launched than the kernel has, so each runs at least one. */
static void run_in_turn(Gpu *g, void (*block)(Gpu *g)) {
    Emitter *e = g->e;
    Position at = {.grid = {own_extent(g, 0), own_extent(g, 1), own_extent(g, 2)}};
    LLVMValueRef plane = emit_mul(e, at.grid[0], at.grid[1]), all = emit_mul(e, plane, at.grid[2]);
    LLVMValueRef next = emit_variable_of(e, g->vendor->block_id(e, 0));
    LLVMBasicBlockRef again = emit_new_block(e), done = emit_new_block(e);
    emit_fall_into(e, again);
    LLVMValueRef number = emit_get(e, next);
    emit_set(e, next, emit_add(e, number, g->vendor->grid_extent(e, 0)));
    bool is_flat = all == plane;
    at.index[2] = is_flat ? emit_i32(e, 0) : LLVMBuildUDiv(e->builder, number, plane, "");
    place_in_plane(g, &at, is_flat ? number : LLVMBuildURem(e->builder, number, plane, ""));

    HazardLoop turns;
    hazards_enter_loop(&g->hazards, &turns);
    run_at(g, &at, block);
    /* Blocks promise each other no order in their tensors. */
    if (hazards_cross_trips(&g->hazards, true))
        gpu_shared_barrier(g);
    hazards_leave_loop(&g->hazards);
    LLVMBuildCondBr(e->builder, emit_compare(e, LLVMIntULT, emit_get(e, next), all), again, done);
    LLVMPositionBuilderAtEnd(e->builder, done);
}

void walk_blocks(Gpu *g, void (*block)(Gpu *g)) {
    Emitter *e = g->e;
    if (g->walk.persists) {
        run_in_turn(g, block);
        return;
    }
    Position at;
    for (int axis = 0; axis < 3; axis++) {
        at.index[axis] = g->vendor->block_id(e, axis);
        at.grid[axis] = g->walk.cluster > 1 ? own_extent(g, axis) : g->vendor->grid_extent(e, axis);
    }
    if (g->walk.band > 1)
        place_in_plane(g, &at, emit_add(e, at.index[0], emit_mul(e, at.index[1], at.grid[0])));
    /* The last cluster may have blocks to spare. */
    LLVMBasicBlockRef end =
        emit_if(e, g->walk.cluster > 1 ? emit_compare(e, LLVMIntULT, at.index[0], at.grid[0])
                                       : LLVMConstAllOnes(e->i1));
    run_at(g, &at, block);
    emit_fall_into(e, end);
}
