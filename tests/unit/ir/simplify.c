#include <criterion/criterion.h>
#include <string.h>

#include "tests/unit/ir/sample.h"

TestSuite(simplify, .init = sample_start, .fini = sample_end);

static IrBlock *block_ending(Opcode code, IrValue *const *values, int count) {
    IrBlock *block = ir_block_new(b), *outer = ir_enter(b, block);
    ir_terminate(b, code, values, count);
    ir_enter(b, outer);
    return block;
}

Test(simplify, the_builder_folds_integers_and_shares_equal_values) {
    IrValue *id = ir_block_id(b, 0), *eight = ir_binary(b, OP_SHL, ir_index(b, 1), ir_index(b, 3));
    cr_assert_eq(eight, ir_index(b, 8));
    cr_assert_eq(ir_binary(b, OP_MUL, id, eight), ir_binary(b, OP_MUL, ir_block_id(b, 0), eight));
    cr_assert_eq(ir_binary(b, OP_ADD, id, ir_index(b, 0)), id);
}

Test(simplify, float_arithmetic_is_never_dropped) {
    IrValue *x = sample_load(ir_index(b, 0), 4), *zero = ir_const(b, ELEM_F32, (Scalar){0});
    cr_assert(ir_is(ir_binary(b, OP_MUL, x, zero), OP_MUL));
    cr_assert(ir_is(ir_binary(b, OP_ADD, x, zero), OP_ADD));
    cr_assert_neq(zero, ir_const(b, ELEM_F32, (Scalar){.f = -0.0}));
}

Test(simplify, a_value_from_one_region_is_not_shared_with_another) {
    IrValue *sums[2];
    for (int i = 0; i < 2; i++) {
        IrBlock *outer = ir_enter(b, ir_block_new(b));
        sums[i] = ir_binary(b, OP_ADD, ir_block_id(b, 0), ir_index(b, 1));
        ir_enter(b, outer);
    }
    cr_assert_neq(sums[0], sums[1]);
}

Test(simplify, a_loop_keeps_only_what_changes_and_is_wanted) {
    IrValue *zero = ir_index(b, 0), *tile = sample_load(zero, 4);
    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    IrValue *i = ir_block_arg(b, body, zero->type);
    IrValue *fixed = ir_block_arg(b, body, zero->type),
            *unwanted = ir_block_arg(b, body, zero->type);
    IrValue *sum = ir_block_arg(b, body, tile->type);
    IrOp *both = ir_if(b, ir_param(b, FLAG), block_ending(OP_YIELD, &fixed, 1),
                       block_ending(OP_YIELD, &fixed, 1));
    IrValue *next[] = {ir_result(both), ir_binary(b, OP_ADD, unwanted, i),
                       ir_binary(b, OP_ADD, sum, sample_load(i, 4))};
    ir_terminate(b, OP_CONTINUE, next, 3);
    ir_enter(b, outer);
    IrValue *first[] = {ir_index(b, 7), zero, tile};
    IrOp *loop = ir_for(b, zero, ir_param(b, N), ir_index(b, 4), first, 3, body);
    sample_store(loop->results.items[0], loop->results.items[2]);

    cr_assert_str_eq(sample_simplified(), "  %2 = load x[0] : f32[4]\n"
                                          "  %9 = for 0 to %N step 4 carry %2 : f32[4] (%5, %6) {\n"
                                          "    %7 = load x[%5] : f32[4]\n"
                                          "    %8 = add %6, %7 : f32[4]\n"
                                          "    continue %8\n"
                                          "  }\n"
                                          "  store y[7], %9\n"
                                          "  return\n"
                                          "}\n");
    const Param *params = kernel->plan.params.items;
    cr_assert(params[X].read && !params[X].written && params[Y].written && !params[Y].read);
}

Test(simplify, a_constant_branch_that_returns_ends_the_kernel) {
    IrValue *always = ir_const(b, ELEM_BOOL, (Scalar){.u = 1}), *zero = ir_index(b, 0);
    ir_if(b, always, block_ending(OP_RETURN, NULL, 0), block_ending(OP_YIELD, NULL, 0));
    sample_store(zero, sample_load(zero, 4));
    cr_assert_str_eq(sample_simplified(), "  return\n}\n");
    cr_assert_not(kernel->plan.params.items[Y].written);
}

Test(simplify, a_loop_that_may_never_end_stays) {
    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    ir_if(b, ir_param(b, FLAG), block_ending(OP_BREAK, NULL, 0), block_ending(OP_YIELD, NULL, 0));
    ir_terminate(b, OP_CONTINUE, NULL, 0);
    ir_enter(b, outer);
    ir_loop(b, NULL, 0, body);
    cr_assert_not_null(strstr(sample_simplified(), "loop {\n    if %flag {\n      break\n"));
}

static IrValue *product_plus(IrValue **ret_product) {
    IrType square = {ELEM_F32, 2, {2, 2}};
    IrValue *x = ir_reshape(b, sample_load(ir_index(b, 0), 4), square);
    *ret_product = ir_dot(b, x, x, ir_zero(b, square));
    return ir_binary(b, OP_ADD, x, *ret_product);
}

static void store_flat(IrValue *square) {
    sample_store(ir_index(b, 0), ir_reshape(b, square, (IrType){.rank = 1, .extents = {4}}));
}

Test(simplify, a_dot_takes_over_the_sum_that_it_is_added_to) {
    IrValue *product;
    store_flat(product_plus(&product));
    const char *text = sample_simplified();
    cr_assert(strstr(text, "dot %3, %3, %3") && !strstr(text, "add"), "%s", text);
}

Test(simplify, a_dot_with_another_reader_is_not_computed_twice) {
    IrValue *product;
    store_flat(product_plus(&product));
    store_flat(product);
    const char *text = sample_simplified();
    cr_assert(strstr(text, "add") && !strstr(strstr(text, "dot") + 1, "dot"), "%s", text);
}
