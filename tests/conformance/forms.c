/* As in writer.c, each random choice is a statement of its own. */
#include <math.h>
#include <string.h>

#include "tests/conformance/writer.h"

const char form_definitions[] =
    "const TABLE: tile<i32>[6] = [3, -1, 4, 1, -5, 2]\n"
    "@inline(never) fn folded(v) = v * 3 - (v >> 1)\n"
    "@intrinsic(cpu = \"llvm.smin\", cuda = \"llvm.smin.i32\") fn lesser(a, b) = min(a, b)\n"
    "fn higher(a, b) = max(a, b)\n"
    "fn plus(a, b) = a + b\n";

typedef Expr Form(Writer *g, ElemType elem, Extents extents, int depth);

static const char *random_rounding(Writer *g, Rounding last) {
    return rounding_names[between(g, 0, last)];
}

static Expr small_floats(Writer *g, Extents extents, int depth, double bound) {
    return bounded(g, random_tile(g, ELEM_F32, extents, depth), bound);
}

static Expr fused(Writer *g, ElemType elem, Extents extents, int depth) {
    elem = elem_is_float(elem) ? elem : ELEM_F32;
    double most = sqrt(exact_limit(elem) / 2);
    Expr x = bounded(g, random_tile(g, elem, extents, depth), most);
    Expr y = bounded(g, random_partner(g, elem, extents, 0), most);
    Expr z = bounded(g, random_partner(g, elem, extents, 0), most);
    return (Expr){SPELL(g, "fma(%s, %s, %s, round = %s)", x.text, y.text, z.text,
                        random_rounding(g, ROUNDING_TRUNC)),
                  elem, x.bound * y.bound + z.bound};
}

/* Quarters round to whole numbers, and whole numbers to fewer of them. */
static Expr rounded(Writer *g, ElemType wanted, Extents extents, int depth) {
    (void)wanted;
    ElemType elem =
        ONE_OF(g, ElemType, ELEM_I8, ELEM_U8, ELEM_I32, ELEM_BF16, ELEM_F8E4M3, ELEM_F8E5M2);
    Expr x = small_floats(g, extents, depth, 1000);
    const char *text =
        SPELL(g, "%s(%s * %s, round = %s, saturate = true)", elem_name(elem), x.text,
              elem_is_float(elem) ? "37.0" : "0.25", random_rounding(g, ROUNDING_ODD));
    return (Expr){SPELL(g, "i32(%s)", text), ELEM_I32};
}

/* No whole number up to 3 gives a product near a half, so a few ulp cannot change its rounding. A
 * square root is exact in every mode. */
static Expr transcendental(Writer *g, ElemType wanted, Extents extents, int depth) {
    (void)wanted;
    const char *name = ONE_OF(g, const char *, "exp2", "log2", "tan", "sinh", "cosh", "sqrt");
    Expr x = small_floats(g, extents, depth, streq(name, "sqrt") ? 1000 : 3);
    if (streq(name, "sqrt"))
        return (Expr){SPELL(g, "bitcast(sqrt(abs(%s), round = %s), i32)", x.text,
                            random_rounding(g, ROUNDING_TRUNC)),
                      ELEM_I32};
    const char *argument = streq(name, "log2") ? SPELL(g, "abs(%s) + 1.0", x.text) : x.text;
    return (Expr){SPELL(g, "i32(%s(%s) * 3.3, round = rint)", name, argument), ELEM_I32};
}

static Expr reshaped(Writer *g, ElemType elem, Extents extents, int depth) {
    int rows = extents.rows, columns = extents.columns;
    Expr x = random_tile(g, elem, (Extents){columns, rows}, depth);
    x.text = one_in(g, 2) ? SPELL(g, "reshape(%s, %d, %d)", x.text, rows, columns)
                          : SPELL(g, "reshape(permute(reshape(%s, %d, 1, %d), 2, 0, 1), %d, %d)",
                                  x.text, columns, rows, rows, columns);
    return x;
}

static Expr joined(Writer *g, ElemType elem, Extents extents, int depth) {
    int axis = between(g, 0, 1);
    Extents parts[] = {extents, extents};
    int *first = axis ? &parts[0].columns : &parts[0].rows,
        *second = axis ? &parts[1].columns : &parts[1].rows;
    if (*first == 1)
        return reshaped(g, elem, extents, depth);
    *first = between(g, 1, *first - 1);
    *second -= *first;
    Expr x = random_tile(g, elem, parts[0], depth), y = random_tile(g, elem, parts[1], 0);
    return (Expr){SPELL(g, "cat(%s, %s, %d)", x.text, y.text, axis), elem, fmax(x.bound, y.bound)};
}

static Expr reduced(Writer *g, ElemType elem, Extents extents, int depth) {
    const char *name = ONE_OF(g, const char *, "sum", "prod", "min", "max", "xor", "all", "any");
    elem = name[0] == 'a'                                   ? ELEM_BOOL
           : elem_is_integer(elem) && elem_bytes(elem) >= 4 ? elem
                                                            : ELEM_I32;
    Extents whole = {random_size(g), extents.columns};
    Expr x = random_tile(g, elem, whole, depth);
    const char *axes = one_in(g, 4) ? "" : ", 0, keep = true";
    x.text = SPELL(g, "broadcast(reduce_%s(%s%s), %d, %d)", name, x.text, axes, extents.rows,
                   extents.columns);
    return x;
}

static Expr scanned(Writer *g, ElemType elem, Extents extents, int depth) {
    (void)elem;
    Expr x = random_tile(g, ELEM_I32, extents, depth);
    int axis = between(g, 0, 1);
    const char *reverse = one_in(g, 2) ? "true" : "false";
    x.text = one_in(g, 2) ? SPELL(g, "scan_sum(%s, %d, reverse = %s)", x.text, axis, reverse)
                          : SPELL(g, "scan(%s, %d, %s, reverse = %s)", x.text, axis,
                                  extents.rows % 2 ? "7, plus" : "2, higher", reverse);
    return x;
}

static Expr multiplied(Writer *g, ElemType elem, Extents extents, int depth) {
    const char *factors = ONE_OF(g, const char *, "f8e4m3", "f8e5m2", "tf32", "f16");
    int k = random_size(g);
    Expr a = small_floats(g, (Extents){extents.rows, k}, depth, 6);
    Expr b = small_floats(g, (Extents){k, extents.columns}, 0, 6),
         c = small_floats(g, extents, 0, 100);
    (void)elem;
    return (Expr){SPELL(g, "mma(%s(%s), %s(%s), %s)", factors, a.text, factors, b.text, c.text),
                  ELEM_F32, 36 * k + 100};
}

static const Place *random_tensor(Writer *g, ElemType elem, Extents extents) {
    const Place *place = random_source(g, elem, extents);
    while (place->whole.text[0] != 'T')
        place = &g->places.items[between(g, 0, g->places.count - 1)];
    return place;
}

static Expr padded(Writer *g, ElemType elem, Extents extents, int depth) {
    Expr x = random_slice(g, random_tensor(g, elem, extents), extents);
    const char *mask =
        one_in(g, 2) ? "" : SPELL(g, ", mask = %s", random_tile(g, ELEM_BOOL, extents, depth).text);
    x.text = SPELL(g, "load(%s, pad = %s(1)%s)", x.text, elem_name(x.elem), mask);
    return x;
}

static Expr gathered_rows(Writer *g, ElemType elem, Extents extents, int depth) {
    const Place *place = random_tensor(g, elem, extents);
    Expr x = place->whole;
    int rows = place->extents.rows;
    const char *left = random_origin(g, place->extents.columns - extents.columns);
    Expr at = random_tile(g, ELEM_I32, (Extents){1, extents.rows}, depth);
    x.text = SPELL(
        g, "gather(%s[:, %s :+ %d], reshape(%s * 3 + iota(1), %d) %% %d, axis = 0, pad = %s(1))",
        x.text, left, extents.columns, at.text, extents.rows, rows + 2, elem_name(x.elem));
    return x;
}

static Expr defined(Writer *g, ElemType elem, Extents extents, int depth) {
    static const char *const forms[] = {"gather(TABLE, $ % 8)",
                                        "lesser($, i32(folded(p + 1)))",
                                        "assume($ & 12, multiple_of = 4, at_most = 12)",
                                        "bitcast(bitcast($, u32) >> 1, i32)",
                                        "ceil_div($ & 63, 5)",
                                        "relu($)"};
    (void)elem;
    Expr x = random_tile(g, ELEM_I32, extents, depth);
    const char *form = forms[between(g, 0, COUNT_OF(forms) - 1)];
    int split = (int)strcspn(form, "$");
    x.text = SPELL(g, "%.*s%s%s", split, form, x.text, form + split + 1);
    return x;
}

static Expr chosen(Writer *g, ElemType elem, Extents extents, int depth) {
    const char *condition = random_condition(g);
    Expr x = random_tile(g, elem, extents, depth), y = random_tile(g, elem, extents, 0);
    return (Expr){SPELL(g, "(if %s { %s } else { %s })", condition, x.text, y.text), elem,
                  fmax(x.bound, y.bound)};
}

Expr random_further_form(Writer *g, ElemType elem, Extents extents, int depth) {
    static Form *const forms[] = {fused,         rounded, reshaped,   joined,
                                  reduced,       scanned, multiplied, padded,
                                  gathered_rows, defined, chosen,     transcendental};
    return forms[between(g, 0, COUNT_OF(forms) - 1)](g, elem, extents, depth);
}
