#include "compiler/llvm/tables.h"

#include <stdio.h>

#include "compiler/llvm/access.h"

enum {
    GLOBAL_SPACE = 1, /* LLVM's address spaces, for both makers of GPUs */
    CONSTANT_SPACE = 4,
    CONSTANT_BANK_BYTES = 64 << 10, /* all that PTX allows a module */
    TABLE_ALIGNMENT = 16,
    SLACK_BYTES = 128, /* zeros at the end: what is outside reads them, as may a whole vector */
};

static int64_t table_bytes(const IrTable *table) {
    return table->count * elem_bytes(table->elem);
}

static unsigned space_of(const Emitter *e, const IrKernel *kernel, int entry) {
    if (e->target->family == FAMILY_CPU)
        return 0;
    int64_t end = 0;
    for (int i = 0; i <= entry; i++)
        end += table_bytes(&kernel->tables.items[i]) + SLACK_BYTES + TABLE_ALIGNMENT;
    return end <= CONSTANT_BANK_BYTES ? CONSTANT_SPACE : GLOBAL_SPACE;
}

static LLVMValueRef address_of(Emitter *e, const IrKernel *kernel, int entry) {
    char name[32];
    snprintf(name, sizeof name, "$table%d", entry);
    LLVMValueRef global = LLVMGetNamedGlobal(e->module, name);
    if (global)
        return global;
    const IrTable *table = &kernel->tables.items[entry];
    CLEANUP(text_done) Text bytes = {0};
    text_append(&bytes, table->data, table_bytes(table));
    text_append(&bytes, (char[SLACK_BYTES]){0}, SLACK_BYTES);
    LLVMValueRef contents = LLVMConstStringInContext2(e->context, bytes.data, bytes.length, true);
    global = LLVMAddGlobalInAddressSpace(e->module, LLVMTypeOf(contents), name,
                                         space_of(e, kernel, entry));
    LLVMSetInitializer(global, contents);
    LLVMSetGlobalConstant(global, true);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetAlignment(global, TABLE_ALIGNMENT);
    return global;
}

/* A table of 32-bit elements that fills at most two registers is permuted there, which takes a
 * fraction of a gather's time. */
static LLVMValueRef permute(Emitter *e, const IrTable *table, LLVMValueRef base,
                            LLVMValueRef index) {
    int lanes = emit_lanes(index);
    const char *name = lanes == 8 ? "llvm.x86.avx2.permd" : "llvm.x86.avx512.permvar.si.512";
    LLVMValueRef found = LLVMConstNull(LLVMTypeOf(index));
    for (int first = (int)(table->count - 1) / lanes * lanes; first >= 0; first -= lanes) {
        LLVMValueRef part = emit_offset(e, base, emit_i64(e, first), sizeof(int32_t));
        LLVMValueRef args[] = {access_load(e, part, ELEM_I32, lanes, TABLE_ALIGNMENT), index};
        LLVMValueRef is_here =
            emit_compare(e, LLVMIntSLT, index, emit_splat(e, emit_i32(e, first + lanes), lanes));
        found = emit_choose(e, is_here, emit_intrinsic(e, name, NULL, 0, args, 2), found);
    }
    return LLVMBuildBitCast(e->builder, found, emit_type(e, table->elem, lanes), "");
}

LLVMValueRef table_lookup(Emitter *e, const IrKernel *kernel, int entry, LLVMValueRef index) {
    const IrTable *table = &kernel->tables.items[entry];
    int lanes = emit_lanes(index), bytes = elem_bytes(table->elem);
    LLVMValueRef base = address_of(e, kernel, entry);
    LLVMValueRef count = emit_splat(e, emit_i64(e, table->count), lanes);
    index = emit_choose(e, emit_compare(e, LLVMIntULT, index, count), index, count);
    index = LLVMBuildTrunc(e->builder, index, emit_type(e, ELEM_I32, lanes), "");
    if (bytes == 4 && (lanes == 8 || lanes == 16) && 32 * lanes <= e->target->vector_bits &&
        table->count <= 2 * lanes)
        return permute(e, table, base, index);
    LLVMValueRef address =
        LLVMBuildGEP2(e->builder, access_type(e, table->elem, 1), base, &index, 1, "");
    return lanes == 1 ? access_load(e, address, table->elem, 1, bytes)
                      : access_gather(e, address, table->elem);
}
