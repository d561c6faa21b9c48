/* Each random choice is a statement of its own: C leaves the order of arguments open, and a seed
 * must give the same kernel under every compiler. */
#include "tests/conformance/writer.h"

#include <math.h>

/* An 8-bit float holds too few whole numbers to be more than a step on the way. */
ElemType random_type(Writer *g) {
    if (g->uniform && !one_in(g, 10))
        return ELEM_I32;
    return one_in(g, 2) ? ONE_OF(g, ElemType, ELEM_F32, ELEM_F32, ELEM_I32)
                        : (ElemType)between(g, 0, ELEM_TF32);
}

int random_size(Writer *g) {
    if (g->uniform && !one_in(g, 10))
        return g->sizes[0];
    return one_in(g, 12) ? 1 : g->sizes[between(g, 0, COUNT_OF(g->sizes) - 1)];
}

Extents random_extents(Writer *g) {
    int rows = random_size(g);
    return (Extents){rows, random_size(g)};
}

double exact_limit(ElemType elem) {
    return ldexp(1, elem_info[elem].precision_bits);
}

Expr bounded(Writer *g, Expr x, double bound) {
    if (!elem_is_float(x.elem) || x.bound <= bound)
        return x;
    int modulus = bound >= 6 ? 7 : (int)bound + 1;
    const char *text = SPELL(g, "%s(%s(%s) %% %d)", elem_name(x.elem),
                             x.bound < INT32_MAX ? "i32" : "i64", x.text, modulus);
    return (Expr){text, x.elem, modulus - 1};
}

Expr converted(Writer *g, Expr x, ElemType to) {
    if (x.elem == to)
        return x;
    if (to == ELEM_BOOL)
        return (Expr){SPELL(g, "(%s > 1)", x.text), to};
    if (elem_is_float(to) && elem_is_float(x.elem)) {
        x = bounded(g, x, exact_limit(to));
    } else if (elem_is_float(to)) {
        x.bound = x.elem == ELEM_BOOL ? 1 : ldexp(1, 8 * elem_bytes(x.elem));
        if (x.bound > exact_limit(to) / 4)
            x = (Expr){SPELL(g, "%s %% 7", x.text), x.elem, 6};
    }
    return (Expr){SPELL(g, "%s(%s)", elem_name(to), x.text), to, x.bound};
}

const char *random_index(Writer *g) {
    /* The newest is often the index of the loop around. */
    int newest = g->indices.count - 1;
    const char *name = g->indices.items[one_in(g, 2) ? newest : between(g, 0, newest)];
    switch (between(g, 0, 5)) {
    case 0:
        return SPELL(g, "%s * %d", name, between(g, 2, 4));
    case 1:
        return SPELL(g, "%s %% %d", name, between(g, 2, 3));
    case 2:
        return SPELL(g, "%d - %s", between(g, 1, 3), name);
    default:
        return name;
    }
}

const char *random_origin(Writer *g, int room) {
    if (one_in(g, 80))
        return ONE_OF(g, const char *, "far", "-far");
    int start =
        one_in(g, 2) ? 0 : between(g, room < 0 ? room / 2 - 1 : -1, room < 0 ? 1 : room + 1);
    return one_in(g, 3) ? SPELL(g, "%d + %s", start, random_index(g)) : SPELL(g, "%d", start);
}

Expr random_slice(Writer *g, const Place *place, Extents extents) {
    const char *row = random_origin(g, place->extents.rows - extents.rows);
    const char *column = random_origin(g, place->extents.columns - extents.columns);
    Expr x = place->whole;
    x.text = SPELL(g, "%s[%s :+ %d, %s :+ %d]", x.text, row, extents.rows, column, extents.columns);
    return x;
}

Place *random_source(Writer *g, ElemType elem, Extents extents) {
    Place *best = NULL;
    double best_score = -1;
    each_index (attempt, 4) {
        Place *place = &g->places.items[between(g, 0, g->places.count - 1)];
        double score = fmin(1, (double)place->extents.rows / extents.rows) *
                       fmin(1, (double)place->extents.columns / extents.columns) *
                       (1 + (place->whole.elem == elem) + place->writable + place->unread);
        if (score > best_score)
            best = place, best_score = score;
    }
    return best;
}

static Expr random_point(Writer *g, ElemType elem) {
    const Place *place = random_source(g, elem, (Extents){1, 1});
    const char *row = random_origin(g, place->extents.rows - 1);
    Expr x = place->whole;
    x.text = SPELL(g, "%s[%s, %s]", x.text, row, random_origin(g, place->extents.columns - 1));
    return converted(g, x, elem);
}

const char *random_condition(Writer *g) {
    if (one_in(g, 4))
        return random_point(g, ELEM_BOOL).text;
    const char *index = random_index(g), *comparison = ONE_OF(g, const char *, "<", ">=", "!=");
    return SPELL(g, "%s %s %d", index, comparison, between(g, 1, 2));
}

static Expr random_leaf(Writer *g, ElemType elem, Extents extents) {
    Place *place = random_source(g, elem, extents);
    bool fits = place->extents.rows == extents.rows && place->extents.columns == extents.columns;
    if (!place->is_tile || !fits || one_in(g, 4))
        return converted(g, random_slice(g, place, extents), elem);
    place->unread = false;
    return converted(g, place->whole, elem);
}

Expr random_partner(Writer *g, ElemType elem, Extents extents, int depth) {
    switch (between(g, 0, 9)) {
    case 0:
        return random_tile(g, elem, (Extents){1, extents.columns}, depth);
    case 1:
        return random_tile(g, elem, (Extents){extents.rows, 1}, depth);
    case 2:
        return converted(g, (Expr){SPELL(g, "iota(%d)", between(g, 0, 1)), ELEM_I32}, elem);
    case 3:
        return random_point(g, elem);
    case 4:
        return (Expr){SPELL(g, "%s(%d)", elem_name(elem), between(g, 1, 3)), elem, 3};
    default:
        return random_tile(g, elem, extents, depth);
    }
}

static Expr random_binary(Writer *g, ElemType elem, Extents extents, int depth) {
    Expr x = random_tile(g, elem, extents, depth), y = random_partner(g, elem, extents, depth);
    if (elem == ELEM_BOOL)
        return (Expr){
            SPELL(g, "(%s %s %s)", x.text, ONE_OF(g, const char *, "&", "|", "^", "!="), y.text),
            elem};
    if (one_in(g, 6))
        return (Expr){SPELL(g, "%s(%s, %s)", ONE_OF(g, const char *, "min", "max"), x.text, y.text),
                      elem, fmax(x.bound, y.bound)};
    const char *sign = ONE_OF(g, const char *, "+", "-", "*");
    if (!elem_is_float(elem) && one_in(g, 2))
        sign = ONE_OF(g, const char *, "^", "&", "|", "/", "%", "<<", ">>");
    double most = *sign == '*' ? sqrt(exact_limit(elem)) : exact_limit(elem) / 2;
    x = bounded(g, x, most);
    y = bounded(g, y, most);
    return (Expr){SPELL(g, "(%s %s %s)", x.text, sign, y.text), elem,
                  *sign == '*' ? x.bound * y.bound : x.bound + y.bound};
}

/* On whole numbers up to 6, none of these comes near enough to a rounding boundary for an error of
 * a few ulp to matter. */
static Expr random_maths(Writer *g, Expr x) {
    static const struct {
        const char *before, *after;
        double bound;
    } forms[] = {
        {"round(exp(", "))", 403},
        {"round(tanh(", ") * 4)", 4},
        {"floor(sin(", ") * 3 + 0.25)", 3},
        {"ceil(cos(", ") * 3 + 0.25)", 4},
        {"round(log(abs(", ") + 1) * 2)", 4},
        {"round(sqrt(abs(", ")))", 2},
        {"round(rsqrt(abs(", ") + 1) * 4)", 4},
        {"round(pow(abs(", "), 2.0))", 36},
        {"floor(exp2(", ") + 0.25)", 64},
        {"round(log2(abs(", ") + 1) * 2)", 6},
        {"floor(tan(", ") * 2 + 0.25)", 7},
        {"round(sinh(", "))", 202},
        {"round(cosh(", "))", 202},
        {"floor(sqrt(abs(", "), round = ceil))", 2},
        {"round(", " / 3)", 2},
        {"(", " % 4)", 3},
    };
    int form = between(g, 0, COUNT_OF(forms) - 1);
    return (Expr){SPELL(g, "%s%s%s", forms[form].before, bounded(g, x, 6).text, forms[form].after),
                  x.elem, forms[form].bound};
}

static Expr random_unary(Writer *g, ElemType elem, Extents extents, int depth) {
    Expr x = random_tile(g, elem, extents, depth);
    if ((elem == ELEM_F32 || elem == ELEM_F64) && !one_in(g, 3))
        return random_maths(g, x);
    const char *name = elem == ELEM_BOOL     ? "!"
                       : elem_is_float(elem) ? ONE_OF(g, const char *, "-", "abs")
                                             : ONE_OF(g, const char *, "-", "abs", "~");
    x.text = SPELL(g, "(%s(%s))", name, x.text);
    return x;
}

static Expr random_choice(Writer *g, ElemType elem, Extents extents, int depth) {
    ElemType compared = random_type(g);
    Expr a = random_tile(g, compared, extents, 0), b = random_partner(g, compared, extents, 0);
    const char *sign =
        compared == ELEM_BOOL ? "==" : ONE_OF(g, const char *, "<", "<=", ">", ">=", "!=");
    Expr x = random_tile(g, elem, extents, depth), y = random_partner(g, elem, extents, depth);
    return (Expr){SPELL(g, "where(%s %s %s, %s, %s)", a.text, sign, b.text, x.text, y.text), elem,
                  fmax(x.bound, y.bound)};
}

static Expr random_dot(Writer *g, Extents extents, int depth) {
    ElemType factors = ONE_OF(g, ElemType, ELEM_F32, ELEM_F32, ELEM_F16, ELEM_BF16, ELEM_F64,
                              ELEM_I8, ELEM_U8, ELEM_TF32);
    ElemType sums = factors == ELEM_F64 ? ELEM_F64 : elem_is_float(factors) ? ELEM_F32 : ELEM_I32;
    int k = random_size(g);
    bool transposed = one_in(g, 2);
    /* @tensorcore may round a factor to f16. */
    double most = fmin(sqrt(exact_limit(sums) / k), exact_limit(ELEM_F16));
    Expr a = bounded(g, random_tile(g, factors, (Extents){extents.rows, k}, depth), most);
    Extents right = transposed ? (Extents){extents.columns, k} : (Extents){k, extents.columns};
    Expr b = bounded(g, random_tile(g, factors, right, depth), most);
    return (Expr){SPELL(g, "%s(%s, %s)", transposed ? "dot_t" : "dot", a.text, b.text), sums,
                  a.bound * b.bound * k};
}

/* A reduction needs extents of one column. */
static Expr random_fold(Writer *g, ElemType elem, Extents extents, int depth) {
    const char *name = "cumsum";
    int terms = extents.rows;
    if (extents.columns == 1) {
        name = ONE_OF(g, const char *, "rowsum", "rowsum", "rowmax", "rowargmax");
        terms = extents.columns = random_size(g);
    }
    elem = elem == ELEM_BOOL ? ELEM_I32 : elem;
    Expr x = bounded(g, random_tile(g, elem, extents, depth), exact_limit(elem) / terms);
    return (Expr){SPELL(g, "%s(%s(%s))", elem_name(elem), name, x.text), elem,
                  fmax(x.bound, 1) * terms};
}

static Expr random_gather(Writer *g, ElemType elem, Extents extents, int depth) {
    Extents size = random_extents(g);
    Expr table = random_tile(g, elem, size, depth), at = random_tile(g, ELEM_I32, extents, 0);
    table.text = SPELL(g, "gather(flat(%s), (%s * 5 + iota(1) + iota(0) * 3) %% %d)", table.text,
                       at.text, size.rows * size.columns + 2);
    return table;
}

Expr random_tile(Writer *g, ElemType elem, Extents extents, int depth) {
    if (depth-- <= 0 || (g->uniform && one_in(g, 3)))
        return random_leaf(g, elem, extents);
    Expr x;
    switch (extents.columns == 1 && one_in(g, 2) ? 0 : between(g, 0, 19)) {
    case 0:
        return converted(g, random_fold(g, elem, extents, depth), elem);
    case 1:
        return converted(g, random_dot(g, extents, depth), elem);
    case 2:
        return converted(g, random_tile(g, random_type(g), extents, depth), elem);
    case 3:
        return random_gather(g, elem, extents, depth);
    case 4:
        x = random_tile(g, elem, (Extents){extents.columns, extents.rows}, depth);
        x.text = SPELL(g, "transpose(%s)", x.text);
        return x;
    case 5:
        return random_choice(g, elem, extents, depth);
    case 6:
    case 7:
        return random_unary(g, elem, extents, depth);
    case 8:
        x = random_tile(g, elem, extents, depth);
        x.text = one_in(g, 3) ? SPELL(g, "tril(%s)", x.text) : x.text;
        return x;
    case 9:
    case 10:
    case 11:
    case 12:
    case 13:
        return random_binary(g, elem, extents, depth);
    default:
        return converted(g, random_further_form(g, elem, extents, depth), elem);
    }
}
