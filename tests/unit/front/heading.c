/* Type parameters, computed extents, strides, and the attributes for one back end. */
#include <errno.h>

#include "base/json.h"
#include "tests/unit/front/snippets.h"

#define SCALE                                                                                  \
    "kernel k<E, I in [i8, i32]>(x: tensor<E>[4], by: I) { var t: tile<E>[4] = x; x[:] = t * " \
    "E(by) }"

/* Gives the instance's parameter types, or the error. */
static const char *instance_of(const char *source, const char *types) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *json = json_loads(types, JSON_DECODE_ANY, NULL);
    const Kernel *open = checked(source), *instance;
    if (kernel_instantiate(test_arena(), open, json, &diag, &instance) < 0)
        return arena_strdup(test_arena(), diag_message(&diag));
    expect_text(instance->id.hex, open->id.hex, "the id");
    IrKernel *ir;
    cr_assert_eq(kernel_lower(test_arena(), instance, &(Specialisation){0}, &diag, &ir), 0);
    const char *list = "";
    vec_each (param, &ir->plan.params)
        list = arena_format(test_arena(), "%s%s%s", list, *list ? " " : "", elem_name(param->type));
    return list;
}

Test(heading, the_request_chooses_types) {
    expect_text(instance_of(SCALE, "{\"I\": \"i8\", \"E\": \"BF16\"}"), "bf16 i8",
                "any order and case");
    expect_text(instance_of("kernel k<E in [f64]>(x: E) { }", "{}"), "f64", "the only choice");
    expect_text(instance_of("fn zero() = { var z: E = 0; bitcast(z, E) }\nkernel k<E>(x: "
                            "tensor<E>[1]) { x[0] = zero() }",
                            "{\"E\": \"u16\"}"),
                "u16", "in a fn");
    expect_text(instance_of(SCALE, "{\"E\": \"f32\"}"),
                "kernel k is generic, so types must give I: one of i8, i32", "missing");
    expect_text(instance_of(SCALE, "{\"E\": \"f32\", \"I\": \"f32\"}"),
                "type I of kernel k cannot be \"f32\"; it can be i8, i32", "not listed");
    expect_text(instance_of(SCALE, "{\"T\": \"f32\"}"),
                "kernel k has no type parameter T; it has E, I", "unknown");
    expect_text(instance_of(SCALE, "[]"), "types must be a JSON object", "no object");
}

Test(heading, a_generic_kernel_is_sound_if_one_choice_is) {
    const char *masks =
        "kernel k<A, B>(x: tensor<A>[1], y: B) { x[0] &= 1; x[0] = bitcast(y, f64) }";
    expect_text(instance_of(masks, "{\"A\": \"u8\", \"B\": \"i64\"}"), "u8 i64", "a sound choice");
    expect_text(instance_of(masks, "{\"A\": \"f16\", \"B\": \"i64\"}"),
                "line 1, column 46: '&' cannot be applied to f16 and an integer literal (with A = "
                "f16, B = i64)",
                "a faulty one");
    source_says("kernel k<E>(x: tensor<E>[1]) { x[0] &= z }", "1:40: unknown name 'z'");
    const char *message;
    cr_expect_eq(lowering_error(masks, "", &message), -EINVAL);
    expect_contains(message, "its types are not chosen");
}

static void has_member(const char *source, const char *member, const char *wanted) {
    json_auto_t *document = kernel_heading_to_json(checked(source));
    CLEANUP(freep) char *found = json_canonical(json_object_get(document, member));
    expect_contains(found, wanted);
}

Test(heading, the_document) {
    has_member(SCALE, "types", "\"I\":[\"i8\",\"i32\"]");
    has_member(SCALE, "params", "\"type\":\"E\"");
    has_member("@export(entry) kernel k() { }", "symbol", "\"entry\"");
    has_member("@key(N = pow2, seed = ignore) kernel k(x: tensor<f32>[N], seed: u64) { }", "key",
               "{\"N\":\"pow2\",\"seed\":\"ignore\"}");
    has_member("@inline(never) fn f(a) = a\n@intrinsic(cpu = \"llvm.fabs.f32\") fn g(a) = "
               "a\nkernel k(a: f32) { f(a) }",
               "unsafe", "[]");
    has_member("@unchecked kernel k() { }", "unsafe", "[\"@unchecked\"]");
    has_member("@intrinsic(cpu = \"llvm.fabs.f32\") fn g(a) = abs(a)\nfn apply(f) = f(1.0)\n"
               "kernel k(n: i32) { if false { apply(g); assume(n, at_least = 0) } }",
               "unsafe", "[\"assume\",\"@intrinsic\"]");
}

Test(heading, computed_extents_and_strides) {
    double offsets[] = {1, 4, 9, 16}, gaps[3] = {0};
    run_kernel("kernel k(at: tensor<i32>[N + 1], gap: tensor<i32>[N]) {\n"
               "  let i = ctx.block.x; gap[i] = at[i + 1] - at[i] + at[N + 1] }",
               "N=3", (double *[]){offsets, gaps});
    cr_expect(gaps[0] == 3 && gaps[1] == 5 && gaps[2] == 7);

    double matrix[] = {1, 2, -1, 3, 4}, sums[2] = {0};
    run_kernel("kernel k(a: tensor<f32>[M, ceil_div(K, 2)] strides [LD, 1], s: tensor<f32>[M]) {\n"
               "  s[:] = reduce_sum(a, 1) }",
               "M=2,K=3,LD=3", (double *[]){matrix, sums});
    cr_expect(sums[0] == 3 && sums[1] == 7);
    cr_expect(kernel_constant_is_extent(
        checked("@autotune(S in [2]) kernel k(a: tensor<f32>[N] strides [S]) { }"), "S"));
}

static IrHints hints_on(const char *name, const char *attributes) {
    CLEANUP(diag_done) Diag diag = {0};
    Specialisation how = {values_of("T=64"), .warp_lanes = 32};
    cr_assert_eq(target_find(name, &diag, &how.target), 0);
    IrKernel *ir;
    const Kernel *kernel = checked(
        arena_format(test_arena(), "@autotune(T in [32, 64]) %s kernel k() { }", attributes));
    cr_assert_eq(kernel_lower(test_arena(), kernel, &how, &diag, &ir), 0, "%s",
                 diag_message(&diag));
    return ir->hints;
}

Test(heading, on_sets_values_for_one_architecture) {
    const char *both =
        "@launch(96, 2) @on(sm_90, ctas = 2, threads = T * 2) @on(\"x86-64-v3\", max_regs = 32)";
    IrHints hopper = hints_on("sm_90", both), ampere = hints_on("sm_80", both);
    cr_expect(hopper.threads == 128 && hopper.cluster_blocks == 2 && hopper.min_blocks == 2);
    cr_expect(ampere.threads == 96 && ampere.cluster_blocks == 0 && ampere.max_registers == 0);
    cr_expect_eq(hints_on("x86-64-v3", both).max_registers, 32);
}

Test(heading, hints) {
    IrHints hints = hints_on("sm_80", "@vector(T * 4) @unchecked @tensorcore(tf32, sync)");
    cr_expect(hints.vector_bits == 256 && hints.unchecked);
    cr_expect(hints.tensorcore == MATRIX_SYNC && hints.f32_factors == ELEM_TF32);
}

Test(heading, faults) {
    source_says("kernel k<f32>() { }",
                "1:10: 'f32' is a type already; a type parameter needs a new name");
    source_says("kernel k<E, E>() { }", "1:13: there are two type parameters named 'E'");
    source_says("kernel k<E in []>() { }", "1:10: 'E' needs at least one type");
    source_says("kernel k<E in [f33]>() { }", "1:16: unknown type 'f33'; did you mean 'f32'?");
    source_says("kernel k<Elem>(x: tensor<Elen>[1]) { }",
                "1:26: unknown type 'Elen'; did you mean 'Elem'?");
    source_says("kernel k(x: tensor<f32>[M, N] strides [1]) { }",
                "1:31: a tensor of rank 2 has as many strides, not 1");
    source_says("kernel k(x: tensor<f32>[M] strides [-1]) { }",
                "1:37: a stride cannot be negative");
    source_says("kernel k(x: tensor<f32>[n + 1], n: i32) { }",
                "1:25: 'n' names both a parameter and a dimension");
    says("@export(1) $", "1:9: @export takes a name, as in @export(my_gemm)");
    says("@key(N = round) $", "1:10: @key takes 'ignore' or 'pow2'");
    says("@key(N = pow2, N = ignore) $", "1:16: @key names 'N' twice");
    says("@key(cont = ignore) $", "1:6: unknown name 'cont'; did you mean 'count'?");
    says("@key(N = pow2) $x[:] = 0",
         "2:3: dimension N decides a tile's extent, so @key cannot let its values share a result");
    says("@vector(384) $", "1:9: @vector's bits must be 128, 256 or 512, not 384");
    says("@on(sm_90, ctas = 3) $", "1:19: @on's ctas must be 1, 2, 4 or 8, not 3");
    says("@on(sm_80, ctas = 2) $",
         "1:12: sm_80 has no thread-block clusters; they need sm_90 or later");
    says("@on(sm_90, warps = 2) $",
         "1:12: after the architecture, @on takes ctas =, threads =, min_blocks = and max_regs =");
    says("@on(sm_90, ctas = 2) @on(SM_90, ctas = 2) $", "1:26: @on is given twice for SM_90");
    expect_contains(faults_of("@on(sm_9, ctas = 2) kernel k() { }"), "sm_90");
    says("@shared(tiel) $var tile = m",
         "1:9: @shared names 'tiel', but no tile is declared so; did you mean 'tile'?");
    says("@shared(wide) $x[:2] = softmax(x[:2])",
         "1:9: @shared names 'wide', but no tile is declared so");
    says("@registers(t) @shared(t) $var t = m",
         "1:23: 't' cannot be in both @registers and @shared");
}
