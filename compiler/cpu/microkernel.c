#include "compiler/cpu/microkernel.h"

#include <sys/param.h>

#include "compiler/llvm/elementwise.h"

enum { MOST_ROWS = 14, MOST_VECTORS = 4, STEPS_PER_TRIP = 4 };

typedef struct Registers {
    int vectors, lanes;
    LLVMValueRef sums[MOST_ROWS][MOST_VECTORS]; /* variables */
} Registers;

static bool has_fma(const Gen *g, ElemType elem) {
    return elem_is_float(elem) && g->e->target->features & FEATURE_FMA;
}

int microkernel_rows(const Gen *g, ElemType elem, int vectors) {
    int spare = g->e->target->vector_registers - vectors - (has_fma(g, elem) ? 1 : 3);
    return MIN(spare / vectors, MOST_ROWS);
}

static LLVMValueRef address_in(Gen *g, const MicroTile *t, LLVMValueRef base, LLVMValueRef row,
                               LLVMValueRef stride, LLVMValueRef column) {
    int size = elem_bytes(t->elem);
    return emit_offset(g->e, emit_offset(g->e, base, emit_mul(g->e, row, stride), size), column,
                       size);
}

static LLVMValueRef c_address(Gen *g, const MicroTile *t, int row, int column) {
    return address_in(g, t, t->c, emit_i64(g->e, row), t->c_stride, emit_i64(g->e, column));
}

/* `steps` steps from depth k on. */
static void multiply(Gen *g, const MicroTile *t, const Registers *r, LLVMValueRef k, int steps) {
    Emitter *e = g->e;
    LLVMValueRef zero = emit_i64(e, 0);
    LLVMValueRef a = address_in(g, t, t->a, zero, zero, k);
    LLVMValueRef b = address_in(g, t, t->b, k, t->b_stride, zero);
    for (int step = 0; step < steps; step++) {
        LLVMValueRef at = emit_i64(e, step), row_of_b[MOST_VECTORS];
        for (int v = 0; v < r->vectors; v++)
            row_of_b[v] =
                memory_load_at(g, address_in(g, t, b, at, t->b_stride, emit_i64(e, v * r->lanes)),
                               t->elem, r->lanes);
        for (int row = 0; row < t->rows; row++) {
            LLVMValueRef address = address_in(g, t, a, emit_i64(e, row), t->a_stride, at);
            LLVMValueRef x = emit_splat(e, memory_load_at(g, address, t->elem, 1), r->lanes);
            for (int v = 0; v < r->vectors; v++)
                emit_set(
                    e, r->sums[row][v],
                    emit_multiply_add(e, t->elem, x, row_of_b[v], emit_get(e, r->sums[row][v])));
        }
    }
}

static void multiply_range(Gen *g, const MicroTile *t, const Registers *r, LLVMValueRef low,
                           LLVMValueRef high, int steps) {
    if (emit_range_is_empty(low, high))
        return;
    Loop loop = emit_loop(g->e, low, high, steps);
    if (t->upcoming && LLVMIsNull(low))
        memory_prefetch(g, emit_offset(g->e, t->upcoming, loop.index, elem_bytes(t->elem)),
                        CACHE_L2);
    multiply(g, t, r, loop.index, steps);
    emit_loop_end(g->e, &loop);
}

static void write_sums(Gen *g, const MicroTile *t, const Registers *r, bool add) {
    Emitter *e = g->e;
    for (int row = 0; row < t->rows; row++) {
        for (int v = 0; v < r->vectors; v++) {
            int lanes = MIN(r->lanes, t->columns - v * r->lanes);
            LLVMValueRef address = c_address(g, t, row, v * r->lanes);
            LLVMValueRef sum = emit_slice(e, emit_get(e, r->sums[row][v]), 0, lanes, NULL);
            if (add) {
                LLVMValueRef terms[] = {memory_load_at(g, address, t->elem, lanes), sum};
                sum = emit_elementwise(e, OP_ADD, t->elem, t->elem, terms);
            }
            memory_store_at(g, address, t->elem, sum);
        }
    }
    LLVMBuildRetVoid(e->builder);
}

/* The sums start at zero and C is added last, which gives it the whole depth to arrive. */
static void define_body(Gen *g, const MicroTile *t) {
    Emitter *e = g->e;
    Registers r = {.lanes = gen_register_lanes(g, t->elem)};
    r.vectors = howmany(t->columns, r.lanes);
    for (int row = 0; row < t->rows; row++) {
        for (int v = 0; v < r.vectors; v++)
            r.sums[row][v] = emit_variable_of(e, LLVMConstNull(emit_type(e, t->elem, r.lanes)));
        for (int column = 0; column < t->columns; column += CACHE_LINE / elem_bytes(t->elem))
            memory_prefetch(g, c_address(g, t, row, column), CACHE_L1);
    }
    /* With separate multiplies LLVM mixes the steps of a trip, and runs out of registers. */
    int steps = has_fma(g, t->elem) ? STEPS_PER_TRIP : 1;
    LLVMValueRef whole =
        steps > 1 ? LLVMBuildAnd(e->builder, t->depth, emit_i64(e, -steps), "") : t->depth;
    multiply_range(g, t, &r, emit_i64(e, 0), whole, steps);
    multiply_range(g, t, &r, whole, t->depth, 1);

    if (!LLVMIsConstant(t->overwrite)) {
        LLVMBasicBlockRef otherwise = emit_if(e, t->overwrite);
        write_sums(g, t, &r, false);
        LLVMPositionBuilderAtEnd(e->builder, otherwise);
    }
    write_sums(g, t, &r, emit_known(t->overwrite, 0) == 0);
}

/* As a function of its own it has all the registers, whatever surrounds the dot. */
void microkernel_call(Gen *g, const MicroTile *tile) {
    Emitter *e = g->e;
    MicroTile inside = *tile;
    LLVMValueRef *inputs[] = {&inside.a,        &inside.b,         &inside.c,
                              &inside.depth,    &inside.overwrite, &inside.upcoming,
                              &inside.a_stride, &inside.b_stride,  &inside.c_stride};
    LLVMValueRef *passed[COUNT_OF(inputs)], args[COUNT_OF(inputs)];
    LLVMTypeRef types[COUNT_OF(inputs)];
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        if (!*inputs[i] || LLVMIsConstant(*inputs[i]))
            continue;
        passed[count] = inputs[i];
        args[count] = *inputs[i];
        types[count++] = LLVMTypeOf(*inputs[i]);
    }

    LLVMBasicBlockRef caller = LLVMGetInsertBlock(e->builder);
    const char *name = arena_format(g->arena, "dot_%dx%d", tile->rows, tile->columns);
    LLVMValueRef function = emit_helper(e, name, types, count);
    for (int i = 0; i < count; i++)
        *passed[i] = LLVMGetParam(function, i);
    define_body(g, &inside);
    LLVMPositionBuilderAtEnd(e->builder, caller);
    LLVMBuildCall2(e->builder, LLVMGlobalGetValueType(function), function, args, count, "");
}
