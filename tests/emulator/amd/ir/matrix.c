/* MFMA and WMMA: D = A B + C for one square D, spread over a whole wave.
 *
 * The layouts are those of the matrix chapters of the CDNA, RDNA 3 and RDNA 4 ISA manuals. Lane l
 * holds part of row l % side of A, and of that column of B, C and D. Each group of `side` lanes has
 * its own run of k, in the same order for A as for B; which order cannot show in a sum. On RDNA 3
 * the first group has all of k, and the others must repeat it. row_of() places C and D. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/amd/ir/decoder.h"
#include "tests/emulator/amd/ir/lanewise.h"
#include "tests/emulator/amd/ir/wave.h"

enum { MAX_SIDE = 32, MAX_DEPTH = 128 };

typedef enum Unit { UNIT_MFMA, UNIT_WMMA_RDNA3, UNIT_WMMA_RDNA4 } Unit;

typedef enum Factor {
    FACTOR_F16,
    FACTOR_BF16,
    FACTOR_XF32,
    FACTOR_F32,
    FACTOR_F64,
    FACTOR_FP8,
    FACTOR_BF8,
    FACTOR_I8,
    FACTOR_U8
} Factor;

static const struct {
    const char *name;
    int bits;
    Format format;
} factors[] = {
    [FACTOR_F16] = {"f16", 16, FORMAT_F16},
    [FACTOR_BF16] = {"bf16", 16, FORMAT_BF16},
    [FACTOR_XF32] = {"xf32", 32, FORMAT_F32},
    [FACTOR_F32] = {"f32", 32, FORMAT_F32},
    [FACTOR_F64] = {"f64", 64, FORMAT_F64},
    [FACTOR_FP8] = {"fp8", 8},
    [FACTOR_BF8] = {"bf8", 8},
    [FACTOR_I8] = {"i8", 8},
    [FACTOR_U8] = {"iu8", 8},
};

/* The op's inputs are the rows of A, then as many of B, then those of C. */
typedef struct Product {
    Unit unit;
    int side, depth;
    int factor_rows, row_bits;
    Factor factors[2];
} Product;

/* The row of C and D that is a lane's element. */
static int row_of(const Product *p, const Op *op, int lanes, int lane, int element) {
    int group = lane / p->side, groups = lanes / p->side;
    if (p->unit == UNIT_WMMA_RDNA4)
        return 8 * (group % 2) + 4 * (group / 2) + element;
    int run = p->unit == UNIT_WMMA_RDNA3 || op->kind.format == FORMAT_F64 ? 1 : 4;
    return run * (element / run * groups + group) + element % run;
}

/* The OCP's E4M3 and E5M2, or CDNA 3's forms of them. */
static double byte_float(uint8_t bits, int fraction_bits, bool is_fnuz) {
    int size = bits & 0x7f, exponent = size >> fraction_bits,
        bias = (64 >> fraction_bits) - !is_fnuz;
    int significand = (size & low_bits(fraction_bits)) | (exponent > 0) << fraction_bits;
    double value = ldexp(significand, MAX(exponent, 1) - bias - fraction_bits);
    if (is_fnuz ? bits == 0x80 : size >= (fraction_bits == 3 ? 0x7f : 0x7c))
        value = size == 0x7c ? INFINITY : NAN;
    return bits & 0x80 ? -value : value;
}

static double factor_value(Factor factor, uint64_t bits, bool is_fnuz) {
    switch (factor) {
    case FACTOR_XF32: /* keeps 10 bits of the fraction */
        return float_value(bits & ~low_bits(13), FORMAT_F32);
    case FACTOR_FP8:
    case FACTOR_BF8:
        return byte_float(bits, factor == FACTOR_FP8 ? 3 : 2, is_fnuz);
    case FACTOR_I8:
        return (int8_t)bits;
    case FACTOR_U8:
        return (uint8_t)bits;
    default:
        return float_value(bits, factors[factor].format);
    }
}

/* Reads A as [k][row], or B as [k][column]. */
static void read_factor(Wave *wave, const Op *op, int which, double ret_values[][MAX_SIDE]) {
    const Product *p = op->detail;
    int bits = factors[p->factors[which]].bits, in_row = p->row_bits / bits;
    int in_lane = p->factor_rows * in_row;
    for (int e = 0; e < in_lane; e++) {
        const uint64_t *row = wave_row(wave, op->in[which * p->factor_rows + e / in_row]);
        for (int lane = 0; lane < wave->lanes; lane++) {
            int k = lane / p->side * in_lane + e, place = lane & (p->side - 1);
            if (k < p->depth)
                ret_values[k][place] =
                    factor_value(p->factors[which], row[lane] >> e % in_row * bits & low_bits(bits),
                                 wave->launch->traits.has_fnuz_floats);
            else if (row[lane] != row[place])
                wave_fail(wave, op, FAULT_ILLEGAL, lane, "does not repeat lane %d's part of %c",
                          place, "AB"[which]);
        }
    }
}

/* Sums are exact or nearly so, and are rounded once. */
static void multiply(Wave *wave, const Op *op, LaneSet lanes) {
    const Product *p = op->detail;
    LaneSet missing = low_bits(wave->lanes) & ~lanes;
    if (missing) {
        wave_fail(wave, op, FAULT_DIVERGENCE, __builtin_ctzll(missing),
                  "is missing from a matrix instruction of its wave");
        return;
    }
    double a[MAX_DEPTH][MAX_SIDE], b[MAX_DEPTH][MAX_SIDE];
    memset(a, 0, p->depth * sizeof *a);
    memset(b, 0, p->depth * sizeof *b);
    read_factor(wave, op, 0, a);
    read_factor(wave, op, 1, b);
    for (int e = 0; e < op->n_out; e++) {
        const uint64_t *c = wave_row(wave, op->in[2 * p->factor_rows + e]);
        uint64_t *out = wave_row(wave, op->out[e]);
        for (int first = 0; first < wave->lanes; first += p->side) {
            int row = row_of(p, op, wave->lanes, first, e);
            double sums[MAX_SIDE] = {0};
            for (int k = 0; k < p->depth; k++)
#pragma omp simd
                for (int column = 0; column < p->side; column++)
                    sums[column] += a[k][row] * b[k][column];
            for (int lane = first; lane < first + p->side; lane++)
                out[lane] =
                    op->kind.format == FORMAT_INTEGER
                        ? (uint32_t)(c[lane] + (int64_t)sums[lane - first])
                        : float_bits(float_value(c[lane], op->kind.format) + sums[lane - first],
                                     op->kind.format);
        }
    }
}

/* Reads a type's name, after a dot or not, and moves past it. */
static bool read_type(const char **text, Factor *ret_factor) {
    const char *at = *text + (**text == '.');
    for (size_t i = 0; i < COUNT_OF(factors); i++) {
        if (starts_with(at, factors[i].name)) {
            *text = at + strlen(factors[i].name);
            *ret_factor = i;
            return true;
        }
    }
    return false;
}

/* From the end of a name such as "f32.16x16x16f16" or "f32.32x32x16.fp8.bf8". */
static bool read_name(const char *name, Product *p) {
    char *rest;
    p->side = strtol(strchr(name, '.') + 1, &rest, 10);
    if (strtol(rest + 1, &rest, 10) != p->side)
        return false;
    p->depth = strtol(rest + 1, &rest, 10);
    const char *types = rest;
    if (!read_type(&types, &p->factors[0]))
        return false;
    if (!read_type(&types, &p->factors[1]))
        p->factors[1] = p->factors[0];
    return p->side >= 16 && p->depth <= MAX_DEPTH;
}

/* An operand that is a constant of one bit or a small word is a modifier. Before a factor of iu8 it
 * says that the factor is signed. All others must be 0. */
static int read_operands(Decoder *d, LLVMValueRef call, Product *p, LLVMValueRef ret_matrices[3]) {
    int count = 0;
    for (unsigned i = 0; i < LLVMGetNumArgOperands(call); i++) {
        LLVMValueRef operand = LLVMGetOperand(call, i);
        bool is_modifier =
            count == 3 || (LLVMIsAConstantInt(operand) && operand_kind(d, call, i).bits <= 16);
        if (!is_modifier)
            ret_matrices[count++] = operand;
        else if (operand_number(d, call, i) && count < 2 && p->factors[count] == FACTOR_U8)
            p->factors[count] = FACTOR_I8;
        else if (operand_number(d, call, i))
            decoder_refuse(d, "its modifiers are not emulated");
    }
    return count;
}

static Rows decode_product(Decoder *d, LLVMValueRef call, const Intrinsic *intrinsic) {
    Program *program = d->program;
    const char *name =
        LLVMGetValueName2(LLVMGetCalledValue(call), &(size_t){0}) + strlen("llvm.amdgcn.");
    Product p = {intrinsic->number};
    LLVMValueRef matrices[3];
    Rows out = rows_fresh(d, count_rows(d, LLVMTypeOf(call)));
    if (!read_name(name + strlen("mfma."), &p) || read_operands(d, call, &p, matrices) != 3) {
        decoder_refuse(d, "its shape or type is not emulated");
        return out;
    }
    p.factor_rows = rows_of(d, matrices[0]).count;
    p.row_bits = kind_of(d, LLVMTypeOf(matrices[0])).bits;
    int in_lane = p.factor_rows * p.row_bits / factors[p.factors[0]].bits;
    if (p.unit != UNIT_MFMA && in_lane == p.depth)
        p.unit = UNIT_WMMA_RDNA3;
    if (out.count * program->lanes != p.side * p.side ||
        (p.unit != UNIT_WMMA_RDNA3 && in_lane * program->lanes != p.side * p.depth))
        decoder_refuse(d, "it is not one whole product for a wave of this size");

    Rows in = rows_new(d, 2 * p.factor_rows + out.count);
    for (int i = 0; i < 3 && !d->failed; i++) {
        Rows rows = rows_of(d, matrices[i]);
        memcpy(in.at + i * p.factor_rows, rows.at, rows.count * sizeof(Row));
    }
    Op op = {multiply, .detail = arena_copy(&program->arena, &p, sizeof p),
             .kind = kind_of(d, LLVMTypeOf(call))};
    Step *step = emit(d, arena_strdup(&program->arena, name), op, out, in);
    step->is_product = true;
    step->weight = p.side * p.side * p.depth / 64;
    return out;
}

const Intrinsic matrix_intrinsics[] = {
    {"amdgcn.mfma", decode_product, NULL, UNIT_MFMA},
    {"amdgcn.wmma", decode_product, NULL, UNIT_WMMA_RDNA4},
    {0},
};
