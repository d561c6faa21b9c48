#include "tests/unit/gpu/kernels.h"

#include <criterion/criterion.h>

const char *product(const char *attributes, const char *elem, int depth) {
    const char *sums = elem[0] == 'i' ? "i32" : "f32";
    return arena_format(&arena,
                        "%1$s kernel k(P: tensor<%2$s>[M, D], Q: tensor<%2$s>[D, N],\n"
                        "              R: tensor<%3$s>[M, N]) {\n"
                        "  let i = ctx.block.x * 128; let j = ctx.block.y * 128\n"
                        "  var t: tile<%3$s>[128, 128] = 0\n"
                        "  for d in range(0, D, %4$d) {\n"
                        "    t += dot(P[i :+ 128, d :+ %4$d], Q[d :+ %4$d, j :+ 128])\n"
                        "  }\n"
                        "  R[i :+ 128, j :+ 128] = t\n"
                        "}",
                        attributes, elem, sums, depth);
}

const char *attention(const char *attributes) {
    return arena_format(&arena,
                        "%s @launch(128) @aligned(R = 64, S = 64) @dynshared\n"
                        "kernel k(Q: tensor<f16>[R, 64], K: tensor<f16>[S, 64],\n"
                        "         V: tensor<f16>[S, 64], O: tensor<f32>[R, 64]) {\n"
                        "  var q = Q[ctx.block.x * 64 :+ 64, :]\n"
                        "  var total: tile<f32>[64, 1] = 0\n"
                        "  var sum: tile<f32>[64, 64] = 0\n"
                        "  for s in range(0, S, 64) {\n"
                        "    let p = exp(dot_t(q, K[s :+ 64, :]))\n"
                        "    total += rowsum(p)\n"
                        "    sum += dot(p, V[s :+ 64, :])\n"
                        "  }\n"
                        "  O[ctx.block.x * 64 :+ 64, :] = sum / total\n"
                        "}",
                        attributes);
}

const char *on_rows(const char *attributes, int columns, const char *body) {
    return arena_format(&arena,
                        "%1$s kernel k(X: tensor<f32>[M, %2$d], Y: tensor<f32>[M, %2$d]) {\n"
                        "  let r = ctx.block.x * 8\n  %3$s\n}",
                        attributes, columns, body);
}

Target *target_named(const char *name) {
    Target *target = NULL;
    cr_assert_eq(target_select(&arena, name, &diag, &target), 0, "%s", diag.message);
    return target;
}

int try_for(const char *source, const Target *target, EmitKind emit, Artifact *ret_artifact) {
    return compile_kernel(source_lower(source), &(CompileOptions){.target = target, .emit = emit},
                          &diag, ret_artifact);
}

Artifact compile_for(const char *source, const Target *target, EmitKind emit) {
    Artifact artifact;
    cr_assert_eq(try_for(source, target, emit, &artifact), 0, "%s", diag.message);
    return artifact;
}
