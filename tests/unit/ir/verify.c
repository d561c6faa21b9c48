#include "compiler/ir/verify.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "tests/unit/ir/sample.h"

TestSuite(verify, .init = sample_start, .fini = sample_end);

static void expect_broken(const char *rule) {
    ir_terminate(b, OP_RETURN, NULL, 0);
    cr_assert_eq(ir_verify(kernel, &diag), -EPROTO);
    cr_assert_not_null(strstr(diag.message, rule), "%s", diag.message);
}

Test(verify, operands_of_different_shapes) {
    ir_binary(b, OP_ADD, sample_load(ir_index(b, 0), 4), sample_load(ir_index(b, 0), 5));
    expect_broken("`add` from line 0 has operands of different types or shapes");
}

Test(verify, an_op_on_the_wrong_kind_of_element) {
    ir_unary(b, OP_EXP, ir_block_id(b, 0));
    expect_broken("does not take this element type");
}

Test(verify, a_store_of_the_wrong_type) {
    sample_store(ir_index(b, 0), ir_block_id(b, 0));
    expect_broken("has a part of the wrong type or rank");
}

Test(verify, a_tile_past_the_limit) {
    sample_load(ir_index(b, 0), IR_MAX_TILE_ELEMENTS + 1);
    expect_broken("out of range");
}

Test(verify, a_dot_whose_shapes_do_not_multiply) {
    IrValue *x = ir_zero(b, (IrType){ELEM_F32, 2, {2, 3}});
    ir_dot(b, x, x, x);
    expect_broken("do not multiply");
}

Test(verify, a_value_used_outside_its_region) {
    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    IrValue *inner = sample_load(ir_index(b, 0), 4);
    ir_terminate(b, OP_BREAK, NULL, 0);
    ir_enter(b, outer);
    ir_loop(b, NULL, 0, body);
    sample_store(ir_index(b, 0), inner);
    expect_broken("not defined before it");
}

Test(verify, a_loop_that_continues_with_too_few_values) {
    IrValue *zero = ir_index(b, 0);
    IrBlock *body = ir_block_new(b), *outer = ir_enter(b, body);
    ir_block_arg(b, body, zero->type);
    ir_terminate(b, OP_CONTINUE, NULL, 0);
    ir_enter(b, outer);
    ir_loop(b, &zero, 1, body);
    expect_broken("passes the wrong values");
}

Test(verify, a_barrier_without_a_cooperative_launch) {
    ir_grid_barrier(b, X);
    expect_broken("needs a cooperative launch");
}
