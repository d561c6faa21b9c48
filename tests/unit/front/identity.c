/* Kernel ids are kept in stores and lock files. If a test here fails, the code is wrong. */
#include <string.h>

#include "tests/unit/front/harness.h"

#define HALF "fn half(v) = v * 0.5\n"
#define PUT "fn put(t, v) { t[0 :+ T] = half(v) }\n"
#define TUNED "@autotune(T in [16, 64])\n"
#define LAUNCHED "@launch(128)\n"
#define KERNEL "kernel k(y: tensor<f32>[N]) {\n  let a = 255\n  if a > 0 { put(y, a) }\n}\n"

static const char *id_of(const char *source) {
    return checked(source)->id.hex;
}

Test(identity, is_the_hash_of_the_documented_form) {
    static const char form[] =
        "tile\n"
        "@ autotune ( T in [ 16 , 64 ] ) \n"
        "@ launch ( 128 ) \n"
        "kernel k ( y : tensor < f32 > [ N ] ) { let a = 255 ; if a > 0 { put ( y , a ) ; } } \n"
        "fn half ( v ) = v * #3fe0000000000000 ; \n"
        "fn put ( t , v ) { t [ 0 :+ T ] = half ( v ) ; } \n";
    Digest wanted = hash_bytes(form, strlen(form));
    expect_text(id_of(HALF PUT TUNED LAUNCHED KERNEL), wanted.hex, form);
}

Test(identity, golden) {
    expect_text(id_of("kernel k() { }"),
                "4a798f1f926abb9bb93e0319c9d3d1a3649c309b1e64efa760df3882ac846707",
                "the least kernel");
    expect_text(id_of("@grid(2) @require(N > 1) kernel every(y: tensor<i32>[N], on: bool) {\n"
                      "  var t: tile<i32>[2]; var s: u8 = 0x10\n"
                      "  for<unroll 2> i in range(0, N, 2) {\n"
                      "    if !on { continue } else if i >= 9 { break } else { t[:] <<= ~s }\n"
                      "  }\n"
                      "  while false || (1e-3 != 2.) { return }\n"
                      "  y[ctx.block.x : ctx.block.x + 2] -= t[0:]\n"
                      "}"),
                "b651ee77151865b250618af91aa0b2b72b93a00133da84f835bad8d022b17351", "every form");
}

Test(identity, ignores_how_a_kernel_is_laid_out) {
    static const char *const same[] = {
        LAUNCHED TUNED KERNEL PUT HALF,
        "fn unused(v) = v\n" HALF TUNED LAUNCHED KERNEL "kernel other() { }\n" PUT,
        "\xef\xbb\xbf// \xe2\x82\xac\r\nfn half(v,)=v*5e-1;fn put(t,v){t[0:+T,]=half(v);;}\r\n"
        "@autotune(T in[0x10,64,],)@launch(128)kernel k(\r\n\ty:tensor<f32>[N],\r\n)\r\n"
        "{let a=0xFF;if a>0\r\n{put(y,a,)// note\r\n};}",
    };
    for (size_t i = 0; i < COUNT_OF(same); i++)
        expect_text(id_of(same[i]), id_of(HALF PUT TUNED LAUNCHED KERNEL), same[i]);
}

Test(identity, follows_what_a_kernel_means) {
    static const char *const different[] = {
        HALF PUT TUNED LAUNCHED KERNEL,
        HALF PUT TUNED KERNEL,
        HALF PUT "@autotune(T in [16, 32])" LAUNCHED KERNEL,
        "fn half(v) = v * 0.50000000001\n" PUT TUNED LAUNCHED KERNEL,
        "fn half(v) = v * 2\n" PUT TUNED LAUNCHED KERNEL,
        "fn half(v) = v * 2.0\n" PUT TUNED LAUNCHED KERNEL,
        "kernel k(y: tensor<f32>[N]) { }",
        "kernel k(y: tensor<f16>[N]) { }",
        "kernel k(y: tensor<f32>[N]) { y[0] = exp(1) }",
        "kernel k(y: tensor<f32>[N]) { y[0] = exp(1) }\nfn exp(v) = v",
    };
    for (size_t i = 0; i < COUNT_OF(different); i++)
        for (size_t j = 0; j < i; j++)
            cr_expect_not(streq(id_of(different[i]), id_of(different[j])), "%zu and %zu", i, j);
}

Test(identity, covers_consts_and_fns_that_are_passed) {
    static const char form[] = "tile\n"
                               "kernel k < E in [ f32 ] > ( y : tensor < E > [ W ] ) { y [ 0 ] = "
                               "reduce ( y , 0 , Z , f , keep = true ) ; } \n"
                               "@ inline ( always ) @ intrinsic ( cpu = \"llvm.maxnum.f32\" ) fn g "
                               "( a , b ) = max ( a , b ) ; \n"
                               "const W = 4 ; \n"
                               "const Z : f32 = 0 ; \n"
                               "fn f ( a , b ) = { g ( a , b ) ; } ; \n";
    Digest wanted = hash_bytes(form, strlen(form));
    expect_text(
        id_of("const Z: f32 = 0\nconst UNUSED = 1\nconst W = 4\nfn f(a, b) = { g(a, b) }\n"
              "@intrinsic(cpu = \"llvm.maxnum.f32\") @inline(always) fn g(a, b) = max(a, b)\n"
              "kernel k<E in [f32]>(y: tensor<E>[W]) { y[0] = reduce(y, 0, Z, f, keep = true) }"),
        wanted.hex, form);
}

Test(identity, leaves_out_a_fn_that_only_shares_a_name_with_a_value) {
#define USES_A_VALUE HALF "kernel k(y: tensor<f32>[1], scale: f32) { y[0] = half(scale) }\n"
    expect_text(id_of(USES_A_VALUE "fn scale(v) = v\nconst y = 1"), id_of(USES_A_VALUE), "a value");
}
