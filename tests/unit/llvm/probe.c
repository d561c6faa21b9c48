#include "tests/unit/llvm/probe.h"

#include <criterion/criterion.h>

typedef void ProbeEntry(const void *x, const void *y, void *results);

void probe_add(Probe *probe, Opcode code, ElemType to) {
    cr_assert_lt(probe->n_ops, PROBE_MAX_OPS);
    probe->ops[probe->n_ops++] = (ProbeOp){code, to};
}

static ElemType in_memory(ElemType elem) {
    return elem == ELEM_BOOL ? ELEM_U8 : elem;
}

static LLVMValueRef load(Emitter *e, const Probe *probe, LLVMValueRef from) {
    LLVMTypeRef type = emit_type(e, in_memory(probe->from), probe->lanes);
    LLVMValueRef value = LLVMBuildLoad2(e->builder, type, from, "");
    LLVMSetAlignment(value, 1);
    return emit_convert(e, value, in_memory(probe->from), probe->from);
}

void probe_emit(const Probe *probe, EmitKind kind, Text *out) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(emitter_done) Emitter e = {0};
    cr_assert_eq(emitter_init(&e, probe->target, &diag), 0, "%s", diag_message(&diag));
    LLVMTypeRef params[] = {e.pointer, e.pointer, e.pointer};
    LLVMValueRef function = emit_function(&e, "probe", e.void_type, params, 3);
    LLVMValueRef operands[3] = {NULL, load(&e, probe, LLVMGetParam(function, 0))};
    operands[2] = load(&e, probe, LLVMGetParam(function, 1));
    operands[0] = emit_elementwise(&e, OP_LT, probe->from, ELEM_BOOL, operands + 1);

    for (int i = 0; i < probe->n_ops; i++) {
        ProbeOp op = probe->ops[i];
        LLVMValueRef value =
            emit_elementwise(&e, op.code, probe->from, op.to, operands + (op.code != OP_SELECT));
        value = emit_convert(&e, value, op.to, in_memory(op.to));
        LLVMValueRef offset = emit_i64(&e, i * sizeof(Lanes));
        LLVMValueRef at = LLVMBuildGEP2(e.builder, e.i8, LLVMGetParam(function, 2), &offset, 1, "");
        LLVMSetAlignment(LLVMBuildStore(e.builder, value, at), 1);
    }
    LLVMBuildRetVoid(e.builder);
    int r = emitter_finish(&e, "default<O2>", kind, &diag, out);
    cr_assert_eq(r, 0, "%s", diag_message(&diag));
}

static void compile(Probe *probe) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text code = {0};
    probe_emit(probe, EMIT_BIN, &code);
    int r = jit_load(code.data, code.length, "probe", &diag, &probe->object);
    cr_assert_eq(r, 0, "%s", diag_message(&diag));
}

void probe_run(Probe *probe, const Scalar *x, const Scalar *y, Lanes *results) {
    if (!probe->object)
        compile(probe);
    Lanes stored_x, stored_y, stored[PROBE_MAX_OPS];
    for (int lane = 0; lane < probe->lanes; lane++) {
        scalar_store(stored_x, lane, probe->from, x[lane]);
        scalar_store(stored_y, lane, probe->from, y[lane]);
    }
    ProbeEntry *entry = (ProbeEntry *)jit_address(probe->object);
    entry(stored_x, stored_y, stored);
    for (int i = 0; i < probe->n_ops; i++)
        for (int lane = 0; lane < probe->lanes; lane++)
            results[i][lane] = scalar_load(stored[i], lane, probe->ops[i].to);
}

void probe_done(Probe *probe) {
    jit_free(TAKE(probe->object));
}
