#include "tuner/verify/judge.h"

#include <math.h>

#include "base/clock.h"
#include "tuner/verify/outputs.h"
#include "tuner/verify/rounding.h"

enum { MOST_REORDERED_BLOCKS = 256, REORDER_SECONDS = 2 };
/* An ill-conditioned step, such as a division by a sum near 0, throws only a few elements far. */
enum { FEW_IS_ONE_IN = 16 };

/* Floats are far apart beyond this rtol, or beyond twice the usual one if that is more. */
static const double far_rtol = 0x1p-6;

const char *source_name(Source source) {
    static const char *const names[] = {"nothing", "the interpreter", "the reference", "expect"};
    return names[source];
}

/* Fills in subject->unordered, by interpreting some blocks forwards and backwards. */
static int find_unordered(Subject *subject, const Tensors *problem, Diag *diag) {
    if (!subject->may_collide)
        return 0;
    CLEANUP(tensors_done) Tensors forwards = {0};
    CLEANUP(tensors_done) Tensors backwards = {0};
    int r = tensors_fork(&forwards, problem, diag);
    if (r < 0 || (r = tensors_fork(&backwards, problem, diag)) < 0)
        return r;

    int64_t n_blocks = subject_blocks(subject, &problem->shape);
    int count = n_blocks < MOST_REORDERED_BLOCKS ? (int)n_blocks : MOST_REORDERED_BLOCKS;
    int64_t rising[MOST_REORDERED_BLOCKS], falling[MOST_REORDERED_BLOCKS];
    for (int i = 0; i < count; i++)
        rising[i] = falling[count - 1 - i] = i;
    InterpRun run = {
        .blocks = rising, .n_blocks = count, .deadline_ns = clock_deadline_ns(REORDER_SECONDS)};
    if (subject_interpret(subject, subject->ir, &forwards, run, diag) < 0)
        return 0;
    run.blocks = falling;
    if (subject_interpret(subject, subject->ir, &backwards, run, diag) < 0)
        return 0;

    /* A float sum in another order differs too, but far less than this. */
    Tolerance loose = {subject->bits, sqrt(rtol_for_bits(subject->bits)), NAN};
    for (int i = 0; i < problem->count; i++)
        if (tensor_is_output(&problem->items[i]))
            subject->unordered[i] |=
                compare_tensors(&backwards.items[i], &forwards.items[i], NULL, loose).count > 0;
    return 0;
}

/* The more precise of two variants sets the standard, so neither can excuse its own sloppiness. */
static Subject *standard_of(const Hearing *hearing) {
    return hearing->rival && hearing->rival->bits >= hearing->subject->bits ? hearing->rival
                                                                            : hearing->subject;
}

static OutputRule rule_for(const Hearing *hearing, int index) {
    return hearing->rules ? hearing->rules[index] : OUTPUT_COMPARE;
}

bool hearing_covers(const Hearing *hearing, int index) {
    const Subject *own = hearing->subject, *rival = hearing->rival;
    if (!tensor_is_output(&hearing->got->items[index]) || !hearing->wanted->items[index].data ||
        (hearing->except && hearing->except->items[index].data) ||
        rule_for(hearing, index) == OUTPUT_IGNORE)
        return false;
    if (rival && (own->deals[index] || rival->deals[index] || rival->unordered[index]))
        return false;
    return hearing->source == SOURCE_EXPECT || !own->unordered[index];
}

/* One tensor of a hearing. */
typedef struct Matter {
    const Hearing *hearing;
    int index;
    const Tensor *got, *wanted;
    const uint8_t *only;
    Diag *diag;
} Matter;

static Mismatch compare_within(const Matter *m, double rtol) {
    return compare_tensors(m->got, m->wanted, m->only, (Tolerance){BITS_EXACT, rtol, NAN});
}

static bool are_many(const Matter *m, const Mismatch *mismatch) {
    int64_t n_compared = m->only ? 0 : m->got->count;
    for (int64_t i = 0; m->only && i < m->got->count; i++)
        n_compared += m->only[i];
    /* Integers have no near misses, and each that is cut from a float may be off by one. */
    return mismatch->count * (elem_is_float(m->got->param->type) ? FEW_IS_ONE_IN : 2) > n_compared;
}

static Dispute dispute_over(const Matter *m, const Mismatch *mismatch) {
    return (Dispute){.problem = m->hearing->got->problem,
                     .tensor = m->index,
                     .got = m->got,
                     .wanted = m->wanted,
                     .witnesses = mismatch->witnesses,
                     .inputs_round = m->hearing->source == SOURCE_EXPECT};
}

static int is_explained(const Matter *m, const Mismatch *mismatch, bool widened) {
    Dispute dispute = dispute_over(m, mismatch);
    return rounding_explains(standard_of(m->hearing), widened, &dispute, m->diag);
}

/* The search for a witness's block starts at the first, so a plain fault is soonest seen there. */
static int is_first_explained(const Matter *m, Mismatch mismatch) {
    int64_t first = mismatch.witnesses[FIRST_WITNESS];
    for (int i = 0; i < MOST_WITNESSES; i++)
        mismatch.witnesses[i] = first;
    return is_explained(m, &mismatch, true);
}

/* Gives 1 if rounding is an excuse. For many far elements, or any float far from `expect`, it must
 * be the problem that is ill-conditioned, and not the variant that is narrow. */
static int forgive_rounding(const Matter *m, const Mismatch *mismatch) {
    const Hearing *hearing = m->hearing;
    /* Rounding decides what is written only through a branch. An integer may equal its poison. */
    bool lacks_writes =
        mismatch->unwritten + mismatch->stray > 0 && !poison_is_a_value(m->got->param->type);
    if (lacks_writes && !standard_of(hearing)->branches)
        return 0;

    Mismatch far = compare_within(m, fmax(far_rtol, 2 * rtol_for_bits(hearing->tolerance.bits)));
    bool is_gross = are_many(m, &far), is_expected = hearing->source == SOURCE_EXPECT;
    if (is_gross && is_expected)
        return 0;
    int r = is_gross ? is_first_explained(m, far) : 1;
    if (r > 0)
        r = is_explained(m, mismatch, false);
    if (r > 0 && (is_gross || (is_expected && far.count > 0 && elem_is_float(m->got->param->type))))
        r = is_explained(m, &far, true);
    if (r > 0)
        hearing->pardons[m->index] = (Pardon){mismatch->count, mismatch->worst, is_gross};
    return r;
}

/* Gives 1 unless a difference hides in the wide tolerance and the noise of a narrow kernel. It is
 * looked for behind a pardon, and wherever many elements are more than one rounding apart. */
static int hides_no_fault(const Matter *m, Mismatch *mismatch) {
    const Hearing *hearing = m->hearing;
    int bits = hearing->tolerance.bits;
    if (hearing->source == SOURCE_INTERPRETER || !bits_are_narrow(bits))
        return 1;
    if (mismatch->count == 0) {
        *mismatch = compare_within(m, ldexp(1, -bits));
        if (!are_many(m, mismatch))
            return 1;
    }
    Dispute dispute = dispute_over(m, mismatch);
    /* Whoever computed `expect` may have rounded on the way as well. */
    Tolerance widened = {elem_info[ELEM_F32].precision_bits, hearing->rival ? NAN : ldexp(4, -bits),
                         NAN};
    int r = rounding_rules_out(hearing->subject, hearing->rival, &dispute,
                               bounds_for(m->wanted, NULL, widened), m->diag);
    return r < 0 ? r : !r;
}

static int judge_tensor(const Matter *m, Text *reason) {
    const Hearing *hearing = m->hearing;
    Subject *standard = standard_of(hearing);
    if (rule_for(hearing, m->index) == OUTPUT_SUM)
        return outputs_sums_agree(m->got, m->wanted, hearing->tolerance,
                                  source_name(hearing->source), reason);
    bool is_ours = isnan(hearing->tolerance.rtol) && isnan(hearing->tolerance.atol) &&
                   !standard->setting->kernel->foreign;
    Mismatch mismatch = compare_tensors(m->got, m->wanted, m->only, hearing->tolerance);
    int r = 1;
    if (mismatch.count > 0) {
        if ((r = find_unordered(standard, hearing->got->problem, m->diag)) < 0)
            return r;
        if (!hearing_covers(hearing, m->index))
            return 1;
        r = is_ours && !standard->unordered[m->index] ? forgive_rounding(m, &mismatch) : 0;
    }
    if (r > 0 && is_ours)
        r = hides_no_fault(m, &mismatch);
    if (r != 0)
        return r;
    mismatch_print(&mismatch, m->got, m->wanted, source_name(hearing->source), reason);
    if (standard->unordered[m->index])
        text_puts(reason, ", and it depends on the order in which blocks run");
    return 0;
}

int judge(const Hearing *hearing, Diag *diag, Text *reason) {
    int r = 1;
    for (int i = 0; r > 0 && i < hearing->got->count; i++) {
        Matter matter = {hearing,
                         i,
                         &hearing->got->items[i],
                         &hearing->wanted->items[i],
                         hearing->only ? hearing->only[i] : NULL,
                         diag};
        if (hearing_covers(hearing, i))
            r = judge_tensor(&matter, reason);
    }
    return r;
}

/* A foreign kernel may read any tensor that is not plainly an output, and so those get no poison.
 */
static bool completes(const Hearing *hearing, int index, const Mismatch *mismatch, bool wholly) {
    const Tensor *got = &hearing->got->items[index];
    int64_t first;
    if (hearing->subject->setting->kernel->foreign && got->param->read)
        return outputs_change_more(got, &hearing->wanted->items[index],
                                   hearing->got->problem->items[index].data, hearing->tolerance,
                                   wholly);
    return mismatch->count <= mismatch->stray &&
           !(wholly && tensor_count_unwritten(got, &first) > 0);
}

bool hearing_finds_more(const Hearing *hearing, bool wholly) {
    bool has_more = false;
    for (int i = 0; i < hearing->got->count; i++) {
        if (!hearing_covers(hearing, i))
            continue;
        const Tensor *got = &hearing->got->items[i], *wanted = &hearing->wanted->items[i];
        CLEANUP(text_done) Text unused = {0};
        if (rule_for(hearing, i) == OUTPUT_SUM) {
            if (!outputs_sums_agree(got, wanted, hearing->tolerance, "", &unused))
                return false;
            continue;
        }
        Mismatch mismatch = compare_tensors(got, wanted, NULL, hearing->tolerance);
        if (mismatch.count > 0 && !completes(hearing, i, &mismatch, wholly))
            return false;
        has_more |= mismatch.count > 0;
    }
    return has_more;
}
