/* Every element-wise op on every type that it takes, on tiles and on scalars. The operands are all
 * pairs of some awkward values, and then random ones. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/rng.h"
#include "tests/conformance/suite.h"

enum { AWKWARD = 21, WIDTH = 35, BLOCKS = 20, COUNT = WIDTH * BLOCKS };

static Real lowest(ElemType elem) {
    return elem_is_signed(elem) ? -ldexpl(1, 8 * elem_bytes(elem) - 1) : 0;
}

static Real highest(ElemType elem) {
    return ldexpl(1, 8 * elem_bytes(elem) - elem_is_signed(elem)) - 1;
}

static Real awkward(ElemType elem, int64_t i) {
    const Real floats[AWKWARD] = {
        0,        -0.0,      1,      -1,   0.5,   -0.5,   1.5,     2.5,   -3,
        2,        127.5,     255.75, -129, 65504, 0x1p31, -0x1p63, -1e30, real_ulp(0, ELEM_F32) * 3,
        INFINITY, -INFINITY, NAN};
    const Real integers[AWKWARD] = {0,
                                    1,
                                    -1,
                                    2,
                                    -2,
                                    3,
                                    7,
                                    -7,
                                    8,
                                    15,
                                    16,
                                    31,
                                    32,
                                    63,
                                    64,
                                    257,
                                    65520,
                                    0x1p62L + 0x1p38L + 1,
                                    lowest(elem),
                                    lowest(elem) + 1,
                                    highest(elem)};
    return elem_is_float(elem) ? floats[i] : integers[i];
}

static Real random_value(ElemType elem, Rng *rng) {
    if (elem_is_float(elem))
        return ldexpl(rng_unit(rng) - 0.5, (int)rng_below(rng, 16) - 7);
    return rng_next(rng) >> rng_below(rng, 64);
}

static Real integer_result(Opcode code, ElemType elem, __int128 x, __int128 y) {
    int shift = (int)(y & (8 * elem_bytes(elem) - 1));
    switch (code) {
    case OP_ADD:
        return (uint64_t)(x + y);
    case OP_SUB:
        return (uint64_t)(x - y);
    case OP_MUL:
        return (uint64_t)x * (uint64_t)y;
    case OP_DIV:
        return y ? (uint64_t)(x / y) : 0;
    case OP_REM:
        return y ? (uint64_t)(x % y) : 0;
    case OP_AND:
        return x & y;
    case OP_OR:
        return x | y;
    case OP_XOR:
        return x ^ y;
    case OP_NOT:
        return elem == ELEM_BOOL ? !x : (uint64_t)~x;
    case OP_SHL:
        return (uint64_t)x << shift;
    default:
        return x >> shift;
    }
}

/* Arithmetic is done in double: a long double would round an f64's result twice. */
static Real float_result(Opcode code, double x, double y) {
    static Real (*const functions[OP_COUNT])(Real) = {
        [OP_FLOOR] = floorl, [OP_CEIL] = ceill, [OP_ROUND] = rintl, [OP_EXP] = expl,
        [OP_LOG] = logl,     [OP_TANH] = tanhl, [OP_SIN] = sinl,    [OP_COS] = cosl,
        [OP_EXP2] = exp2l,   [OP_LOG2] = log2l, [OP_TAN] = tanl,    [OP_SINH] = sinhl,
        [OP_COSH] = coshl,
    };
    if (functions[code])
        return functions[code](x);
    const Real results[OP_POW + 1] = {
        [OP_ADD] = x + y,      [OP_SUB] = x - y,    [OP_MUL] = x * y,          [OP_DIV] = x / y,
        [OP_REM] = fmod(x, y), [OP_SQRT] = sqrt(x), [OP_RSQRT] = 1 / sqrtl(x), [OP_POW] = pow(x, y),
    };
    return results[code];
}

static Real result(Opcode code, ElemType elem, Real x, Real y, bool condition) {
    switch (code) {
    case OP_MIN:
        return fminl(x, y);
    case OP_MAX:
        return fmaxl(x, y);
    case OP_NEG:
        return -x;
    case OP_ABS:
        return fabsl(x);
    case OP_EQ:
        return x == y;
    case OP_NE:
        return x != y;
    case OP_LT:
        return x < y;
    case OP_LE:
        return x <= y;
    case OP_SELECT:
        return condition ? x : y;
    default:
        return elem_is_float(elem) ? float_result(code, x, y)
                                   : integer_result(code, elem, (__int128)x, (__int128)y);
    }
}

static double slack(Opcode code, ElemType elem, Real exact) {
    if (!elem_is_float(elem) || !isfinite(exact))
        return 0;
    if (code == OP_MIN || code == OP_MAX)
        return exact == 0 ? DBL_TRUE_MIN : 0;
    bool approximate = code >= OP_RSQRT && code <= OP_POW;
    return approximate ? real_ulp(exact, elem) * (elem_is_narrow_float(elem) ? 1 : 4) : 0;
}

static Real converted(Real x, ElemType from, ElemType to) {
    if (!elem_is_float(from) || !elem_is_integer(to))
        return x;
    return isnan(x) ? 0 : fminl(fmaxl(truncl(x), lowest(to)), highest(to));
}

static bool is_plain(Opcode code, ElemType elem) {
    return op_takes(code, elem) && code != OP_CONVERT && code < OP_BITCAST && code != OP_FMA;
}

static bool can_bitcast(ElemType from, ElemType to) {
    return from != ELEM_BOOL && to != ELEM_BOOL && elem_bytes(from) == elem_bytes(to);
}

static ElemType result_type(Opcode code, ElemType elem) {
    return op_info[code].traits & TRAIT_COMPARES ? ELEM_BOOL : elem;
}

/* A result goes to the tensor of its type, in the plane for scalars or tiles and the op's row. */
static void build_ops(Workload *w, IrBuilder *b, IrType type, IrValue *at) {
    IrWindow column = WINDOW(at);
    IrValue *x = ir_load(b, workload_param(w, "X"), column, type);
    IrValue *y = ir_load(b, workload_param(w, "Y"), column, type);
    IrValue *c = ir_load(b, workload_param(w, "C"), column, ir_with_elem(type, ELEM_BOOL));
    each_index (code, OP_COUNT) {
        each_index (to, ELEM_COUNT) {
            IrValue *value;
            if (code == OP_CONVERT)
                value = ir_convert(b, x, to);
            else if (code == OP_BITCAST && can_bitcast(type.elem, to))
                value = ir_bitcast(b, x, to);
            else if (!is_plain(code, type.elem) || to != result_type(code, type.elem))
                continue;
            else if (code == OP_SELECT)
                value = ir_select(b, c, x, y);
            else
                value =
                    op_info[code].n_leading == 1 ? ir_unary(b, code, x) : ir_binary(b, code, x, y);
            int tensor = workload_param(w, arena_format(&w->arena, "R_%s", elem_name(to)));
            ir_store(b, tensor, WINDOW(ir_index(b, type.rank), ir_index(b, code), at),
                     type.rank ? ir_reshape(b, value, TILE(to, 1, 1, WIDTH)) : value);
        }
    }
}

static void build(Workload *w, ElemType elem) {
    CLEANUP(text_done) Text results = {0};
    IrBuilder builder = workload_build(
        w, "@grid(%d) kernel k(X: tensor<%s>[%d], Y: tensor<%s>[%d], C: tensor<bool>[%d]%s) {}",
        BLOCKS, elem_name(elem), COUNT, elem_name(elem), COUNT, COUNT,
        for_each_type(&results, ", R_$: tensor<$>[2, OPS, N]"));
    IrBuilder *b = &builder;
    IrValue *start = ir_binary(b, OP_MUL, ir_block_id(b, 0), ir_index(b, WIDTH));
    build_ops(w, b, TILE(elem, WIDTH), start);

    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    build_ops(w, b, ir_scalar_type(elem), ir_block_arg(b, body, ir_scalar_type(ELEM_I64)));
    ir_terminate(b, OP_CONTINUE, NULL, 0);
    ir_enter(b, outer);
    ir_for(b, start, ir_binary(b, OP_ADD, start, ir_index(b, WIDTH)), ir_index(b, 1), NULL, 0,
           body);
    workload_finish(w);
}

static void check_type(Workload *w, ElemType elem) {
    build(w, elem);
    workload_scenario(w, "OPS=%d N=%d", OP_BITCAST + 1, COUNT);
    Data *xs = named(w, "X"), *ys = named(w, "Y"), *cs = named(w, "C"), *results[ELEM_COUNT];
    each_index (to, ELEM_COUNT) {
        results[to] = named(w, "R_%s", elem_name(to));
        results[to]->signed_zeros = true;
    }
    Rng rng = {elem};
    each_index (i, COUNT) {
        bool paired = i < AWKWARD * AWKWARD;
        give(xs, paired ? awkward(elem, i / AWKWARD) : random_value(elem, &rng), i);
        give(ys, paired ? awkward(elem, i % AWKWARD) : random_value(elem, &rng), i);
        /* Any byte but 0 is true. */
        cs->initial[i] = cs->expected[i] = (char)(cs->initial[i] << i % 8);
        Real x = get(xs, i), y = get(ys, i);
        each_index (rank, 2) {
            each_index (code, OP_COUNT) {
                if (!is_plain(code, elem))
                    continue;
                Real exact = result(code, elem, x, y, get(cs, i) != 0);
                put_near(results[result_type(code, elem)], exact, slack(code, elem, exact), rank,
                         code, i);
            }
            each_index (to, ELEM_COUNT) {
                put(results[to], converted(x, elem, to), rank, OP_CONVERT, i);
                if (can_bitcast(elem, to))
                    put(results[to], real_load(xs->initial, i, to), rank, OP_BITCAST, i);
            }
        }
    }
    conform_on_type(w, elem);
}

#define AS_CASE(id, ...)          \
    CASE(elementwise, on_##id) {  \
        check_type(w, ELEM_##id); \
    }
ELEM_TYPES(AS_CASE)

CASE(elementwise, scalar_parameters_and_constants) {
    CLEANUP(text_done) Text params = {0}, body = {0};
    workload_parse(w, "@grid(1) kernel k(%s) {\n%s}",
                   for_each_type(&params, "s_$: $, R_$: tensor<$>[21], "),
                   for_each_type(&body, "R_$[0 :+ 19] = s_$; R_$[19] = $(1); R_$[20] = s_$\n"));
    workload_scenario(w, " ");
    each_index (elem, ELEM_COUNT) {
        Data *scalar = named(w, "s_%s", elem_name(elem)), *row = named(w, "R_%s", elem_name(elem));
        give(scalar, -2.75, 0);
        each_index (i, 21)
            put(row, i == 19 ? 1 : get(scalar, 0), i);
    }
    conform(w);
}

/* A back end may have other code for a vector that fills a register exactly. */
CASE(elementwise, exp_of_one_whole_register) {
    workload_parse(w, "@grid(1) kernel k(X: tensor<f32>[28], Y: tensor<f64>[14]) {\n"
                      "  X[0 :+ 4] = exp(X[0 :+ 4]); Y[0 :+ 2] = exp(Y[0 :+ 2])\n"
                      "  X[4 :+ 8] = exp(X[4 :+ 8]); Y[2 :+ 4] = exp(Y[2 :+ 4])\n"
                      "  X[12 :+ 16] = exp(X[12 :+ 16]); Y[6 :+ 8] = exp(Y[6 :+ 8])\n"
                      "}");
    workload_scenario(w, " ");
    each_index (param, 2) {
        Data *data = named(w, param ? "Y" : "X");
        each_index (i, data->count) {
            give(data, awkward(ELEM_F32, (i * 5 + 4) % AWKWARD), i);
            Real exact = expl(get(data, i));
            put_near(data, exact, slack(OP_EXP, data->param->type, exact), i);
        }
    }
    conform(w);
}
