/* The statements of random kernels. Each block writes only its own part of a tensor, and every tile
 * that nothing reads is stored to a tensor of its own, so no work is dead and no block races. */
#include "tests/conformance/generator.h"

#include <math.h>

#include "tests/conformance/writer.h"

static void write_block(Writer *g, int statements);

static PRINTF(2, 3) void line(Writer *g, const char *format, ...) {
    va_list args;
    va_start(args, format);
    text_printf(&g->body, "%*s", 2 * g->depth, "");
    text_vprintf(&g->body, format, args);
    text_puts(&g->body, "\n");
    va_end(args);
}

static const char *fresh_name(Writer *g, const char *stem) {
    return SPELL(g, "%s%d", stem, g->n_names++);
}

/* A writable float never passes this: `=` gives it up to half, and all `+=` together the rest. */
static double variable_bound(ElemType elem) {
    return floor(sqrt(exact_limit(elem)));
}

static const char *extent_text(Writer *g, int extent) {
    if (one_in(g, 4))
        return SPELL(g, "%d", extent);
    const char *dimension = fresh_name(g, "D");
    text_printf(&g->shape, " %s=%d", dimension, extent);
    int factor = between(g, 2, 8);
    if (extent % factor == 0)
        text_printf(&g->attributes, "@aligned(%s = %d) ", dimension, factor);
    return dimension;
}

static Place new_tensor(Writer *g, ElemType elem, Extents extents) {
    const char *name = fresh_name(g, "T"), *rows = extent_text(g, extents.rows);
    text_printf(&g->params, ",\n    %s: tensor<%s>[%s, %s]", name, elem_name(elem), rows,
                extent_text(g, extents.columns));
    if (one_in(g, 6)) {
        bool by_columns = one_in(g, 3);
        const char *pitch =
            extent_text(g, (by_columns ? extents.rows : extents.columns) + between(g, 0, 4));
        text_printf(&g->params, " strides [%s, %s]", by_columns ? "1" : pitch,
                    by_columns ? pitch : "1");
    }
    return (Place){.whole = {name, elem, SMALL}, .extents = extents};
}

/* This block's part of a new tensor, as a slice. The last blocks' parts may be cut short. */
static const char *own_part(Writer *g, ElemType elem, Extents part) {
    Extents all = {g->grid[0] * part.rows, g->grid[1] * part.columns};
    all.rows -= g->grid[0] > 1 ? between(g, 0, part.rows - 1) : 0;
    all.columns -= g->grid[1] > 1 ? between(g, 0, part.columns - 1) : 0;
    return SPELL(g, "%s[x * %d :+ %d, y * %d :+ %d]", new_tensor(g, elem, all).whole.text,
                 part.rows, part.rows, part.columns, part.columns);
}

static Place *declare(Writer *g, const char *keyword, Expr value, Extents extents) {
    Place place = {
        {fresh_name(g, "v"), value.elem, value.bound}, extents, .is_tile = true, .unread = true};
    if (*keyword == 'v' && one_in(g, 8))
        text_printf(&g->attributes, "@shared(%s) ", place.whole.text);
    line(g, "%s %s = %s", keyword, place.whole.text, value.text);
    vec_push(g->arena, &g->places, place);
    return &g->places.items[g->places.count - 1];
}

static void write_variable(Writer *g, ElemType elem, Extents extents, int depth) {
    Expr value = bounded(g, random_tile(g, elem, extents, depth), variable_bound(elem) / 2);
    value.bound = variable_bound(elem);
    declare(g, "var", value, extents)->writable = true;
}

static void write_view(Writer *g) {
    Place source = g->places.items[between(g, 0, g->places.count - 1)];
    Extents extents = random_extents(g);
    Place *view = declare(g, "let", random_slice(g, &source, extents), extents);
    view->is_tile = false;
    view->writable = source.writable;
}

/* By number, since places move as more are declared. */
static int random_target(Writer *g) {
    for (;;) {
        int target = between(g, 0, g->places.count - 1);
        if (g->places.items[target].writable && (g->places.items[target].is_tile || one_in(g, 2)))
            return target;
    }
}

/* Mostly an update, which keeps what was computed before. */
static void write_assignment(Writer *g) {
    Place *place = &g->places.items[random_target(g)];
    bool whole = place->is_tile && !one_in(g, 3);
    Extents extents = whole ? place->extents : random_extents(g);
    Expr target = whole ? place->whole : random_slice(g, place, extents);
    ElemType elem = target.elem;
    Expr value = random_tile(g, elem, extents, between(g, 0, 2));
    double half = variable_bound(elem) / 2;
    place->unread |= place->is_tile;
    if (one_in(g, whole && !g->uniform ? 10 : 3)) {
        line(g, "%s = %s", target.text, bounded(g, value, half).text);
    } else if (!elem_is_float(elem)) {
        line(g, "%s %s %s", target.text,
             elem == ELEM_BOOL ? "^=" : ONE_OF(g, const char *, "+=", "-=", "^="), value.text);
    } else if (g->growth[elem] + value.bound * g->trips <= half) {
        g->growth[elem] += value.bound * g->trips;
        line(g, "%s += %s", target.text, value.text);
    } else {
        value = bounded(g, value, exact_limit(elem) / 2);
        Expr sum = {SPELL(g, "%s - %s", value.text, target.text), elem, value.bound + target.bound};
        line(g, "%s = %s", target.text, bounded(g, sum, half).text);
    }
}

static void write_swap(Writer *g) {
    Place *a = &g->places.items[random_target(g)];
    vec_each (b, &g->places) {
        if (a->is_tile && b->is_tile && b->writable && a != b && a->whole.elem == b->whole.elem &&
            a->extents.rows == b->extents.rows && a->extents.columns == b->extents.columns) {
            const char *spare = fresh_name(g, "t"), *x = a->whole.text, *y = b->whole.text;
            line(g, "var %s = %s; %s = %s; %s = %s", spare, x, x, y, y, spare);
            a->unread = b->unread = true;
            return;
        }
    }
    write_assignment(g);
}

/* A loop over K of the kind that back ends look for, or nearly that. */
typedef struct Gemm {
    ElemType factors;
    Extents size;
    int depth, length; /* of a step, and of the loop */
    const char *index;
} Gemm;

/* One step's part of a new tensor, `own` wide for each block along a grid axis. */
static Expr gemm_slice(Writer *g, const Gemm *gemm, int axis, int own, bool k_last) {
    int across = own * g->grid[axis] + between(g, own > 1 ? -1 : 0, 1);
    int along = gemm->length + between(g, 0, 2);
    Expr x =
        new_tensor(g, gemm->factors, k_last ? (Extents){across, along} : (Extents){along, across})
            .whole;
    const char *mine = SPELL(g, "%s * %d + %s :+ %d", axis ? "y" : "x", own,
                             one_in(g, 4) ? random_index(g) : "0", own);
    const char *shared =
        SPELL(g, "%s + %s :+ %d", gemm->index, one_in(g, 6) ? random_index(g) : "0", gemm->depth);
    x.text = SPELL(g, "%s[%s, %s]", x.text, k_last ? mine : shared, k_last ? shared : mine);
    return x;
}

/* A slice, perhaps transposed, and perhaps changed by a scalar, a second slice or other tiles. */
static Expr gemm_factor(Writer *g, const Gemm *gemm, int axis, bool k_last) {
    int own = axis ? gemm->size.columns : gemm->size.rows;
    bool flipped = one_in(g, 5);
    Expr x = gemm_slice(g, gemm, axis, own, k_last != flipped), y = x;
    if (flipped)
        x.text = SPELL(g, "transpose(%s)", x.text);
    switch (between(g, 0, 9)) {
    case 0:
        y.text = SPELL(g, "%s((%s) %% 4)", elem_name(x.elem),
                       one_in(g, 4) ? gemm->index : random_index(g));
        break;
    case 1:
        y = gemm_slice(g, gemm, axis, one_in(g, 2) ? 1 : own, k_last);
        break;
    case 2:
        y = bounded(g, random_tile(g, x.elem, k_last ? (Extents){own, 1} : (Extents){1, own}, 0),
                    SMALL);
        break;
    default:
        return x;
    }
    return (Expr){SPELL(g, "%s + %s", x.text, y.text), x.elem, 2 * SMALL};
}

static void write_gemm(Writer *g) {
    Gemm gemm = {.index = fresh_name(g, "k")};
    gemm.factors =
        ONE_OF(g, ElemType, ELEM_F32, ELEM_F32, ELEM_F32, ELEM_F16, ELEM_BF16, ELEM_F64, ELEM_I8);
    gemm.size = random_extents(g);
    gemm.depth = random_extents(g).rows;
    gemm.length = between(g, 1, one_in(g, 3) ? 600 : 4 * gemm.depth);
    ElemType sums = gemm.factors == ELEM_F64  ? ELEM_F64
                    : gemm.factors == ELEM_I8 ? ELEM_I32
                                              : ELEM_F32;
    Expr a = gemm_factor(g, &gemm, 0, true);
    Expr firsts[2], rights[2];
    int n_sums = one_in(g, 4) ? 2 : 1;
    bool transposed = one_in(g, 3);
    each_index (i, n_sums) {
        rights[i] = gemm_factor(g, &gemm, 1, transposed);
        firsts[i] = bounded(g, random_tile(g, sums, gemm.size, 0), 100);
        /* The loop starts a little below 0 at worst, and ends within a step of its length. */
        firsts[i].bound += a.bound * rights[i].bound * (gemm.length + gemm.depth + 20);
    }
    const char *body = "";
    each_index (i, n_sums) {
        const char *sum = declare(g, "var", firsts[i], gemm.size)->whole.text;
        if (one_in(g, 2))
            line(g, "%s = 0", sum);
        body = SPELL(g, "%s %s += %s(%s, %s);", body, sum, transposed ? "dot_t" : "dot", a.text,
                     rights[i].text);
    }
    const char *low = one_in(g, 4) ? random_index(g) : "0";
    const char *high = SPELL(g, "%d%s", gemm.length, ONE_OF(g, const char *, "", " * p", " - x"));
    line(g, "for %s in range(%s, %s, %d) {%s }", gemm.index, low, high,
         gemm.depth + (one_in(g, 6) ? 1 : 0), body);
}

static void write_loop(Writer *g) {
    enum { MOST_TRIPS = 4 };
    const char *index = fresh_name(g, "i");
    const char *end = ONE_OF(g, const char *, "2", "3", "p + 2", "p + 3", "x % 2 + 2", "y % 2 * 3");
    if (one_in(g, 4)) {
        line(g, "var %s = 0", index);
        if (one_in(g, 2))
            line(g, "while %s < %s { %s += 1", index, end, index);
        else
            line(g, "loop { if %s >= %s { break }; %s += 1", index, end, index);
    } else {
        const char *unroll = one_in(g, 5) ? "<unroll 2>" : "";
        line(g, "for%s %s in range(0, %s, %d) {", unroll, index, end, one_in(g, 5) ? 2 : 1);
    }
    bool was_in_loop = g->in_loop;
    g->in_loop = true;
    g->trips *= MOST_TRIPS;
    vec_push(g->arena, &g->indices, index);
    write_block(g, between(g, 1, g->uniform ? 4 : 3));
    g->indices.count--;
    g->trips /= MOST_TRIPS;
    g->in_loop = was_in_loop;
    line(g, "}");
}

static void write_branch(Writer *g) {
    line(g, "if %s {", random_condition(g));
    write_block(g, between(g, 1, 1 + g->uniform));
    if (g->in_loop && one_in(g, 2))
        line(g, "  %s",
             ONE_OF(g, const char *, "break", "continue", "continue", "if x == 1 { return }"));
    if (one_in(g, 2)) {
        line(g, "} else {");
        write_block(g, between(g, 1, 1 + g->uniform));
    }
    line(g, "}");
}

static void write_statement(Writer *g) {
    ElemType elem = random_type(g);
    Extents extents = random_extents(g);
    switch (between(g, g->depth > 2 + g->uniform ? 4 : 0, g->uniform ? 11 : 13)) {
    case 0:
    case 1:
        write_loop(g);
        break;
    case 2:
        write_branch(g);
        break;
    case 3:
        (g->uniform ? write_branch : write_gemm)(g);
        break;
    case 4:
        declare(g, "let", random_tile(g, elem, extents, between(g, 1, 3)), extents);
        break;
    case 5:
        write_variable(g, elem, extents, 2);
        break;
    case 6:
        write_view(g);
        break;
    case 7:
        write_swap(g);
        break;
    default:
        write_assignment(g);
    }
}

/* Rows go to places that differ, in a tensor that only one block writes. */
static void write_scatter(Writer *g, const Place *place) {
    Extents extents = place->extents;
    bool swaps = one_in(g, 3);
    const char *tensor = new_tensor(g, swaps ? ELEM_I32 : place->whole.elem,
                                    (Extents){extents.rows + 1, extents.columns + between(g, 0, 2)})
                             .whole.text;
    line(g, "if x + y == 0 { %s(%s[:, 0 :+ %d], %d - arange(%d), %s, axis = 0) }",
         swaps ? "atomic_cas" : "scatter", tensor, extents.columns,
         extents.rows + between(g, -1, 1), extents.rows,
         swaps ? SPELL(g, "1, i32(%s)", place->whole.text) : place->whole.text);
}

/* In a loop, every trip leaves its mark. */
static void write_output(Writer *g, const Place *place) {
    static const char *const updates[] = {"add", "xor", "min", "max", "and", "or", "xchg"};
    const char *value = place->whole.text;
    Extents extents = place->extents;
    int form = between(g, 0, 7);
    if (form == 0 && !g->in_loop) {
        write_scatter(g, place);
        return;
    }
    bool counts = g->in_loop || form == 1;
    const char *part = own_part(g, counts ? ELEM_I32 : place->whole.elem, extents);
    if (form == 1)
        line(g, "atomic_%s(%s, i32(%s))",
             updates[between(g, 0, g->in_loop ? 1 : COUNT_OF(updates) - 1)], part, value);
    else if (counts)
        line(g, "%s += i32(%s)", part, value);
    else if (form == 2)
        line(g, "store(%s, %s, mask = %s)", part, value,
             random_tile(g, ELEM_BOOL, extents, 0).text);
    else
        line(g, "%s = %s", part, value);
    if (form == 4 && !g->in_loop)
        line(g, "if x + y == 0 { print(\"{} {}\", p, i32(%s)) }", value);
    if (form == 3)
        line(g, "assert(p == 1, \"p is 1\")");
}

/* Ends the scope of the places from `first` on. */
static void store_unread(Writer *g, int first) {
    for (int i = first; i < g->places.count; i++) {
        Place place = g->places.items[i];
        if (!place.unread && !(place.is_tile && place.writable))
            continue;
        write_output(g, &place);
    }
    g->places.count = first;
}

static void write_block(Writer *g, int statements) {
    int first = g->places.count;
    g->depth++;
    each_index (i, statements)
        write_statement(g);
    store_unread(g, first);
    g->depth--;
}

static void write_tensors(Writer *g) {
    int largest = 0;
    each_index (i, (int64_t)COUNT_OF(g->sizes)) {
        g->sizes[i] =
            one_in(g, 3) ? ONE_OF(g, int, 4, 8, 16, 32, 64) : between(g, 2, i == 0 ? 70 : 24);
        largest = g->sizes[i] > largest ? g->sizes[i] : largest;
    }
    each_index (i, 4) {
        ElemType elem = i == 0 ? ELEM_F32 : random_type(g);
        int rows = largest + between(g, -1, 9);
        Extents extents = {rows, largest + between(g, -1, 9)};
        bool written = i == 3 || (i == 2 && one_in(g, 2));
        Place place;
        if (written && g->grid[0] * g->grid[1] > 1) {
            place = (Place){.whole = {fresh_name(g, "w"), elem}, .extents = extents};
            line(g, "let %s = %s", place.whole.text, own_part(g, elem, extents));
        } else {
            place = new_tensor(g, elem, extents);
        }
        place.writable = written;
        place.whole.bound = written ? variable_bound(elem) : SMALL;
        vec_push(g->arena, &g->places, place);
    }
}

void generate_workload(Workload *w, uint64_t seed) {
    CLEANUP(arena_done) Arena arena = {0};
    Writer writer = {.arena = &arena, .rng = {seed}, .depth = 1, .trips = 1}, *g = &writer;
    g->uniform = one_in(g, 3);
    g->grid[0] = between(g, 1, 3);
    g->grid[1] = between(g, 1, 2);
    vec_push(&arena, &g->indices, "p");
    vec_push(&arena, &g->indices, "y");
    vec_push(&arena, &g->indices, "x");
    line(g, "let x = ctx.block.x; let y = ctx.block.y");
    write_tensors(g);

    ElemType elem = random_type(g);
    Extents extents = random_extents(g);
    each_index (i, 2 + g->uniform)
        write_variable(g, elem, extents, 1);
    for (int i = between(g, 2, 5); i > 0; i--)
        write_statement(g);
    store_unread(g, 0);

    workload_parse(w, "%s%s@grid(%d, %d)\nkernel generated(p: i64, far: i64%s) {\n%s}",
                   form_definitions, text_string(&g->attributes), g->grid[0], g->grid[1],
                   text_string(&g->params), text_string(&g->body));
    workload_scenario(w, "p=1 far=%s%s",
                      ONE_OF(g, const char *, "4294967296", "9223372036854775807"),
                      text_string(&g->shape));
    text_done(&g->attributes);
    text_done(&g->params);
    text_done(&g->body);
    text_done(&g->shape);
}
