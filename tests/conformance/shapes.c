/* Ops that move elements within a tile or combine them: broadcasts, permutations, reductions and
 * scans, and the built-ins that are made of them. */
#include <math.h>

#include "tests/conformance/suite.h"

enum { A = 3, B = 5, C = 19, TABLE = A * B * C };

static const int64_t extents[] = {A, B, C};

/* One op for each plane of the result. */
typedef struct Fold {
    Opcode op, combine; /* OP_SELECT stands for a region of several ops */
    int axis;
    bool reverse;
} Fold;

enum { FOLDS = 6 };

/* The axes rotate with the type, and every kind and size of type meets each of them. */
static Fold fold_at(ElemType elem, int64_t plane) {
    /* A sum of 8-bit floats rounds at once, and so depends on its order. */
    Opcode sum = elem == ELEM_BOOL                              ? OP_XOR
                 : elem_is_float(elem) && elem_bytes(elem) == 1 ? OP_MAX
                                                                : OP_ADD;
    Fold folds[FOLDS] = {
        {OP_REDUCE, sum, 2},
        {OP_REDUCE, OP_MAX, elem % 3},
        {OP_REDUCE, OP_MIN, (elem + 1) % 3},
        {OP_REDUCE, OP_SELECT, (elem + 2) % 3},
        {OP_SCAN, sum, elem % 3, elem % 2},
        {OP_SCAN, OP_SELECT, (elem + 1) % 3, elem % 2 == 0},
    };
    return folds[plane];
}

static Scalar identity_of(Fold fold, ElemType elem) {
    if (fold.combine == OP_MAX)
        return elem_is_float(elem)
                   ? (Scalar){.f = elem == ELEM_F8E4M3 ? -elem_greatest(elem) : -INFINITY}
                   : scalar_lowest(elem);
    if (fold.combine == OP_MIN)
        return elem_is_float(elem)
                   ? (Scalar){.f = elem == ELEM_F8E4M3 ? elem_greatest(elem) : INFINITY}
                   : scalar_highest(elem);
    return (Scalar){0};
}

/* The longer regions give the last element that is not 0 in a scan, where order matters, and
 * whether there is one in a reduction. */
static IrBlock *build_combiner(IrBuilder *b, Fold fold, ElemType elem) {
    if (fold.combine != OP_SELECT)
        return ir_combiner(b, fold.combine, elem);
    IrValue *zero = ir_zero(b, ir_scalar_type(elem));
    IrBlock *region = ir_block_new(b), *outer = ir_enter(b, region);
    IrValue *x = ir_block_arg(b, region, zero->type), *y = ir_block_arg(b, region, zero->type);
    IrValue *value = ir_select(b, ir_binary(b, OP_NE, y, zero), y, x);
    if (fold.op == OP_REDUCE)
        value = ir_convert(b, ir_binary(b, OP_NE, value, zero), elem);
    ir_terminate(b, OP_YIELD, &value, 1);
    ir_enter(b, outer);
    return region;
}

static Real combined(Fold fold, Real x, Real y) {
    switch (fold.combine) {
    case OP_ADD:
        return x + y;
    case OP_XOR:
        return x != y;
    case OP_MAX:
        return fmaxl(x, y);
    case OP_MIN:
        return fminl(x, y);
    default:
        return fold.op == OP_REDUCE ? x != 0 || y != 0 : y != 0 ? y : x;
    }
}

/* What a fold gives at an element; a reduction gives the same all along its axis. */
static Real folded(Fold fold, const Data *x, int64_t i, int64_t j, int64_t k) {
    int64_t at[MAX_RANK] = {i, j, k}, length = extents[fold.axis];
    int64_t terms = fold.op == OP_REDUCE ? length
                    : fold.reverse       ? length - at[fold.axis]
                                         : at[fold.axis] + 1;
    Real value = 0;
    each_index (n, terms) {
        at[fold.axis] = fold.reverse ? length - 1 - n : n;
        value = n == 0 ? data_get(x, at) : combined(fold, value, data_get(x, at));
    }
    return value;
}

static void build(Workload *w, ElemType elem) {
    const char *t = elem_name(elem);
    IrBuilder builder =
        workload_build(w,
                       "@grid(1) kernel k(X: tensor<%s>[3, 5, 19], F: tensor<%s>[18, 5, 19],\n"
                       "  P: tensor<%s>[19, 3, 5], I: tensor<i64>[2, 11], T: tensor<%s>[2, 11]) {}",
                       t, t, t, t);
    IrBuilder *b = &builder;
    IrValue *zero = ir_index(b, 0);
    IrValue *x = ir_load(b, 0, WINDOW(zero, zero, zero), TILE(elem, A, B, C));
    each_index (plane, FOLDS) {
        Fold fold = fold_at(elem, plane);
        IrValue *identity = ir_const(b, elem, identity_of(fold, elem));
        IrBlock *combiner = build_combiner(b, fold, elem);
        IrValue *value = fold.op == OP_REDUCE
                             ? ir_reduce(b, x, fold.axis, identity, combiner)
                             : ir_scan(b, x, fold.axis, fold.reverse, identity, combiner);
        ir_store(b, 1, WINDOW(ir_index(b, plane * A), zero, zero), ir_broadcast(b, value, x->type));
    }
    ir_store(b, 2, WINDOW(zero, zero, zero), ir_permute(b, x, (int[]){2, 0, 1}));
    IrValue *indices = ir_load(b, 3, WINDOW(zero, zero), TILE(ELEM_I64, 2, 11));
    ir_store(b, 4, WINDOW(zero, zero), ir_take(b, ir_reshape(b, x, TILE(elem, TABLE)), indices));
    workload_finish(w);
}

static void check_type(Workload *w, ElemType elem) {
    build(w, elem);
    workload_scenario(w, " ");
    Data *x = named(w, "X"), *f = named(w, "F"), *p = named(w, "P");
    /* A line of zeros on each axis, and extremes that only the right signedness orders. */
    each_index (n, C) {
        give(x, 0, n, 1, 1);
        give(x, 0, 1, n, 2);
        give(x, 0, 2, 3, n);
    }
    give(x, -9, 0, 4, 18);
    each_index (n, TABLE) {
        int64_t i = n / (B * C), j = n / C % B, k = n % C;
        put(p, get(x, i, j, k), k, i, j);
        each_index (plane, FOLDS) {
            /* A Real cannot add to the greatest u64, so sums take its signed twin. */
            Fold fold = fold_at(elem, plane);
            Param twin = *x->param;
            Data terms = *x;
            twin.type = elem == ELEM_U64 && fold.combine == OP_ADD ? ELEM_I64 : elem;
            terms.param = &twin;
            put(f, folded(fold, &terms, i, j, k), plane * A + i, j, k);
        }
    }
    static const int64_t edges[] = {-1, 0, TABLE - 1, TABLE, 1LL << 32, INT64_MIN, INT64_MAX};
    each_index (n, 22) {
        int64_t index = n < (int64_t)COUNT_OF(edges) ? edges[n] : n * 13;
        give(named(w, "I"), index, n / 11, n % 11);
        put(named(w, "T"), get(x, index / (B * C), index / C % B, index % C), n / 11, n % 11);
    }
    conform_on_type(w, elem);
}

#define AS_CASE(id, ...)          \
    CASE(shapes, on_##id) {       \
        check_type(w, ELEM_##id); \
    }
ELEM_TYPES(AS_CASE)

CASE(shapes, matrix_built_ins) {
    workload_parse(
        w, "@grid(1) kernel k(R: tensor<f32>[2, 3], L: tensor<f32>[2, 3], T: tensor<f32>[3, 2],\n"
           "    F: tensor<f32>[1, 6], S: tensor<f32>[2, 3], G: tensor<f32>[2, 3]) {\n"
           "  var x: tile<f32>[2, 3] = iota(0) * 10 + iota(1) %% 2 * 5 + 1\n"
           "  R[:, 0] = rowsum(x); R[:, 1] = rowmax(-x); R[:, 2] = rowargmax(-x) + rowargmax(x)\n"
           "  L[:, :] = tril(x); T[:, :] = transpose(x); F[:, :] = flat(x)\n"
           "  S[:, :] = cumsum(x)\n"
           "  G[:, :] = gather(flat(x), argsel(x, 11.0, i32(x) - 12, i32(x) - 2))\n"
           "}");
    workload_scenario(w, " ");
    put_all(named(w, "R"), 8, -1, 1, 38, -11, 1);
    put_all(named(w, "L"), 1, 0, 0, 11, 16, 0);
    put_all(named(w, "T"), 1, 11, 6, 16, 1, 11);
    put_all(named(w, "F"), 1, 6, 1, 11, 16, 11);
    put_all(named(w, "S"), 1, 6, 1, 12, 22, 12);
    put_all(named(w, "G"), 0, 16, 0, 0, 16, 0);
    conform(w);
}

/* Every element is negative, so a lane of padding that leaks in as 0 wins the maximum. */
static void model_rows(Workload *w, int64_t rows, int64_t columns) {
    Data *x = named(w, "X"), *r = named(w, "R"), *t = named(w, "T");
    each_index (i, rows) {
        Real sum = 0, most = -INFINITY, first = 0;
        each_index (j, columns) {
            give(x, i == 1 && j == columns / 2 && columns > 1 ? NAN : get(x, i, j) - 5, i, j);
            Real value = get(x, i, j);
            sum += value;
            first = value > most ? j : first;
            most = fmaxl(most, value);
            put(t, value + get(t, j, i - 1), j, i);
        }
        put(r, sum, i, 0);
        put(r, most, i, 1);
        put(r, first, i, 2);
    }
}

CASE(shapes, rows_of_any_length) {
    static const int sizes[][2] = {{1, 1}, {37, 2}, {3, 7}, {16, 16}, {9, 65}, {2, 4099}};
    each_index (n, (int64_t)COUNT_OF(sizes)) {
        int rows = sizes[n][0], columns = sizes[n][1];
        workload_parse(w,
                       "@grid(1) kernel k(X: tensor<f32>[%d, %d], R: tensor<f32>[%d, 3], T: "
                       "tensor<f32>[%d, %d]) {\n"
                       "  let x = X[:, :]\n"
                       "  R[:, 0] = rowsum(x); R[:, 1] = rowmax(x); R[:, 2] = rowargmax(x)\n"
                       "  T[:, :] = transpose(cumsum(x))\n"
                       "}",
                       rows, columns, rows, columns, rows);
        workload_scenario(w, " ");
        model_rows(w, rows, columns);
        conform(w);
    }
}

CASE(shapes, narrow_floats_sum_in_f32) {
    workload_parse(w, "@grid(1) kernel k(H: tensor<f16>[1, 600], B: tensor<bf16>[1, 600], R: "
                      "tensor<f32>[2, 1]) {\n"
                      "  R[0, :] = rowsum(H[:, :]); R[1, :] = rowsum(B[:, :])\n"
                      "}");
    workload_scenario(w, " ");
    each_index (j, 600) {
        Real value = j < 64 ? 512 : j < 536 ? 0.125 : -512;
        give(named(w, "H"), value, 0, j);
        give(named(w, "B"), value, 0, j);
    }
    put_all(named(w, "R"), 59, 59);
    conform(w);
}

CASE(shapes, zero_times_anything_is_computed) {
    workload_parse(w,
                   "@grid(1) kernel k(X: tensor<f32>[3], Y: tensor<f32>[3]) { Y[:] = 0 * X[:] }");
    workload_scenario(w, " ");
    give(named(w, "X"), INFINITY, 0);
    give(named(w, "X"), NAN, 1);
    put_all(named(w, "Y"), NAN, NAN, 0);
    conform(w);
}
