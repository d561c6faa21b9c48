#include "tests/unit/ir/sample.h"

#include <criterion/criterion.h>
#include <string.h>

#include "compiler/ir/print.h"
#include "compiler/ir/simplify.h"
#include "compiler/ir/verify.h"

Arena arena;
Diag diag;
IrKernel *kernel;
IrBuilder *b;

void sample_start(void) {
    kernel = ir_kernel_new(&arena, "k");
    const Formula *n = formula_name(&arena, "N");
    Params *params = &kernel->plan.params;
    vec_push(&arena, params, {"x", PARAM_TENSOR, ELEM_F32, 1, {n}});
    vec_push(&arena, params, {"y", PARAM_TENSOR, ELEM_F32, 1, {n}});
    vec_push(&arena, params, {"flag", PARAM_SCALAR, ELEM_BOOL});
    vec_push(&arena, params, {"N", PARAM_DIM, ELEM_I64});
    b = arena_new(&arena, IrBuilder);
    *b = ir_builder(kernel);
}

void sample_end(void) {
    arena_done(&arena);
    diag_done(&diag);
}

IrValue *sample_load(IrValue *origin, int64_t extent) {
    return ir_load(b, X, (IrWindow){1, {origin}}, (IrType){.rank = 1, .extents = {extent}});
}

void sample_store(IrValue *origin, IrValue *part) {
    ir_store(b, Y, (IrWindow){1, {origin}}, part);
}

const char *sample_simplified(void) {
    ir_simplify(kernel);
    cr_assert_eq(ir_verify(kernel, &diag), 0, "%s", diag.message);
    CLEANUP(text_done) Text text = {0};
    ir_print(kernel, &text);
    return arena_strdup(&arena, strchr(text.data, '{') + 2);
}
