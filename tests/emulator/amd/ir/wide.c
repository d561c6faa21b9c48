/* Integers of 65 to 256 bits, which exact argument reduction needs. A row holds 64 bits of one. */
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"

enum { LIMBS = 4, OUTCOMES_SHIFT = 8 };

typedef struct Wide {
    uint64_t limbs[LIMBS]; /* the lowest first */
} Wide;

static Wide read_wide(const Wave *wave, const Row *rows, int bits, bool is_signed, int lane) {
    Wide x = {0};
    int top = (bits - 1) / 64;
    for (int i = 0; i <= top; i++)
        x.limbs[i] = wave_row(wave, rows[i])[lane];
    if (is_signed)
        x.limbs[top] = sign_extend(x.limbs[top], bits - 64 * top);
    for (int i = top + 1; i < LIMBS && is_signed; i++)
        x.limbs[i] = (int64_t)x.limbs[top] >> 63;
    return x;
}

/* The 64 bits from that one up, where zeros lie below the number and `above` over it. */
static uint64_t window(const Wide *x, int first_bit, uint64_t above) {
    unsigned __int128 pair = 0;
    for (int limb = (first_bit >> 6) + 1; limb >= first_bit >> 6; limb--)
        pair = pair << 64 | (limb < 0 ? 0 : limb < LIMBS ? x->limbs[limb] : above);
    return pair >> (first_bit & 63);
}

static Wide multiply(const Wide *a, const Wide *b) {
    Wide product = {0};
    for (int i = 0; i < LIMBS; i++) {
        unsigned __int128 carry = 0;
        for (int j = 0; i + j < LIMBS; j++, carry >>= 64) {
            carry += (unsigned __int128)a->limbs[i] * b->limbs[j] + product.limbs[i + j];
            product.limbs[i + j] = carry;
        }
    }
    return product;
}

static int outcome_of(const Wide *a, const Wide *b, bool is_signed) {
    for (int i = LIMBS - 1; i >= 0; i--) {
        uint64_t flip = (uint64_t)(is_signed && i == LIMBS - 1) << 63;
        if (a->limbs[i] != b->limbs[i])
            return (a->limbs[i] ^ flip) < (b->limbs[i] ^ flip) ? OUTCOME_LESS : OUTCOME_GREATER;
    }
    return OUTCOME_EQUAL;
}

static Wide combine(LLVMOpcode opcode, const Wide *a, const Wide *b) {
    if (opcode == LLVMMul)
        return multiply(a, b);
    Wide result;
    int shift = b->limbs[0] % (64 * LIMBS);
    uint64_t above = opcode == LLVMAShr ? (int64_t)a->limbs[LIMBS - 1] >> 63 : 0;
    unsigned __int128 sum = opcode == LLVMSub;
    for (int i = 0; i < LIMBS; i++, sum >>= 64) {
        uint64_t x = a->limbs[i], y = b->limbs[i];
        sum += (unsigned __int128)x + (opcode == LLVMSub ? ~y : y);
        result.limbs[i] = opcode == LLVMAdd || opcode == LLVMSub ? (uint64_t)sum
                          : opcode == LLVMAnd                    ? x & y
                          : opcode == LLVMOr                     ? x | y
                          : opcode == LLVMXor                    ? x ^ y
                          : opcode == LLVMSExt
                              ? x
                              : window(a, 64 * i + (opcode == LLVMShl ? -shift : shift), above);
    }
    return result;
}

static void execute_wide(Wave *wave, const Op *op, LaneSet lanes) {
    LLVMOpcode opcode = op->number & 0xff;
    int outcomes = op->number >> OUTCOMES_SHIFT;
    bool is_signed = opcode == LLVMAShr || opcode == LLVMSExt || outcomes & COMPARE_SIGNED;
    set_each (lane, lanes) {
        Wide a = read_wide(wave, op->in, op->from.bits, is_signed, lane);
        Wide b = read_wide(wave, op->in + op->n_in / 2, op->from.bits, is_signed, lane);
        Wide result = opcode == LLVMICmp ? (Wide){{(outcome_of(&a, &b, is_signed) & outcomes) != 0}}
                                         : combine(opcode, &a, &b);
        for (int i = 0; i < op->n_out; i++)
            wave_row(wave, op->out[i])[lane] = result.limbs[i] & low_bits(op->kind.bits - 64 * i);
    }
}

Rows decode_wide(Decoder *d, LLVMValueRef value, LLVMOpcode opcode, int64_t outcomes) {
    Op op = {execute_wide, .kind = kind_of(d, LLVMTypeOf(value)), operand_kind(d, value, 0),
             opcode | outcomes << OUTCOMES_SHIFT};
    bool is_known = opcode == LLVMAdd || opcode == LLVMSub || opcode == LLVMMul ||
                    (opcode >= LLVMShl && opcode <= LLVMXor) || opcode == LLVMSExt ||
                    opcode == LLVMICmp;
    if (!is_known || MAX(op.kind.bits, op.from.bits) > 64 * LIMBS)
        decoder_refuse(d, "it is not emulated on integers so wide");
    Rows a = operand_rows(d, value, 0), b = operand_rows(d, value, LLVMGetNumOperands(value) - 1);
    Rows in = rows_new(d, 2 * a.count), out = rows_fresh(d, howmany(op.kind.bits, 64));
    for (int i = 0; i < a.count; i++) {
        in.at[i] = a.at[i];
        in.at[a.count + i] = b.at[i];
    }
    emit(d, "wide", op, out, in);
    return out;
}
