/* Every element-wise op on every type, against ir_evaluate(). */
#include <criterion/criterion.h>
#include <criterion/parameterized.h>
#include <inttypes.h>
#include <llvm-c/Object.h>
#include <math.h>

#include "compiler/ir/evaluate.h"
#include "tests/unit/llvm/probe.h"
#include "tests/unit/llvm/samples.h"

enum { RANDOM_PAIRS = 4000 };

static bool takes(Opcode code, ElemType type) {
    unsigned kind = elem_is_float(type) ? TRAIT_ON_FLOAT
                    : type == ELEM_BOOL ? TRAIT_ON_BOOL
                                        : TRAIT_ON_INT;
    unsigned traits = op_info[code].traits;
    return traits & TRAIT_ELEMENTWISE && traits & kind && !(traits & TRAIT_SPECIAL) &&
           code != OP_FMA;
}

static bool gives(Opcode code, ElemType from, ElemType to) {
    if (code == OP_CONVERT)
        return true;
    if (code == OP_BITCAST)
        return to != ELEM_BOOL && elem_bytes(to) == elem_bytes(from);
    return to == (op_info[code].traits & TRAIT_COMPARES ? ELEM_BOOL : from);
}

static Probe probe_of_everything(const Target *target, ElemType from, int lanes) {
    Probe probe = {.target = target, .from = from, .lanes = lanes};
    for (Opcode code = 0; code < OP_COUNT; code++)
        for (ElemType to = 0; to < ELEM_COUNT; to++)
            if (takes(code, from) && gives(code, from, to))
                probe_add(&probe, code, to);
    return probe;
}

static bool is_approximate(Opcode code) {
    return code >= OP_RSQRT && code <= OP_POW;
}

static bool agrees(ProbeOp op, Scalar got, Scalar want) {
    if (!elem_is_float(op.to))
        return got.u == want.u;
    if (got.f == want.f && (op.code == OP_MIN || op.code == OP_MAX))
        return true;
    if (!is_approximate(op.code))
        return got.u == want.u || (isnan(got.f) && isnan(want.f));
    /* What is wanted is itself rounded, perhaps to 0 or infinity; the accuracy tests know more. */
    double limit = elem_is_narrow_float(op.to) ? 1 : 4;
    return ulps_between(op.to, got.f, want.f) <= limit;
}

static void check_vector(Probe *probe, const Scalar *x, const Scalar *y) {
    Lanes results[PROBE_MAX_OPS];
    probe_run(probe, x, y, results);
    for (int lane = 0; lane < probe->lanes; lane++) {
        Scalar operands[3] = {{0}, x[lane], y[lane]};
        operands[0] = ir_evaluate(OP_LT, probe->from, ELEM_BOOL, operands + 1);
        for (int i = 0; i < probe->n_ops; i++) {
            ProbeOp op = probe->ops[i];
            Scalar got = results[i][lane];
            Scalar want =
                ir_evaluate(op.code, probe->from, op.to, operands + (op.code != OP_SELECT));
            if (!agrees(op, got, want))
                cr_assert_fail("%s, %d lanes: %s from %s to %s of %#" PRIx64 " and %#" PRIx64
                               " is %#" PRIx64 ", not %#" PRIx64,
                               probe->target->name, probe->lanes, op_info[op.code].name,
                               elem_name(probe->from), elem_name(op.to), x[lane].u, y[lane].u,
                               got.u, want.u);
        }
    }
}

/* Every pair of edge values, then random ones. */
static void check_pairs(Probe *probe) {
    Scalar edges[MAX_EDGES];
    int n = sample_edges(probe->from, edges);
    Rng rng = {probe->lanes};
    for (int pair = 0; pair < n * n + RANDOM_PAIRS;) {
        Lanes x = {0}, y = {0};
        for (int lane = 0; lane < probe->lanes; lane++, pair++) {
            x[lane] = pair < n * n ? edges[pair % n] : sample_random(&rng, probe->from);
            y[lane] = pair < n * n ? edges[pair / n] : sample_random(&rng, probe->from);
        }
        check_vector(probe, x, y);
    }
}

/* A symbol from the compiler's runtime could be missing where an exported library is linked. */
static void check_needs_only_fmod(const Probe *probe) {
    CLEANUP(text_done) Text code = {0};
    probe_emit(probe, EMIT_BIN, &code);
    LLVMMemoryBufferRef buffer =
        LLVMCreateMemoryBufferWithMemoryRange(code.data, code.length, "", false);
    char *error = NULL;
    LLVMBinaryRef object = LLVMCreateBinary(buffer, NULL, &error);
    cr_assert_not_null(object, "%s", error);

    int n_fmod = 0;
    LLVMSymbolIteratorRef symbol = LLVMObjectFileCopySymbolIterator(object);
    LLVMSectionIteratorRef section = LLVMObjectFileCopySectionIterator(object);
    for (; !LLVMObjectFileIsSymbolIteratorAtEnd(object, symbol); LLVMMoveToNextSymbol(symbol)) {
        const char *name = LLVMGetSymbolName(symbol);
        LLVMMoveToContainingSection(section, symbol);
        bool is_file_name = streq(name, "tunerd");
        if (is_file_name || !LLVMObjectFileIsSectionIteratorAtEnd(object, section))
            continue;
        cr_expect(starts_with(name, "fmod"), "%s, %d lanes of %s: needs %s", probe->target->name,
                  probe->lanes, elem_name(probe->from), name);
        n_fmod++;
    }
    cr_expect_eq(n_fmod, elem_is_float(probe->from));
    LLVMDisposeSectionIterator(section);
    LLVMDisposeSymbolIterator(symbol);
    LLVMDisposeBinary(object);
    LLVMDisposeMemoryBuffer(buffer);
}

ParameterizedTestParameters(elementwise, agrees_with_the_ir) {
    static ElemType types[ELEM_COUNT];
    for (ElemType type = 0; type < ELEM_COUNT; type++)
        types[type] = type;
    return cr_make_param_array(ElemType, types, ELEM_COUNT);
}

ParameterizedTest(const ElemType *from, elementwise, agrees_with_the_ir) {
    const Target *target;
    for (int row = 0; (target = target_at(row)) && target->family == FAMILY_CPU; row++) {
        int lane_counts[] = {1, 7, target->vector_bits / 32};
        for (size_t i = 0; i < COUNT_OF(lane_counts); i++) {
            CLEANUP(probe_done) Probe probe = probe_of_everything(target, *from, lane_counts[i]);
            check_needs_only_fmod(&probe);
            if (target_runs_here(target))
                check_pairs(&probe);
        }
    }
}

Test(elementwise, converts_every_16_bit_float) {
    const Target *target;
    for (int row = 0; (target = target_at(row)) && target_runs_here(target); row++) {
        for (ElemType from = ELEM_F16; from <= ELEM_BF16; from++) {
            CLEANUP(probe_done) Probe probe = {.target = target, .from = from, .lanes = 32};
            probe_add(&probe, OP_CONVERT, ELEM_F32);
            probe_add(&probe, OP_CONVERT, from == ELEM_F16 ? ELEM_BF16 : ELEM_F16);
            probe_add(&probe, OP_NEG, from);
            for (uint32_t bits = 0; bits <= UINT16_MAX;) {
                Lanes x = {0};
                for (int lane = 0; lane < probe.lanes; lane++, bits++)
                    x[lane] = scalar_load(&bits, 0, from);
                check_vector(&probe, x, x);
            }
        }
    }
}

Test(elementwise, divides_every_pair_of_bytes) {
    for (ElemType from = ELEM_I8; from <= ELEM_U8; from += ELEM_U8 - ELEM_I8) {
        CLEANUP(probe_done) Probe probe = {.target = target_host(), .from = from, .lanes = 32};
        probe_add(&probe, OP_DIV, from);
        probe_add(&probe, OP_REM, from);
        for (uint32_t both = 0; both <= UINT16_MAX;) {
            Lanes x = {0}, y = {0};
            for (int lane = 0; lane < probe.lanes; lane++, both++) {
                x[lane] = scalar_load(&both, 0, from);
                y[lane] = scalar_load(&both, 1, from);
            }
            check_vector(&probe, x, y);
        }
    }
}
