/* Gathers, scatters and atomics, and blocks that work together. */
#include <math.h>

#include "tests/conformance/suite.h"

enum { COLUMNS = 6, LANES = 19 };
/* Each access has a row of the tensor, and one of the old values. The updates come first. */
enum { ROW_CAS = UPDATE_EXCHANGE + 1, ROW_SCATTER, ROW_GATHER, ROWS };

static bool has_row(int64_t row, ElemType elem) {
    if (row == UPDATE_AND || row == UPDATE_OR || row == UPDATE_XOR)
        return !elem_is_float(elem);
    return row != UPDATE_ADD || elem != ELEM_BOOL;
}

static void build(Workload *w, ElemType elem) {
    const char *t = elem_name(elem);
    IrBuilder builder = workload_build(
        w,
        "@grid(1) kernel k(T: tensor<%s>[R, C], V: tensor<%s>[2, L], I: tensor<i64>[1, L],\n"
        "  M: tensor<bool>[1, L], Old: tensor<%s>[R, L]) {}",
        t, t, t);
    IrBuilder *b = &builder;
    IrValue *zero = ir_index(b, 0);
    IrValue *values[] = {ir_load(b, 1, WINDOW(zero, zero), TILE(elem, 1, LANES)),
                         ir_load(b, 1, WINDOW(ir_index(b, 1), zero), TILE(elem, 1, LANES))};
    IrValue *columns = ir_load(b, 2, WINDOW(zero, zero), TILE(ELEM_I64, 1, LANES));
    IrValue *mask = ir_load(b, 3, WINDOW(zero, zero), TILE(ELEM_BOOL, 1, LANES));
    each_index (row, ROWS) {
        if (!has_row(row, elem))
            continue;
        Opcode code = row == ROW_CAS       ? OP_ATOMIC_CAS
                      : row == ROW_SCATTER ? OP_SCATTER
                      : row == ROW_GATHER  ? OP_GATHER
                                           : OP_ATOMIC;
        IrAttributes attr = {.update = code == OP_ATOMIC ? row : 0};
        if (row <= ROW_CAS) {
            attr.order = ORDER_RELAXED + (row + elem) % 4;
            attr.scope = (row + elem) % 3;
        }
        IrValue *old =
            ir_indexed_op(b, code, values, (IrIndexed){2, mask, {ir_index(b, row), columns}}, attr);
        if (code != OP_SCATTER)
            ir_store(b, 4, WINDOW(ir_index(b, row), zero), old);
    }
    workload_finish(w);
}

static Real updated(int64_t row, Real old, Real value, Real second) {
    switch (row) {
    case UPDATE_ADD:
        return old + value;
    case UPDATE_MIN:
        return fminl(old, value);
    case UPDATE_MAX:
        return fmaxl(old, value);
    case UPDATE_AND:
        return (__int128)old & (__int128)value;
    case UPDATE_OR:
        return (__int128)old | (__int128)value;
    case UPDATE_XOR:
        return (__int128)old ^ (__int128)value;
    case ROW_CAS:
        return old == value ? second : old;
    case ROW_GATHER:
        return old;
    default:
        return value;
    }
}

static void add_scenario(Workload *w, ElemType elem, const int64_t columns[LANES]) {
    workload_scenario(w, "R=%d C=%d L=%d", ROWS, COLUMNS, LANES);
    Data *t = named(w, "T"), *v = named(w, "V"), *olds = named(w, "Old");
    give(t, get(v, 0, 1), ROW_CAS, 5);
    give(t, -100, UPDATE_MIN, 2);
    give(t, elem_is_float(elem) ? NAN : -100, UPDATE_MAX, 2);
    each_index (i, LANES) {
        bool enabled = i % 7 != 6, inside = enabled && columns[i] >= 0 && columns[i] < COLUMNS;
        give(named(w, "I"), columns[i], 0, i);
        give(named(w, "M"), enabled, 0, i);
        each_index (row, ROWS) {
            if (!has_row(row, elem))
                continue;
            Real old = get(t, row, columns[i]), value = get(v, 0, i);
            if (row != ROW_SCATTER)
                put(olds, inside ? old : row == ROW_GATHER ? value : 0, row, i);
            if (inside)
                put(t, updated(row, old, value, get(v, 1, i)), row, columns[i]);
        }
    }
}

static void check_type(Workload *w, ElemType elem) {
    static const int64_t shared[LANES] = {0, 5,         5,         -1, 6, 2, 2, 2, 1LL << 32, 3,
                                          4, INT64_MIN, INT64_MAX, 1,  0, 5, 3, 2, 4};
    static const int64_t apart[LANES] = {0, 5,         7,         -1, 6, 2, 2, -2, 1LL << 32, 3,
                                         8, INT64_MIN, INT64_MAX, 1,  9, 6, 6, -6, 4};
    build(w, elem);
    add_scenario(w, elem, shared);
    w->scenarios.items[0].needs_order = true;
    add_scenario(w, elem, apart);
    conform_on_type(w, elem);
}

#define AS_CASE(id, ...)          \
    CASE(indexed, on_##id) {      \
        check_type(w, ELEM_##id); \
    }
ELEM_TYPES(AS_CASE)

CASE(indexed, a_gather_sees_only_earlier_stores) {
    workload_parse(
        w, "@grid(1) kernel k(T: tensor<f32>[N], I: tensor<i32>[40], Y: tensor<f32>[40]) {\n"
           "  let early = gather(T, I[:] * 5)\n"
           "  T[0 :+ 40] = gather(T, 39 - iota(0) + I[:] * 0) + 10\n"
           "  Y[:] = early * 100 + gather(T, I[:])\n"
           "}");
    for (int n = 0; n < 60; n += 17) {
        workload_scenario(w, "N=%d", n);
        Data *t = named(w, "T"), *indices = named(w, "I"), *y = named(w, "Y"), old = *t;
        old.expected = t->initial;
        each_index (i, 40)
            put(t, get(&old, 39 - i) + 10, i);
        each_index (i, 40)
            put(y, get(&old, get(indices, i) * 5) * 100 + get(t, get(indices, i)), i);
    }
    conform(w);
}

CASE(indexed, atomics_lose_no_update) {
    workload_parse(w, "@grid(B) kernel k(I: tensor<i64>[2], F: tensor<f32>[1], H: tensor<i32>[1],\n"
                      "                  Tickets: tensor<u8>[B]) {\n"
                      "  for i in range(0, 50) { atomic_add(F, 0, 0.5); atomic_add(F, 1, 9.0) }\n"
                      "  atomic_add(I, 1, ctx.block.x)\n"
                      "  Tickets[atomic_add(I, 0, 1)] = 77\n"
                      "  var seen = i32(0)\n"
                      "  while true {\n"
                      "    let old = atomic_cas(H, 0, seen, seen + 3)\n"
                      "    if old == seen { break }\n"
                      "    seen = old\n"
                      "  }\n"
                      "}");
    workload_scenario(w, "B=2000 I=0 F=0 H=0");
    put_all(named(w, "I"), 2000, 1999000);
    put_all(named(w, "F"), 50000);
    put_all(named(w, "H"), 6000);
    each_index (i, 2000)
        put(named(w, "Tickets"), 77, i);
    conform(w);
}

CASE(indexed, a_lock_protects_plain_stores) {
    workload_parse(w, "@grid(200) kernel k(Lock: tensor<i32>[1], X: tensor<i32>[70]) {\n"
                      "  while atomic_cas(Lock, 0, 0, 1) != 0 { }\n"
                      "  X[:] += iota(0)\n"
                      "  store_release(Lock, 0, 0)\n"
                      "}");
    workload_scenario(w, "Lock=0 X=1");
    each_index (i, 70)
        put(named(w, "X"), 1 + 200 * i, i);
    conform(w);
}

/* The blocks take their turns from the last to the first, against the order in which they start. */
CASE(indexed, resident_blocks_wait_for_one_another) {
    workload_parse(w, "@persistent kernel k(Turn: tensor<i32>[1], X: tensor<i32>[20]) {\n"
                      "  let mine = ctx.blocks.x - 1 - ctx.block.x\n"
                      "  while load_acquire(Turn, 0) != mine { }\n"
                      "  for i in range(mine * 6 / ctx.blocks.x, (mine + 1) * 6 / ctx.blocks.x) {\n"
                      "    X[:] = X[:] * 10 + i\n"
                      "  }\n"
                      "  store_release(Turn, 0, where(ctx.block.x == 0, -1, mine + 1))\n"
                      "}");
    workload_scenario(w, "Turn=0 X=7");
    put_all(named(w, "Turn"), -1);
    each_index (i, 20)
        put(named(w, "X"), 7012345, i);
    conform(w);
}

CASE(indexed, barriers_separate_phases) {
    workload_parse(
        w,
        "@persistent kernel k(Bar: tensor<i32>[2], X: tensor<i32>[2, N], phases: i64) {\n"
        "  for phase in range(0, phases) {\n"
        "    if phase == phases - 1 && ctx.block.x > 0 { return }\n"
        "    let workers = where(phase == phases - 1, 1, ctx.blocks.x)\n"
        "    for i in range(ctx.block.x * 9, N, workers * 9) {\n"
        "      X[1 - phase %% 2, i :+ 9] = X[phase %% 2, i - 9 :+ 9] + X[phase %% 2, i + 5 :+ 9]\n"
        "    }\n"
        "    grid_barrier(Bar)\n"
        "  }\n"
        "}");
    workload_scenario(w, "Bar=0 N=100 phases=7");
    Data *x = named(w, "X");
    each_index (phase, 7) {
        each_index (i, 100)
            put(x, get(x, phase % 2, i - 9) + get(x, phase % 2, i + 5), 1 - phase % 2, i);
    }
    conform(w);
}
