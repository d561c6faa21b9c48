/* The instructions that only compute: arithmetic, casts, addresses, and the parts of vectors. */
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/machine/memory.h"

static const char *const operation_names[] = {
    [LLVMAdd] = "add",       [LLVMSub] = "sub",         [LLVMMul] = "mul",
    [LLVMUDiv] = "udiv",     [LLVMSDiv] = "sdiv",       [LLVMURem] = "urem",
    [LLVMSRem] = "srem",     [LLVMShl] = "shl",         [LLVMLShr] = "lshr",
    [LLVMAShr] = "ashr",     [LLVMAnd] = "and",         [LLVMOr] = "or",
    [LLVMXor] = "xor",       [LLVMFAdd] = "fadd",       [LLVMFSub] = "fsub",
    [LLVMFMul] = "fmul",     [LLVMFDiv] = "fdiv",       [LLVMFRem] = "frem",
    [LLVMFNeg] = "fneg",     [LLVMFPToSI] = "fptosi",   [LLVMFPToUI] = "fptoui",
    [LLVMSIToFP] = "sitofp", [LLVMUIToFP] = "uitofp",   [LLVMFPExt] = "fpext",
    [LLVMSExt] = "sext",     [LLVMFPTrunc] = "fptrunc",
};

static Row element(Rows rows, int index) {
    return rows.at[MIN(index, rows.count - 1)];
}

static Rows apply(Decoder *d, const char *name, Op op, const Rows *in, int n_in, int count) {
    Rows out = rows_new(d, count);
    for (int i = 0; i < count; i++) {
        Row rows[3] = {0};
        for (int j = 0; j < n_in; j++)
            rows[j] = element(in[j], i);
        out.at[i] = emit_lanewise(d, name, op, rows);
    }
    return out;
}

Rows decode_elementwise(Decoder *d, LLVMValueRef value, const char *name, int64_t number) {
    Rows in[3];
    int n_in = operation_find(name)->n_in;
    for (int i = 0; i < 3; i++)
        in[i] = operand_rows(d, value, MIN(i, n_in - 1));
    Op op = {.kind = kind_of(d, LLVMTypeOf(value)), operand_kind(d, value, 0), number};
    return apply(d, name, op, in, 3, count_rows(d, LLVMTypeOf(value)));
}

static Rows decode_select(Decoder *d, LLVMValueRef value) {
    Rows in[] = {operand_rows(d, value, 0), operand_rows(d, value, 1), operand_rows(d, value, 2)};
    return apply(d, "select", (Op){.kind = INTEGER(64)}, in, 3, in[1].count);
}

static Rows decode_comparison(Decoder *d, LLVMValueRef value) {
    static const uint8_t outcomes[] = {
        [LLVMIntEQ] = OUTCOME_EQUAL,    [LLVMIntNE] = OUTCOME_LESS | OUTCOME_GREATER,
        [LLVMIntUGT] = OUTCOME_GREATER, [LLVMIntUGE] = OUTCOME_GREATER | OUTCOME_EQUAL,
        [LLVMIntULT] = OUTCOME_LESS,    [LLVMIntULE] = OUTCOME_LESS | OUTCOME_EQUAL,
    };
    LLVMIntPredicate predicate = LLVMGetICmpPredicate(value);
    bool is_signed = predicate >= LLVMIntSGT;
    int wanted = outcomes[is_signed ? predicate - LLVMIntSGT + LLVMIntUGT : predicate];
    if (operand_kind(d, value, 0).bits > 64)
        return decode_wide(d, value, LLVMICmp, wanted | (is_signed ? COMPARE_SIGNED : 0));
    return decode_elementwise(d, value, is_signed ? "icmp.signed" : "icmp", wanted);
}

/* Some bits of the rows laid end to end, with zeros past the last. */
static Row slice(Decoder *d, Rows rows, int row_bits, int first_bit, int bits) {
    if (first_bit % row_bits == 0 && first_bit / row_bits < rows.count && bits == row_bits)
        return rows.at[first_bit / row_bits];
    Row result = row_constant(d, 0);
    for (int done = 0; done < bits && (first_bit + done) / row_bits < rows.count;) {
        int from = (first_bit + done) % row_bits, width = MIN(row_bits - from, bits - done);
        Op op = {.kind = INTEGER(64), .number = field_number(from, width, done)};
        result =
            emit_lanewise(d, "field", op, (Row[]){result, rows.at[(first_bit + done) / row_bits]});
        done += width;
    }
    return result;
}

/* A bitcast, or one integer cut or extended with zeros. */
static Rows repack(Decoder *d, LLVMValueRef value) {
    Rows in = operand_rows(d, value, 0), out = rows_new(d, count_rows(d, LLVMTypeOf(value)));
    int from = MIN(operand_kind(d, value, 0).bits, 64), bits = kind_of(d, LLVMTypeOf(value)).bits;
    for (int i = 0; i < out.count; i++)
        out.at[i] = bits > 64 ? slice(d, in, from, 64 * i, MIN(bits - 64 * i, 64))
                              : slice(d, in, from, bits * i, bits);
    return out;
}

static Rows resize(Decoder *d, LLVMValueRef value) {
    int from = operand_kind(d, value, 0).bits, to = kind_of(d, LLVMTypeOf(value)).bits;
    return MAX(from, to) > 64 ? repack(d, value)
           : to >= from       ? operand_rows(d, value, 0)
                              : decode_elementwise(d, value, "move", 0);
}

static Rows cast_space(Decoder *d, LLVMValueRef value) {
    LLVMTypeRef from = LLVMTypeOf(LLVMGetOperand(value, 0));
    if (kind_of(d, from).bits == 64)
        return resize(d, value);
    bool is_lds = LLVMGetPointerAddressSpace(from) == SPACE_LDS;
    Row base = row_constant(d, aperture_base(is_lds ? APERTURE_LDS : APERTURE_PRIVATE));
    Rows in[] = {operand_rows(d, value, 0), {&base, 1}};
    return apply(d, "or", (Op){.kind = INTEGER(64)}, in, 2, in[0].count);
}

static Rows decode_address(Decoder *d, LLVMValueRef value) {
    LLVMTypeRef type = LLVMGetGEPSourceElementType(value);
    Rows in[2] = {operand_rows(d, value, 0), operand_rows(d, value, 0)};
    for (int i = 1; i < LLVMGetNumOperands(value); i++) {
        Op op = {.kind = kind_of(d, LLVMTypeOf(value)), operand_kind(d, value, i)};
        if (i > 1 && LLVMGetTypeKind(type) == LLVMStructTypeKind) {
            int member = operand_number(d, value, i);
            op.number = LLVMOffsetOfElement(d->layout, type, member);
            in[1] = rows_single(d, row_constant(d, 1));
            type = LLVMStructGetTypeAtIndex(type, member);
        } else {
            type = i > 1 ? LLVMGetElementType(type) : type;
            op.number = LLVMABISizeOfType(d->layout, type);
            in[1] = operand_rows(d, value, i);
        }
        in[0] = apply(d, "index", op, in, 2, count_rows(d, LLVMTypeOf(value)));
    }
    return in[0];
}

static Row poison_row(Decoder *d, LLVMValueRef value) {
    return row_constant(d, POISON & low_bits(kind_of(d, LLVMTypeOf(value)).bits));
}

/* `yes` in the lanes whose index is `wanted`. */
static Row where_index_is(Decoder *d, Row index, int wanted, Row yes, Row no) {
    Row number = row_constant(d, wanted);
    if (index < 0)
        return index == number ? yes : no;
    Op equal = {.kind = INTEGER(1), INTEGER(64), OUTCOME_EQUAL};
    return compute(d, "select", 64, emit_lanewise(d, "icmp", equal, (Row[]){index, number}), yes,
                   no);
}

static Rows extract_element(Decoder *d, LLVMValueRef value) {
    Rows vector = operand_rows(d, value, 0);
    Row index = *operand_rows(d, value, 1).at, result = poison_row(d, value);
    for (int i = 0; i < vector.count; i++)
        result = where_index_is(d, index, i, vector.at[i], result);
    return rows_single(d, result);
}

static Rows insert_element(Decoder *d, LLVMValueRef value) {
    Rows vector = operand_rows(d, value, 0), out = rows_new(d, vector.count);
    Row new = *operand_rows(d, value, 1).at, index = *operand_rows(d, value, 2).at;
    for (int i = 0; i < vector.count; i++)
        out.at[i] = where_index_is(d, index, i, new, vector.at[i]);
    return out;
}

static Rows shuffle(Decoder *d, LLVMValueRef value) {
    Rows first = operand_rows(d, value, 0), second = operand_rows(d, value, 1);
    Rows out = rows_new(d, LLVMGetNumMaskElements(value));
    for (int i = 0; i < out.count; i++) {
        int pick = LLVMGetMaskValue(value, i);
        out.at[i] = pick < 0             ? poison_row(d, value)
                    : pick < first.count ? first.at[pick]
                                         : second.at[pick - first.count];
    }
    return out;
}

/* The first row of the member that an extractvalue or an insertvalue names. */
static int member_row(Decoder *d, LLVMValueRef value) {
    LLVMTypeRef type = LLVMTypeOf(LLVMGetOperand(value, 0));
    int row = 0;
    for (unsigned depth = 0; depth < LLVMGetNumIndices(value) && !d->failed; depth++) {
        unsigned member = LLVMGetIndices(value)[depth];
        for (unsigned i = 0; i < member; i++)
            row += count_rows(d, LLVMStructGetTypeAtIndex(type, i));
        type = LLVMStructGetTypeAtIndex(type, member);
    }
    return row;
}

static Rows extract_member(Decoder *d, LLVMValueRef value) {
    Rows whole = operand_rows(d, value, 0);
    return (Rows){whole.at + member_row(d, value), count_rows(d, LLVMTypeOf(value))};
}

static Rows insert_member(Decoder *d, LLVMValueRef value) {
    Rows whole = operand_rows(d, value, 0), member = operand_rows(d, value, 1);
    whole.at = arena_copy(&d->arena, whole.at, whole.count * sizeof(Row));
    if (!d->failed)
        memcpy(whole.at + member_row(d, value), member.at, member.count * sizeof(Row));
    return whole;
}

Rows decode_expression(Decoder *d, LLVMValueRef value, LLVMOpcode opcode) {
    switch (opcode) {
    case LLVMSelect:
        return decode_select(d, value);
    case LLVMICmp:
        return decode_comparison(d, value);
    case LLVMFCmp:
        return decode_elementwise(d, value, "fcmp", LLVMGetFCmpPredicate(value));
    case LLVMFreeze:
        return operand_rows(d, value, 0);
    case LLVMBitCast:
        return repack(d, value);
    case LLVMTrunc:
    case LLVMZExt:
    case LLVMPtrToInt:
    case LLVMPtrToAddr:
    case LLVMIntToPtr:
        return resize(d, value);
    case LLVMAddrSpaceCast:
        return cast_space(d, value);
    case LLVMGetElementPtr:
        return decode_address(d, value);
    case LLVMExtractElement:
        return extract_element(d, value);
    case LLVMInsertElement:
        return insert_element(d, value);
    case LLVMShuffleVector:
        return shuffle(d, value);
    case LLVMExtractValue:
        return extract_member(d, value);
    case LLVMInsertValue:
        return insert_member(d, value);
    default:
        break;
    }
    if (opcode >= COUNT_OF(operation_names) || !operation_names[opcode]) {
        decoder_refuse(d, "it is not emulated");
        return rows_new(d, count_rows(d, LLVMTypeOf(value)));
    }
    return kind_of(d, LLVMTypeOf(value)).bits > 64
               ? decode_wide(d, value, opcode, 0)
               : decode_elementwise(d, value, operation_names[opcode], 0);
}
