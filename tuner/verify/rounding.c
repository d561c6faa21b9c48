#include "tuner/verify/rounding.h"

#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/rng.h"
#include "compiler/ir/rewrite.h"
#include "compiler/ir/simplify.h"

enum {
    /* A nudge flips a near tie about every other round, so a true one hides once in millions. */
    MOST_ROUNDS = 24,
    EXPLAINING_SECONDS = 10,
    RULING_SECONDS = 3,
    MOST_RUNS = 4096,    /* of blocks, when looking for the writer of an element */
    ATOMIC_TERMS = 4096, /* a guess at how many values an atomic sum adds */
};

/* Nudging. */

typedef struct Nudger {
    const Subject *subject; /* whose results are nudged */
    uint64_t seed;
    bool nudges_inputs;
} Nudger;

/* x * (1 + noise), where the noise is a hash of the low bits of x: equal values stay equal, and
 * values whose low bits are zeros stay as they are. `terms` is the length of the sum it is part of,
 * and `rounded` the type whose error it gets.
 */
static IrValue *nudge(IrBuilder *b, const Nudger *nudger, IrValue *x, ElemType rounded,
                      int64_t terms) {
    ElemType type = x->type.elem, wide = type == ELEM_F64 ? ELEM_F64 : ELEM_F32;
    ElemType whole = type == ELEM_F64 ? ELEM_I64 : ELEM_I32;
    int bits = elem_info[rounded].precision_bits, width = 8 * elem_bytes(whole);
    int shift = width - (elem_info[wide].precision_bits - bits) - bits / 2;
    double roundings = rounded == wide ? fmax(32, 4 * sqrt((double)terms)) : 3;

    IrValue *value = ir_convert(b, x, wide);
    IrValue *low =
        ir_binary(b, OP_SHL, ir_bitcast(b, value, whole), ir_const(b, whole, (Scalar){.i = shift}));
    IrValue *hash = ir_binary(b, OP_MUL, low, ir_const(b, whole, (Scalar){.u = nudger->seed | 1}));
    IrValue *scale = ir_const(b, wide, (Scalar){.f = ldexp(roundings, 1 - width - bits)});
    IrValue *noise = ir_binary(b, OP_MUL, ir_convert(b, hash, wide), scale);
    IrValue *factor = ir_binary(b, OP_ADD, noise, ir_const(b, wide, (Scalar){.f = 1}));
    return ir_convert(b, ir_binary(b, OP_MUL, value, factor), type);
}

/* 0 unless the op is a sum. */
static int64_t terms_of(const IrOp *op) {
    if (op->code == OP_DOT)
        return ir_operand(op, 0)->type.extents[1];
    if (op->code == OP_REDUCE || op->code == OP_SCAN)
        return ir_operand(op, 0)->type.extents[op->attr.axis];
    return op->code == OP_ATOMIC ? ATOMIC_TERMS : 0;
}

/* The error of a sum follows its terms, however small it turns out itself. */
static bool nudge_terms(IrBuilder *b, IrOp *op, void *context) {
    const Nudger *nudger = context;
    if (op_rounds(op) && terms_of(op) > 0) {
        ElemType type = ir_result(op)->type.elem;
        op->operands.items[0] = nudge(b, nudger, ir_convert(b, ir_operand(op, 0), type),
                                      subject_coarsest_type(nudger->subject, op), terms_of(op));
    }
    return true;
}

static bool is_narrow(const IrValue *value) {
    return elem_is_float(value->type.elem) &&
           bits_are_narrow(elem_info[value->type.elem].precision_bits);
}

static IrValue *nudge_result(IrBuilder *b, IrOp *op, void *context) {
    const Nudger *nudger = context;
    bool is_input = nudger->nudges_inputs && ir_has(op, TRAIT_READS) && is_narrow(ir_result(op));
    return op_rounds(op) || is_input
               ? nudge(b, nudger, ir_result(op), ir_result(op)->type.elem, terms_of(op))
               : NULL;
}

/* Widening. Values change their type in place, and conversions go where they meet memory. */

static bool meets_memory(const IrOp *op) {
    return ir_has(op, TRAIT_READS | TRAIT_WRITES) || op->code == OP_PARAM || op->code == OP_LOOKUP;
}

static void retype(IrValues *values) {
    vec_each (value, values)
        if (is_narrow(*value))
            (*value)->type.elem = ELEM_F32;
}

static void retype_op(IrOp *op, void *context) {
    (void)context;
    if (!meets_memory(op))
        retype(&op->results);
    for (int i = 0; i < 2 && op->regions[i]; i++)
        retype(&op->regions[i]->args);
}

static bool narrow_operands(IrBuilder *b, IrOp *op, void *context) {
    (void)context;
    vec_each (operand, &op->operands)
        if (meets_memory(op) && elem_is_float((*operand)->type.elem))
            *operand = ir_convert(b, *operand, b->kernel->plan.params.items[op->attr.param].type);
    return true;
}

static IrValue *widen_result(IrBuilder *b, IrOp *op, void *context) {
    (void)context;
    return is_narrow(ir_result(op)) ? ir_convert(b, ir_result(op), ELEM_F32) : NULL;
}

static void find_narrow_bitcast(IrOp *op, void *found) {
    *(bool *)found |=
        op->code == OP_BITCAST && (is_narrow(ir_operand(op, 0)) || is_narrow(ir_result(op)));
}

/* A kernel that looks at the bits of narrow floats would mean something else, and stays as it is.
 */
static void widen(IrKernel *ir) {
    bool reads_bits = false;
    ir_walk(ir->body, find_narrow_bitcast, &reads_bits);
    if (reads_bits)
        return;
    ir_walk(ir->body, retype_op, NULL);
    ir_rewrite(ir, (IrRewrite){.before = narrow_operands, .after = widen_result});
}

static bool store_zeros(IrBuilder *b, IrOp *op, void *context) {
    (void)context;
    if (op->code == OP_STORE || op->code == OP_SCATTER)
        op->operands.items[0] = ir_zero(b, ir_operand(op, 0)->type);
    return true;
}

static bool drop_report(IrBuilder *b, IrOp *op, void *context) {
    (void)b, (void)context;
    return !ir_has(op, TRAIT_REPORTS);
}

/* A kernel that is changed need not keep what it asserts. */
static int lower_for_change(const Subject *subject, Arena *arena, Diag *diag, IrKernel **ret_ir) {
    int r = subject_lower(subject, arena, diag, ret_ir);
    if (r == 0)
        ir_rewrite(*ret_ir, (IrRewrite){.before = drop_report});
    return r;
}

/* The inquiry. */

typedef struct Inquiry {
    Arena arena;
    const Subject *subject;
    const Dispute *dispute;
    bool widened;
    double distances[MOST_WITNESSES]; /* that are yet to be explained, or 0 */
    InterpRun run;                    /* the blocks in question */
    Tensors exact, shaken;
} Inquiry;

static void inquiry_done(Inquiry *inquiry) {
    tensors_done(&inquiry->exact);
    tensors_done(&inquiry->shaken);
    arena_done(&inquiry->arena);
}

static int count_marked(const Inquiry *inquiry, uint8_t *const *marks) {
    int count = 0;
    for (int i = 0; i < MOST_WITNESSES; i++)
        count += marks[inquiry->dispute->tensor][inquiry->dispute->witnesses[i]];
    return count;
}

/* Narrows the inquiry to the blocks that write the disputed elements. A kernel that stores only
 * zeros loses its arithmetic to the simplifier, and still shows where it writes. */
static int find_writers(Inquiry *inquiry, Diag *diag) {
    Arena *arena = &inquiry->arena;
    IrKernel *hollow;
    int r = lower_for_change(inquiry->subject, arena, diag, &hollow);
    if (r < 0)
        return r;
    ir_rewrite(hollow, (IrRewrite){.before = store_zeros});
    ir_simplify(hollow);

    int64_t n_blocks = subject_blocks(inquiry->subject, &inquiry->shaken.shape);
    int64_t per_run = n_blocks / MOST_RUNS + 1, *numbers = arena_array(arena, int64_t, per_run);
    InterpRun run = {.blocks = numbers,
                     .written = marks_new(arena, &inquiry->shaken),
                     .deadline_ns = inquiry->run.deadline_ns};
    VEC(int64_t) writers = {0};
    int n_found = 0;
    for (int64_t first = 0; first < n_blocks && n_found < MOST_WITNESSES; first += per_run) {
        for (run.n_blocks = 0; run.n_blocks < per_run && first + run.n_blocks < n_blocks;
             run.n_blocks++)
            numbers[run.n_blocks] = first + run.n_blocks;
        if ((r = subject_interpret(inquiry->subject, hollow, &inquiry->shaken, run, diag)) < 0)
            return r;
        int n_marked = count_marked(inquiry, run.written);
        for (int i = 0; n_marked > n_found && i < run.n_blocks; i++)
            vec_push(arena, &writers, numbers[i]);
        n_found = n_marked;
    }
    if (n_found == MOST_WITNESSES) {
        inquiry->run.blocks = writers.items;
        inquiry->run.n_blocks = writers.count;
    }
    return 0;
}

/* With a seed, every rounded result is nudged. */
static int interpret(Inquiry *inquiry, const uint64_t *seed, Tensors *answer, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    IrKernel *ir;
    int r = lower_for_change(inquiry->subject, &arena, diag, &ir);
    if (r < 0)
        return r;
    if (inquiry->widened)
        widen(ir);
    if (seed)
        ir_rewrite(ir,
                   (IrRewrite){nudge_terms, nudge_result,
                               &(Nudger){inquiry->subject, *seed, inquiry->dispute->inputs_round}});
    tensors_reset(answer, true);
    return subject_interpret(inquiry->subject, ir, answer, inquiry->run, diag);
}

/* Gives 1 once `exact` has the disputed elements, and 0 if the interpreter cannot give them. */
static int inquiry_open(Inquiry *inquiry, Diag *diag) {
    const Tensors *problem = inquiry->dispute->problem;
    int r = tensors_fork(&inquiry->exact, problem, diag);
    if (r < 0 || (r = tensors_fork(&inquiry->shaken, problem, diag)) < 0)
        return r;
    return (inquiry->subject->interacts || find_writers(inquiry, diag) == 0) &&
           interpret(inquiry, NULL, &inquiry->exact, diag) == 0;
}

static bool is_settled(const Inquiry *inquiry) {
    for (int i = 0; i < MOST_WITNESSES; i++)
        if (inquiry->distances[i] > 0)
            return false;
    return true;
}

/* Gives whether nudges explain every distance, or the interpreter's error. */
static int shake(Inquiry *inquiry, Diag *diag) {
    const Dispute *dispute = inquiry->dispute;
    Rng seeds = {0};
    for (int round = 0; round < MOST_ROUNDS && !is_settled(inquiry); round++) {
        int r = interpret(inquiry, &(uint64_t){rng_next(&seeds)}, &inquiry->shaken, diag);
        if (r < 0)
            return r;
        for (int i = 0; i < MOST_WITNESSES; i++) {
            double moved =
                compare_elements(&inquiry->shaken.items[dispute->tensor],
                                 &inquiry->exact.items[dispute->tensor], dispute->witnesses[i]);
            /* Each of the two answers may be that far from the interpreter's. */
            if (2 * moved >= inquiry->distances[i])
                inquiry->distances[i] = 0;
        }
    }
    return is_settled(inquiry);
}

int rounding_explains(const Subject *subject, bool widened, const Dispute *dispute, Diag *diag) {
    if (subject->bits == BITS_EXACT)
        return 0;
    CLEANUP(inquiry_done)
    Inquiry inquiry = {.subject = subject,
                       .dispute = dispute,
                       .widened = widened,
                       .run.deadline_ns = clock_deadline_ns(EXPLAINING_SECONDS)};
    for (int i = 0; i < MOST_WITNESSES; i++)
        inquiry.distances[i] =
            compare_elements(dispute->got, dispute->wanted, dispute->witnesses[i]);
    int r = inquiry_open(&inquiry, diag);
    return r <= 0 ? r : shake(&inquiry, diag) > 0;
}

int rounding_rules_out(const Subject *subject, const Subject *rival, const Dispute *dispute,
                       Bounds bounds, Diag *diag) {
    CLEANUP(inquiry_done)
    Inquiry own = {.subject = subject,
                   .dispute = dispute,
                   .widened = true,
                   .run.deadline_ns = clock_deadline_ns(RULING_SECONDS)};
    CLEANUP(inquiry_done) Inquiry other = own;
    other.subject = rival;
    int r = inquiry_open(&own, diag);
    if (r <= 0 || (rival && (r = inquiry_open(&other, diag)) <= 0))
        return r;

    const Tensor *wanted = rival ? &other.exact.items[dispute->tensor] : dispute->wanted;
    for (int i = 0; i < MOST_WITNESSES; i++) {
        int64_t at = dispute->witnesses[i];
        double distance = compare_elements(&own.exact.items[dispute->tensor], wanted, at);
        own.distances[i] = bounds_allow(bounds, wanted, at, distance) ? 0 : distance;
    }
    return shake(&own, diag) == 0;
}
