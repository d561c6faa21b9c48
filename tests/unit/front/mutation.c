/* Sound kernels with a few tokens changed. Each must be refused with a place, or else lower to IR
 * that verifies and that touches no more than the check said. */
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/rng.h"
#include "tests/unit/front/harness.h"

static const char *const own_seeds[] = {
    "fn find(at, t) { for i in range(0, 4) { if t[i] > 2 { return }; at += 1 } }\n"
    "@autotune(T in [1, 4], U in [2]) @persistent @launch(T * 32) @aligned(N = T) @require(U < N)\n"
    "kernel k(a: tensor<i32>[N], b: tensor<u8>[M, 4], c: tensor<f16>[U], on: bool, s: u64) {\n"
    "  var at = 0; var t: tile<i16>[4] = iota(0) - b[ctx.block.x, :]\n"
    "  find(at, t)\n"
    "  while on && atomic_add(a, at, 1) < 9 || T == 4 { at <<= 1; if at > 99 { break } }\n"
    "  for<unroll U> i in range(at, N, 2) { if i & 1 == 0 { continue } else { t[i :+ 2] ^= s } }\n"
    "  grid_barrier(a)\n"
    "  if T > 1 { store_release(a, 0, atomic_cas(a, 1, load_acquire(a, 2), ~at)); return }\n"
    "  c[:] = f16bits(gather(t, a[at : at + U]))\n"
    "}",
    "@autotune(T in [2, 3]) @registers(t) @tensorcore(sync)\n"
    "kernel k(x: tensor<f64>[B, R, C], y: tensor<i64>[R, 9], z: tensor<bf16>[1, P]) {\n"
    "  let r = program_id(0) * T; let v = x[ctx.block.y, r :+ T, :]\n"
    "  var t = tril(dot_t(v, v)) + cumsum(transpose(v[0, :, 1 :+ T]))\n"
    "  t[1:, :] = argsel(t[:T - 1, :], 0.5, pow(t[0, 0], 2), -abs(t[0]))\n"
    "  y[r :+ T, 0] = rowargmax(t) % i8(ctx.warps) >= u32(rowsum(t < 1e30))\n"
    "  z[0, 0 :+ T * T] = where(!(iota(-1) != R), flat(t), gather(z, 0xff / iota(1)))\n"
    "}",
    "const LUT: tile<f32>[2, 2] = [[1.0, -inf], [2, W]]\nconst W = 4\n"
    "@intrinsic(cpu = \"llvm.fabs.f32\") fn size(v) = abs(v)\n@inline(never) fn twice(v) = v + v\n"
    "fn pick(a, b) = { let d = a - b; if d > 0 { a } else { b } }\nfn apply(f, v) = f(v)\n"
    "@autotune(T in [2, 4]) @shared(t) @vector(128 * T) @on(sm_90, ctas = 2, threads = 64) @key(n "
    "= pow2)\n"
    "kernel k<E, I in [i32, u8]>(x: tensor<E>[M, C + 1] strides [LD, 1], i: tensor<I>[M], n: i32) "
    "{\n"
    "  var t = load(x[ctx.block.x * T :+ T, 0 :+ W], pad = -inf, mask = iota(1) < n)\n"
    "  loop { t = softmax(t) + apply(size, t) * twice(n); if reduce_any(t > 1) { break } }\n"
    "  let rows = gather(x[:, :W], assume(i[0 :+ T], at_least = 0, same = [1]), axis = 0, pad = "
    "nan)\n"
    "  let s = if n > T { scan(rows, 1, -inf, pick, reverse = true) } else { reduce_mean(t, 0) }\n"
    "  scatter(x[:, 1 :+ W], arange(T), E(s, round = floor, saturate = true), axis = 0, order = "
    "release)\n"
    "  print(\"{} {}\", x, LUT[n, :]); assert(s == s, \"why\")\n"
    "}",
    "fn add(a, b) = a + b\n@autotune(T in [1, 2]) @unchecked @tensorcore(tf32) @export(entry)\n"
    "kernel k(a: tensor<f8e4m3>[B, 2, K], c: tensor<i32>[B, 4], n: u16) {\n"
    "  let b = ctx.block.x * T; var p = permute(a[b :+ T], 0, 2, 1)\n"
    "  let sums = mma(a[b :+ T], p, broadcast(fma(n, 2.0, 1, round = ceil), 2))\n"
    "  let both = cat(reshape(sums, T, -1), variance(sums), 1)\n"
    "  atomic_max(c[b :+ T, :], bitcast(both[:, :4], i32), mask = n > 0, scope = block)\n"
    "  store(p[0], reduce(both, -1, 0, add, keep = true)[0, 0], mask = iota(1) < ceil_div(dim(a, "
    "2), 2))\n"
    "  atomic_cas(c, arange(T) + b, reduce_xor(c[0]), i32(reduce_sum(p)), axis = 0, order = "
    "relaxed)\n"
    "}",
};

static const char *const strays[] = {
    "0",
    "-1",
    "4097",
    "9223372036854775807",
    "0x8000000000000000",
    "1e308",
    "true",
    "\xff",
    "N",
    "T",
    "iota(0)",
    "u64(1)",
    "ctx.lanes",
    "{",
    "}",
    "\n",
    ";",
    "return",
    "\"s\"",
    "[1]",
    "max",
    "arange(3)",
    "if n { 1 } else { 0.5 }",
    "break",
    "",
};

typedef VEC(const char *) Words;

typedef enum WordClass { CLASS_WORD, CLASS_OPERATOR, CLASS_OTHER } WordClass;

static WordClass class_of(char c) {
    if (isalnum((unsigned char)c) || c == '_' || c == '.')
        return CLASS_WORD;
    return c && strchr("+-*/%&|^<>=!", c) ? CLASS_OPERATOR : CLASS_OTHER;
}

static Words split(const char *source) {
    Words words = {0};
    for (const char *at = source; *at;) {
        if (starts_with(at, "//")) {
            at += strcspn(at, "\n");
            continue;
        }
        size_t length = starts_with(at, ":+") ? 2 : 1;
        length = *at == '"' ? 2 + strcspn(at + 1, "\"") : length;
        while (class_of(*at) != CLASS_OTHER && class_of(at[length]) == class_of(*at))
            length++;
        if (*at != ' ')
            vec_push(test_arena(), &words, arena_strndup(test_arena(), at, length));
        at += length;
    }
    return words;
}

/* Mostly a token of the same class, so that many mutants get past the parser. */
static const char *replacement(Rng *rng, const Words *words, const char *old) {
    if (rng_below(rng, 4) == 0)
        return strays[rng_below(rng, COUNT_OF(strays))];
    const char *word = words->items[rng_below(rng, words->count)];
    for (int tries = 0; tries < 8 && class_of(*word) != class_of(*old); tries++)
        word = words->items[rng_below(rng, words->count)];
    return word;
}

static void mutate(Rng *rng, const Words *words, Text *out) {
    int places[3], n_places = 1 + (int)rng_below(rng, 5) / 2;
    for (int i = 0; i < n_places; i++) {
        places[i] = (int)rng_below(rng, words->count);
        if (class_of(*words->items[places[i]]) == CLASS_OTHER)
            places[i] = (int)rng_below(rng, words->count);
    }
    for (int at = 0; at < words->count; at++) {
        const char *word = words->items[at];
        for (int i = 0; i < n_places; i++)
            word = places[i] == at ? replacement(rng, words, word) : word;
        text_printf(out, "%s ", word);
    }
}

/* NULL if the kernel is faulty with the types that are drawn. */
static const Kernel *any_instance(Rng *rng, Arena *arena, const Kernel *kernel) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *types = json_object();
    vec_each (choice, &kernel->types) {
        ElemType elem = choice->allowed.items[rng_below(rng, choice->allowed.count)];
        json_object_set_new(types, choice->name, json_string(elem_name(elem)));
    }
    const Kernel *instance = NULL;
    int r = kernel_instantiate(arena, kernel, types, &diag, &instance);
    cr_assert(r == 0 || diag.notes.count > 0, "%s", diag_message(&diag));
    return instance;
}

static void lower_any_variant(Rng *rng, Arena *arena, const Kernel *kernel, const char *source) {
    static const int64_t sizes[] = {0, 1, 2, 3, 4, 64, 64, INT64_MAX};
    Bindings values = {0};
    vec_each (constant, &kernel->constants)
        bindings_set(&values, arena, constant->name,
                     constant->values.items[rng_below(rng, constant->values.count)]);
    vec_each (param, &kernel->params)
        bindings_set(&values, arena, param->name, sizes[rng_below(rng, COUNT_OF(sizes))]);

    CLEANUP(diag_done) Diag diag = {0};
    IrKernel *ir;
    int r = kernel_lower(arena, kernel, &(Specialisation){&values, &values, 32}, &diag, &ir);
    bool sound = r == 0 || ((r == -EINVAL || r == -ENOSPC) && diag.notes.count > 0);
    for (int i = 0; r == 0 && i < kernel->params.count; i++) {
        const Param *said = &kernel->params.items[i], *done = &ir->plan.params.items[i];
        sound &= said->read >= done->read && said->written >= done->written;
    }
    if (!sound)
        cr_assert_fail("%d, %s\n%s", r, diag_message(&diag), source);
}

/* Gives whether the mutant passes the check. */
static bool try_mutant(Rng *rng, const Words *words) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text source = {0};
    mutate(rng, words, &source);
    const Kernel *kernel;
    int r = check_bytes(&arena, text_string(&source), source.length, &diag, &kernel);
    if (r == 0 && (kernel = any_instance(rng, &arena, kernel)))
        lower_any_variant(rng, &arena, kernel, text_string(&source));
    else if (r < 0 && (r != -EINVAL || diag.notes.count == 0 || diag.notes.items[0].pos.line < 1))
        cr_assert_fail("%d, %s\n%s", r, diag_message(&diag), text_string(&source));
    return r == 0;
}

Test(mutation, every_mutant_gets_an_answer) {
    const char *seeds[] = {own_seeds[0],
                           own_seeds[1],
                           own_seeds[2],
                           own_seeds[3],
                           example_source("attention.tile"),
                           example_source("softmax.tile"),
                           example_source("gemm.tile")};
    const char *scale_text = getenv("TUNERD_TEST_SCALE");
    int64_t scale = 1;
    if (scale_text)
        cr_assert(parse_int64(scale_text, &scale));
    for (size_t i = 0; i < COUNT_OF(seeds); i++) {
        checked(seeds[i]);
        Words words = split(seeds[i]);
        Rng rng = {i};
        int64_t n_mutants = 2000 * scale, n_sound = 0;
        for (int64_t n = 0; n < n_mutants; n++)
            n_sound += try_mutant(&rng, &words);
        cr_expect_gt(n_sound * 20, n_mutants, "too few mutants of seed %zu reach lowering", i);
    }
}
