#include "compiler/cpu/microkernel.h"

#include <sys/param.h>

#include "compiler/cpu/outline.h"

/* All but `rows_of_a` are variables. */
typedef struct Registers {
    LLVMValueRef sums[MICRO_MOST_ROWS][MICRO_MOST_VECTORS];
    LLVMValueRef rows_of_a[MICRO_MOST_ROWS];
    LLVMValueRef b, fetched;
} Registers;

int microkernel_rows(const Gen *g, const Multiplier *multiplier, int vectors) {
    int spare =
        g->e->target->vector_registers - vectors - 1 - multiplier_temporaries(g, multiplier);
    return MIN(spare / vectors, MICRO_MOST_ROWS);
}

static LLVMValueRef past(Gen *g, LLVMValueRef address, LLVMValueRef bytes) {
    return emit_offset(g->e, address, bytes, 1);
}

static LLVMValueRef rows_on(Gen *g, LLVMValueRef address, int rows, LLVMValueRef stride) {
    return past(g, address, emit_mul(g->e, emit_i64(g->e, rows), stride));
}

static LLVMValueRef vectors_on(Gen *g, LLVMValueRef address, int vectors) {
    return past(g, address, emit_i64(g->e, vectors * g->e->target->vector_bits / 8));
}

static LLVMValueRef resting_place(Gen *g, const MicroTile *t, int row, int vector) {
    return vectors_on(g, rows_on(g, t->sums, row, t->sums_stride), vector);
}

static void prefetch_bytes(Gen *g, LLVMValueRef address, int bytes, CacheLevel level) {
    for (int at = 0; at < bytes; at += CACHE_LINE)
        memory_prefetch(g, past(g, address, emit_i64(g->e, at)), level);
}

static void take_step(Gen *g, const MicroTile *t, const Registers *r, LLVMValueRef step) {
    Emitter *e = g->e;
    const Multiplier *m = t->multiplier;
    LLVMValueRef b = emit_get(e, r->b), row_of_b[MICRO_MOST_VECTORS];
    for (int v = 0; v < t->vectors; v++)
        row_of_b[v] = memory_load_at(g, vectors_on(g, b, v), m->word, m->lanes);
    if (t->b_ahead)
        prefetch_bytes(g, past(g, b, t->b_ahead), t->vectors * e->target->vector_bits / 8,
                       LLVMIsConstant(t->b_stride) ? CACHE_L1 : CACHE_L2);
    emit_set(e, r->b, past(g, b, t->b_stride));
    for (int row = 0; row < t->rows; row++) {
        LLVMValueRef address = emit_offset(e, r->rows_of_a[row], step, elem_bytes(m->word));
        LLVMValueRef a = emit_splat(e, memory_load_at(g, address, m->word, 1), m->lanes);
        for (int v = 0; v < t->vectors; v++)
            emit_set(e, r->sums[row][v],
                     multiplier_add(g, m, a, row_of_b[v], emit_get(e, r->sums[row][v])));
    }
}

static void take_steps(Gen *g, const MicroTile *t, const Registers *r, LLVMValueRef low,
                       LLVMValueRef high) {
    if (emit_range_is_empty(low, high))
        return;
    Loop loop = emit_loop(g->e, low, high, 1);
    take_step(g, t, r, loop.index);
    emit_loop_end(g->e, &loop);
}

/* Where multiplying and adding are two instructions, LLVM would mix unrolled steps and run out of
 * registers, so a trip is then a loop too. */
static void take_trips(Gen *g, const MicroTile *t, const Registers *r, LLVMValueRef steps) {
    Emitter *e = g->e;
    bool unrolls = multiplier_temporaries(g, t->multiplier) == 0;
    if (LLVMIsNull(steps))
        return;
    Loop trip = emit_loop(e, emit_i64(e, 0), steps, MICRO_STEPS_PER_TRIP);
    for (int i = 0; i < MICRO_STEPS_PER_TRIP; i++) {
        if (t->fetch.address)
            memory_prefetch(g, rows_on(g, emit_get(e, r->fetched), i, t->fetch.stride), CACHE_L2);
        if (unrolls)
            take_step(g, t, r, emit_add(e, trip.index, emit_i64(e, i)));
    }
    if (!unrolls)
        take_steps(g, t, r, trip.index, emit_add(e, trip.index, emit_i64(e, MICRO_STEPS_PER_TRIP)));
    if (t->fetch.address)
        emit_set(e, r->fetched, past(g, emit_get(e, r->fetched), t->fetch.advance));
    emit_loop_end(e, &trip);
}

static void start_sums(Gen *g, const MicroTile *t, Registers *r) {
    Emitter *e = g->e;
    const Multiplier *m = t->multiplier;
    int count = t->rows * t->vectors;
    for (int i = 0; i < count; i++)
        r->sums[i / t->vectors][i % t->vectors] =
            emit_variable_of(e, LLVMConstNull(emit_type(e, m->sums, m->lanes)));
    if (!LLVMIsNull(t->resumes)) {
        LLVMBasicBlockRef started = emit_if(e, t->resumes);
        for (int i = 0; i < count; i++)
            emit_set(e, r->sums[i / t->vectors][i % t->vectors],
                     memory_load_at(g, resting_place(g, t, i / t->vectors, i % t->vectors), m->sums,
                                    m->lanes));
        emit_fall_into(e, started);
    }
    for (int i = 0; m->offsets_b && i < count; i++) {
        LLVMValueRef sum = r->sums[i / t->vectors][i % t->vectors];
        LLVMValueRef address =
            emit_offset(e, t->corrections, emit_i64(e, i / t->vectors), sizeof(int32_t));
        LLVMValueRef correction = emit_splat(e, memory_load_at(g, address, ELEM_I32, 1), m->lanes);
        emit_set(e, sum, emit_add(e, emit_get(e, sum), correction));
    }
}

static void hand_over(Gen *g, const MicroTile *t, const Registers *r, bool finished) {
    for (int row = 0; row < t->rows; row++) {
        for (int v = 0; v < t->vectors; v++) {
            LLVMValueRef sums = emit_get(g->e, r->sums[row][v]);
            if (finished)
                t->finish(g, t, row, v * t->multiplier->lanes, sums);
            else
                memory_store_at(g, resting_place(g, t, row, v), t->multiplier->sums, sums);
        }
    }
}

static void define_body(Gen *g, const MicroTile *t) {
    Emitter *e = g->e;
    Registers r = {.b = emit_variable_of(e, t->b)};
    if (t->fetch.address)
        r.fetched = emit_variable_of(e, t->fetch.address);
    for (int row = 0; row < t->rows; row++) {
        LLVMValueRef read = emit_i64(e, row);
        if (t->a_rows && row > 0)
            read = emit_min(e, read, emit_sub(e, t->a_rows, emit_i64(e, 1)));
        r.rows_of_a[row] = past(g, t->a, emit_mul(e, read, t->a_stride));
        if (t->output)
            prefetch_bytes(g, rows_on(g, t->output, row, t->output_stride), t->output_bytes,
                           CACHE_L2);
    }
    start_sums(g, t, &r);
    LLVMValueRef whole = emit_i64(e, 0);
    if (t->in_trips)
        whole = LLVMBuildAnd(e->builder, t->steps, emit_i64(e, -MICRO_STEPS_PER_TRIP), "");
    take_trips(g, t, &r, whole);
    take_steps(g, t, &r, whole, t->steps);

    if (!LLVMIsConstant(t->finishes)) {
        LLVMBasicBlockRef otherwise = emit_if(e, t->finishes);
        hand_over(g, t, &r, true);
        LLVMBuildRetVoid(e->builder);
        LLVMPositionBuilderAtEnd(e->builder, otherwise);
    }
    hand_over(g, t, &r, emit_known(t->finishes, 0) != 0);
}

void microkernel_call(Gen *g, const MicroTile *tile) {
    int columns = tile->vectors * tile->multiplier->lanes;
    Outline outline = outline_begin(g, arena_format(g->arena, "dot_%dx%d", tile->rows, columns));
    define_body(g, tile);
    outline_end(g, &outline);
}
