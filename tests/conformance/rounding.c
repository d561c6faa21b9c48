/* Conversions, fma and sqrt in every direction of rounding. A plain run gives each pair of types
 * one direction, and a thorough one gives it all. */
#include <math.h>

#include "compiler/ir/compose.h"
#include "compiler/ir/evaluate.h"
#include "tests/conformance/executor.h"
#include "tests/conformance/suite.h"
#include "tests/unit/llvm/samples.h"

enum { WIDTH = 32, COUNT = 16 * WIDTH, MODES = 2 * ROUNDING_COUNT };

static Real as_real(Scalar value, ElemType elem) {
    return elem_is_float(elem) ? value.f : elem_is_signed(elem) ? (Real)value.i : (Real)value.u;
}

/* The edges of the type, and then random values. */
static void give_samples(Data *data, int64_t row, Rng *rng) {
    ElemType elem = data->param->type;
    Scalar edges[MAX_EDGES];
    int n_edges = sample_edges(elem, edges);
    each_index (i, data->extents[1]) {
        bool is_edge = row == 0 ? i < n_edges : rng_below(rng, 4) == 0;
        Scalar value = is_edge ? edges[row == 0 ? i : (int64_t)rng_below(rng, n_edges)]
                               : sample_random(rng, elem);
        give(data, as_real(value, elem), row, i);
    }
}

static Real whole_number(Real x, Rounding rounding) {
    static Real (*const functions[])(Real) = {[ROUNDING_RINT] = rintl,  [ROUNDING_FLOOR] = floorl,
                                              [ROUNDING_CEIL] = ceill,  [ROUNDING_TRUNC] = truncl,
                                              [ROUNDING_AWAY] = roundl, [ROUNDING_ODD] = truncl};
    Real whole = functions[rounding](x);
    return rounding == ROUNDING_ODD && whole != x && fmodl(whole, 2) == 0 ? whole + copysignl(1, x)
                                                                          : whole;
}

static Real converted(Scalar value, ElemType from, ElemType to, Rounding rounding, bool saturate) {
    Real x = as_real(value, from);
    if (elem_is_float(to))
        return scalar_round(value, from, to, rounding, saturate).f;
    if (to == ELEM_BOOL || (!elem_is_float(from) && !saturate))
        return x;
    x = isnan(x) ? 0 : whole_number(x, rounding);
    return fminl(fmaxl(x, as_real(scalar_lowest(to), to)), as_real(scalar_highest(to), to));
}

static void check_conversions(Workload *w, ElemType from, int turn) {
    CLEANUP(text_done) Text results = {0};
    IrBuilder builder =
        workload_build(w, "@grid(%d) kernel k(X: tensor<%s>[1, %d]%s) {}", COUNT / WIDTH,
                       elem_name(from), COUNT, for_each_type(&results, ", R_$: tensor<$>[1, N]"));
    IrBuilder *b = &builder;
    IrWindow part =
        WINDOW(ir_index(b, 0), ir_binary(b, OP_MUL, ir_block_id(b, 0), ir_index(b, WIDTH)));
    IrValue *x = ir_load(b, 0, part, TILE(from, 1, WIDTH));
    int modes[ELEM_COUNT];
    each_index (to, ELEM_COUNT) {
        modes[to] = (int)(turn + from + 5 * to) % MODES;
        ir_store(b, 1 + (int)to, part, ir_convert_rounded(b, x, to, modes[to] / 2, modes[to] % 2));
    }
    workload_finish(w);

    workload_scenario(w, "N=%d", COUNT);
    Data *xs = named(w, "X");
    give_samples(xs, 0, &(Rng){turn});
    each_index (to, ELEM_COUNT) {
        Data *row = named(w, "R_%s", elem_name(to));
        row->signed_zeros = true;
        each_index (i, COUNT)
            put(row,
                converted(scalar_load(xs->initial, i, from), from, to, modes[to] / 2,
                          modes[to] % 2),
                0, i);
    }
    conform_in_turns(w);
}

CASE(rounding, conversions_between_all_types) {
    each_index (turn, suite_is_thorough() ? MODES : 1)
        each_index (from, ELEM_COUNT)
            check_conversions(w, from, (int)turn);
}

static void check_arithmetic(Workload *w, ElemType elem) {
    enum { DIRECTIONS = ROUNDING_TRUNC + 1 };
    const char *t = elem_name(elem);
    int64_t count = COUNT * (suite_is_thorough() ? 32 : 2);
    IrBuilder builder =
        workload_build(w, "@grid(N / %d) kernel k(X: tensor<%s>[3, N], R: tensor<%s>[%d, N]) {}",
                       WIDTH, t, t, 2 * DIRECTIONS);
    IrBuilder *b = &builder;
    IrValue *start = ir_binary(b, OP_MUL, ir_block_id(b, 0), ir_index(b, WIDTH)), *x[3];
    each_index (i, 3)
        x[i] = ir_load(b, 0, WINDOW(ir_index(b, i), start), TILE(elem, 1, WIDTH));
    each_index (rounding, DIRECTIONS) {
        ir_store(b, 1, WINDOW(ir_index(b, rounding), start), ir_fma(b, x[0], x[1], x[2], rounding));
        ir_store(b, 1, WINDOW(ir_index(b, DIRECTIONS + rounding), start),
                 ir_sqrt(b, x[0], rounding));
    }
    workload_finish(w);

    workload_scenario(w, "N=%d", (int)count);
    Data *xs = named(w, "X"), *results = named(w, "R");
    results->signed_zeros = true;
    Rng rng = {elem};
    each_index (row, 3)
        give_samples(xs, row, &rng);
    each_index (i, count) {
        /* What is left of a product is all in its low half. */
        if (i % 3 == 2)
            give(xs, -get(xs, 0, i) * get(xs, 1, i), 2, i);
        Scalar operands[] = {{.f = get(xs, 0, i)}, {.f = get(xs, 1, i)}, {.f = get(xs, 2, i)}};
        each_index (row, 2 * DIRECTIONS) {
            IrAttributes attr = {.rounding = row % DIRECTIONS};
            put(results,
                ir_evaluate_with(NULL, row < DIRECTIONS ? OP_FMA : OP_SQRT, &attr, elem, elem,
                                 operands)
                    .f,
                row, i);
        }
    }
    (elem_is_narrow_float(elem) ? conform_in_turns : conform)(w);
}

CASE(rounding, fma_and_sqrt) {
    for (ElemType elem = ELEM_F16; elem < ELEM_COUNT; elem++)
        check_arithmetic(w, elem);
}

/* The answers above come from the interpreter's own arithmetic, so here are some by hand. */
CASE(rounding, known_answers) {
    workload_parse(w,
                   "@grid(1) kernel k(X: tensor<f64>[3], Y: tensor<f64>[8]) {\n"
                   "  let one = X[0]; let tiny = X[1]; let two = X[2]\n"
                   "  Y[0] = fma(one, one, tiny, round = ceil)\n"
                   "  Y[1] = fma(one, -one, tiny, round = trunc)\n"
                   "  Y[2] = fma(one, one, -one, round = floor)\n"
                   "  Y[3] = fma(tiny, tiny, 0.0, round = ceil)\n"
                   "  Y[4] = sqrt(two, round = floor); Y[5] = sqrt(two, round = ceil)\n"
                   "  Y[6] = sqrt(f32(two), round = trunc); Y[7] = sqrt(f32(two), round = ceil)\n"
                   "}");
    workload_scenario(w, " ");
    each_index (i, 3)
        give(named(w, "X"), i == 1 ? 0x1p-1000 : (Real)(i == 0 ? 1 : 2), i);
    named(w, "Y")->signed_zeros = true;
    put_all(named(w, "Y"), 1 + 0x1p-52, -1 + 0x1p-53, -0.0, 0x1p-1074, 0x1.6a09e667f3bccp0,
            0x1.6a09e667f3bcdp0, 0x1.6a09e6p0, 0x1.6a09e8p0);
    conform_in_turns(w);
}
