#include "compiler/cpu/grid.h"

#include <sys/param.h>

#include "compiler/cpu/barrier.h"
#include "compiler/cpu/block.h"
#include "compiler/cpu/work.h"
#include "compiler/ir/affine.h"

enum {
    CLAIMS_PER_RUN = 64,        /* few enough to cost nothing, and small enough to end together */
    LINE_PAIR = 2 * CACHE_LINE, /* processors fetch lines in pairs, so shared words get a pair */
};

/* What the entry point hands to each thread: one word for each of these. */
enum {
    TEAM_ARGS,
    TEAM_GRID,
    TEAM_SCRATCH,
    TEAM_AREA_BYTES,
    TEAM_THREADS,
    TEAM_BLOCKS,
    TEAM_PARTS,
    TEAM_WORDS
};

typedef struct Team {
    LLVMValueRef words[TEAM_WORDS];
} Team;

static LLVMValueRef word_address(Emitter *e, LLVMValueRef words, int index) {
    return emit_offset(e, words, emit_i64(e, index), sizeof(int64_t));
}

static LLVMValueRef load_word(Emitter *e, LLVMTypeRef type, LLVMValueRef words, int index) {
    return LLVMBuildLoad2(e->builder, type, word_address(e, words, index), "");
}

static LLVMValueRef area_of(Emitter *e, const Team *team, LLVMValueRef thread) {
    LLVMValueRef offset = emit_mul(e, thread, team->words[TEAM_AREA_BYTES]);
    return emit_offset(e, team->words[TEAM_SCRATCH], emit_add(e, offset, emit_i64(e, LINE_PAIR)),
                       1);
}

/* The number of the first block in a thread's run. */
static LLVMValueRef run_start(Emitter *e, const Team *team, LLVMValueRef thread) {
    LLVMValueRef blocks = team->words[TEAM_BLOCKS], threads = team->words[TEAM_THREADS];
    LLVMValueRef even = emit_mul(e, LLVMBuildUDiv(e->builder, blocks, threads, ""), thread);
    return emit_add(e, even, emit_min(e, thread, LLVMBuildURem(e->builder, blocks, threads, "")));
}

static void load_arguments(Gen *g, const Team *team) {
    Emitter *e = g->e;
    const Params *params = &g->kernel->plan.params;
    for (int axis = 0; axis < 3; axis++) {
        const Formula *extent = g->kernel->plan.grid[axis];
        g->scalars.grid[axis] = extent->kind == FORMULA_INT
                                    ? emit_i64(e, extent->value)
                                    : load_word(e, e->i64, team->words[TEAM_GRID], axis);
    }
    for (int i = 0; i < params->count; i++) {
        g->scalars.params[i] = load_word(e, e->pointer, team->words[TEAM_ARGS], i);
        if (params->items[i].kind != PARAM_TENSOR)
            g->scalars.params[i] =
                memory_load_at(g, g->scalars.params[i], params->items[i].type, 1);
    }
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        g->tensors[i] =
            (Memory){.elem = param->type, .rank = param->rank, .base = g->scalars.params[i]};
        scalars_strides(&g->scalars, i, g->tensors[i].strides);
    }
}

static void note_row_axis(IrOp *op, void *context) {
    if (op->code != OP_STORE)
        return;
    IrWindow window = ir_window(op);
    Affine origin = affine_of(window.origin[window.rank - 1]);
    for (int i = 0; i < origin.n_terms; i++)
        if (ir_is(origin.terms[i].value, OP_BLOCK_ID))
            *(int *)context = origin.terms[i].value->op->attr.axis;
}

/* The axis that changes fastest: the one along which blocks share packed panels, or else the one
 * that goes along the rows of an output. `swap_blocks` takes the next one instead. */
static int choose_inner_axis(const Gen *g) {
    int axis = 0;
    ir_walk(g->kernel->body, note_row_axis, &axis);
    for (int id = g->kernel->n_ops - 1; id >= 0; id--)
        if (g->fusion.contractions[id] && g->fusion.contractions[id]->shared_axis >= 0)
            axis = g->fusion.contractions[id]->shared_axis;
    for (int other = 0; g->schedule.swap_blocks && other < 3; other++)
        if (other != axis && emit_known(g->scalars.grid[other], 0) != 1)
            return other;
    return axis;
}

static void run_block(Gen *g, LLVMValueRef number) {
    Emitter *e = g->e;
    int first = g->inner_axis = choose_inner_axis(g);
    int order[3] = {first, first == 0, first == 2 ? 1 : 2};
    int last = 2;
    g->part = LLVMBuildURem(e->builder, number, g->parts, "");
    number = gen_divide(g, number, g->parts);
    g->block_run = gen_divide(g, number, emit_max(e, g->scalars.grid[first], emit_i64(e, 1)));
    while (last > 0 && emit_known(g->scalars.grid[order[last]], 0) == 1)
        g->scalars.block_id[order[last--]] = emit_i64(e, 0);
    for (int i = 0; i < last; i++) {
        g->scalars.block_id[order[i]] =
            LLVMBuildURem(e->builder, number, g->scalars.grid[order[i]], "");
        number = LLVMBuildUDiv(e->builder, number, g->scalars.grid[order[i]], "");
    }
    g->scalars.block_id[order[last]] = number;
    block_emit(g);
}

/* Claims and runs blocks until a thread's run has none left. */
static void drain_run(Gen *g, const Team *team, LLVMValueRef owner, LLVMValueRef batch) {
    Emitter *e = g->e;
    LLVMValueRef next = area_of(e, team, owner);
    LLVMValueRef end = run_start(e, team, emit_add(e, owner, emit_i64(e, 1)));
    LLVMBasicBlockRef again = emit_new_block(e);
    emit_fall_into(e, again);
    /* Looking first leaves the line of a finished run shared. */
    LLVMValueRef seen = LLVMBuildLoad2(e->builder, e->i64, next, "");
    LLVMSetOrdering(seen, LLVMAtomicOrderingMonotonic);
    LLVMBasicBlockRef drained = emit_if(e, emit_compare(e, LLVMIntSLT, seen, end));
    LLVMValueRef first = LLVMBuildAtomicRMW(e->builder, LLVMAtomicRMWBinOpAdd, next, batch,
                                            LLVMAtomicOrderingMonotonic, false);
    Loop blocks = emit_loop(e, first, emit_min(e, emit_add(e, first, batch), end), 1);
    run_block(g, blocks.index);
    emit_loop_end(e, &blocks);
    LLVMBuildBr(e->builder, again);
    LLVMPositionBuilderAtEnd(e->builder, drained);
}

static LLVMValueRef define_thread(Gen *g) {
    Emitter *e = g->e;
    LLVMValueRef function = emit_helper(e, "run_thread", &e->pointer, 1);
    Team team;
    for (int i = 0; i < TEAM_WORDS; i++)
        team.words[i] =
            load_word(e, i <= TEAM_SCRATCH ? e->pointer : e->i64, LLVMGetParam(function, 0), i);
    LLVMValueRef threads = team.words[TEAM_THREADS], one = emit_i64(e, 1);
    /* A lone thread runs outside OpenMP, where the number would be that in the caller's team. */
    LLVMValueRef number = emit_call(e, "omp_get_thread_num", e->i32, NULL, 0);
    LLVMValueRef self =
        emit_min(e, LLVMBuildSExt(e->builder, number, e->i64, ""), emit_sub(e, threads, one));
    LLVMValueRef claims = emit_mul(e, threads, emit_i64(e, CLAIMS_PER_RUN));
    LLVMValueRef batch =
        emit_max(e, LLVMBuildUDiv(e->builder, team.words[TEAM_BLOCKS], claims, ""), one);

    load_arguments(g, &team);
    g->parts = work_most_parts(g) > 1 ? team.words[TEAM_PARTS] : one;
    g->barrier = team.words[TEAM_SCRATCH];
    g->scratch = area_of(e, &team, self);
    g->team_memory = area_of(e, &team, threads);
    g->scratch_bytes = LINE_PAIR;
    g->nowhere = buffer_address(g, buffer_permanent(g, sizeof(int64_t)));
    g->thread_start = LLVMGetInsertBlock(e->builder);
    LLVMBasicBlockRef work = emit_new_block(e);
    LLVMPositionBuilderAtEnd(e->builder, work);

    Loop turns = emit_loop(e, self, emit_add(e, self, threads), 1);
    drain_run(g, &team, LLVMBuildURem(e->builder, turns.index, threads, ""), batch);
    emit_loop_end(e, &turns);
    if (g->has_streamed)
        emit_intrinsic(e, "llvm.x86.sse.sfence", NULL, 0, NULL, 0);
    LLVMBuildRetVoid(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, g->thread_start);
    LLVMBuildBr(e->builder, work);
    return function;
}

static Team form_team(Gen *g, LLVMValueRef entry, int64_t area_bytes) {
    Emitter *e = g->e;
    Team team = {.words = {[TEAM_ARGS] = LLVMGetParam(entry, 0),
                           [TEAM_GRID] = LLVMGetParam(entry, 1),
                           [TEAM_SCRATCH] = LLVMGetParam(entry, 2),
                           [TEAM_AREA_BYTES] = emit_i64(e, area_bytes)}};
    LLVMValueRef blocks = emit_i64(e, 1);
    for (int axis = 0; axis < 3; axis++)
        blocks = emit_mul(e, blocks, load_word(e, e->i64, team.words[TEAM_GRID], axis));
    LLVMValueRef threads = LLVMBuildSExt(e->builder, LLVMGetParam(entry, 3), e->i64, "");
    load_arguments(g, &team);
    threads = work_threads(g, blocks, threads);
    team.words[TEAM_PARTS] = work_parts(g, blocks, threads);
    team.words[TEAM_BLOCKS] = blocks = emit_mul(e, blocks, team.words[TEAM_PARTS]);
    team.words[TEAM_THREADS] = emit_max(e, emit_min(e, threads, blocks), emit_i64(e, 1));
    return team;
}

static void start_team(Gen *g, const Team *team, LLVMValueRef run_thread) {
    Emitter *e = g->e;
    LLVMValueRef threads = team->words[TEAM_THREADS];
    LLVMValueRef shared = emit_variable(e, LLVMArrayType2(e->i64, TEAM_WORDS));
    for (int i = 0; i < TEAM_WORDS; i++)
        LLVMBuildStore(e->builder, team->words[i], word_address(e, shared, i));
    Loop each = emit_loop(e, emit_i64(e, 0), threads, 1);
    LLVMValueRef first = run_start(e, team, each.index);
    LLVMBuildStore(e->builder, first, area_of(e, team, each.index));
    emit_loop_end(e, &each);
    vec_each (zeros, &g->team_cleared)
        LLVMBuildMemSet(e->builder,
                        emit_offset(e, area_of(e, team, threads), emit_i64(e, zeros->offset), 1),
                        LLVMConstNull(e->i8), emit_i64(e, zeros->bytes), 1);
    if (g->kernel->plan.cooperative)
        barrier_init(e, team->words[TEAM_SCRATCH], team->words[TEAM_BLOCKS]);

    LLVMBasicBlockRef several = emit_if(e, emit_compare(e, LLVMIntEQ, threads, emit_i64(e, 1)));
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(run_thread), run_thread, &shared, 1, "");
    LLVMBuildRetVoid(e->builder);
    LLVMPositionBuilderAtEnd(e->builder, several);
    LLVMValueRef args[] = {run_thread, shared, LLVMBuildTrunc(e->builder, threads, e->i32, ""),
                           emit_i32(e, 0)};
    emit_call(e, "GOMP_parallel", e->void_type, args, 4);
    LLVMBuildRetVoid(e->builder);
}

LLVMValueRef grid_emit(Gen *g, const char *symbol, const Formula **ret_scratch_bytes) {
    Emitter *e = g->e;
    LLVMValueRef run_thread = define_thread(g);
    int64_t area_bytes = roundup(g->scratch_bytes, LINE_PAIR);

    LLVMTypeRef types[] = {e->pointer, e->pointer, e->pointer, e->i32};
    LLVMValueRef entry = emit_function(e, symbol, e->void_type, types, 4);
    Team team = form_team(g, entry, area_bytes);
    start_team(g, &team, run_thread);

    Arena *arena = g->kernel->arena;
    const Formula *areas = formula_apply(arena, FORMULA_MUL, formula_name(arena, PLAN_UNITS),
                                         formula_int(arena, area_bytes));
    *ret_scratch_bytes =
        formula_apply(arena, FORMULA_ADD, areas, formula_int(arena, LINE_PAIR + g->team_bytes));
    return entry;
}
