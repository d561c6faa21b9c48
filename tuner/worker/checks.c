/* checks.c: what a variant must pass before it is timed. Functions that judge give 1 for a pass, 0
 * for a fault, which they describe, or a negative errno. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "tuner/verify/judge.h"
#include "tuner/verify/sample.h"
#include "tuner/worker/bench.h"

/* What one answer of the interpreter may cost. Once it has failed a few times the kernel is likely
 * beyond it for every variant, and is given less. */
static const double interpreter_seconds = 3, doubted_interpreter_seconds = 0.2;
enum { MOST_UNANSWERED = 2 };
/* For blocks that must all run together, when the small problem has already been answered. */
static const double whole_grid_seconds = 1;

typedef struct Check {
    Bench *bench;
    Slot *slot;
    Diag *diag;
    Text fault;
    json_t *passed; /* the names of the checks that were made */
    int64_t launch_ns;
    int camp;      /* -1 if it is in none */
    char *dissent; /* how a voter differs from the last camp */
    bool interpreted;
    double flops, bytes; /* NAN unless a sample was taken */
} Check;

static Check check_begin(Call *call) {
    return (Check){.bench = call->server->bench,
                   .slot = bench_slot(call),
                   .diag = &call->diag,
                   .passed = json_array(),
                   .camp = -1,
                   .flops = NAN,
                   .bytes = NAN};
}

static void check_done(Check *check) {
    text_done(&check->fault);
    free(check->dissent);
    json_decref(check->passed);
}

static int hear(Check *check, const Hearing *hearing, const char *name) {
    int r = judge(hearing, check->diag, &check->fault);
    if (r > 0)
        json_array_append_new(check->passed, json_string(name));
    return r;
}

static int launch_on(Check *check, Tensors *tensors, int64_t *ret_ns) {
    Launcher *launcher = &check->slot->launcher;
    int r = launcher_aim(launcher, tensors, check->diag);
    if (r < 0 || (r = launcher_launch(launcher, 1, check->diag, ret_ns)) < 0)
        return r;
    return launcher_kept_in_bounds(launcher, &check->fault);
}

static int launch_afresh(Check *check) {
    tensors_reset(&check->bench->live, true);
    return launch_on(check, &check->bench->live, &check->launch_ns);
}

/* The whole output. */

static Tolerance asked_tolerance(const Bench *bench, int bits) {
    return (Tolerance){bits, bench->request->verify.rtol, bench->request->verify.atol};
}

/* Whoever computed `expect` may have rounded any tensor differently, or not at all. */
static int whole_output_bits(const Bench *bench, const Subject *subject) {
    int bits = subject->bits;
    vec_each (param, &bench->setting.kernel->params)
        if (bench->expected.count > 0 && param->kind != PARAM_DIM && elem_is_float(param->type) &&
            elem_info[param->type].precision_bits < bits)
            bits = elem_info[param->type].precision_bits;
    return bits;
}

static int against_expected(Check *check) {
    Bench *bench = check->bench;
    Subject *subject = &check->slot->subject;
    Hearing hearing = {.subject = subject,
                       .got = &bench->live,
                       .wanted = &bench->expected,
                       .tolerance = asked_tolerance(bench, whole_output_bits(bench, subject)),
                       .other = "expect"};
    return hear(check, &hearing, "expect");
}

/* The more precise of the two sets the standard, so a variant cannot excuse its own sloppiness. */
static int against_camp(Check *check, int index) {
    Camp *camp = check->bench->camps[index];
    Subject *own = &check->slot->subject,
            *subject = own->bits > camp->subject.bits ? own : &camp->subject;
    Hearing hearing = {.subject = subject,
                       .got = &check->bench->live,
                       .wanted = &camp->output,
                       .tolerance = asked_tolerance(check->bench, subject->bits),
                       .other = "the reference"};
    text_done(&check->fault);
    int r = hear(check, &hearing, "agreement");
    if (r > 0)
        check->camp = index;
    return r;
}

/* A voter that agrees with nobody passes, and is in no camp. */
static int against_whole_output(Check *check, bool votes) {
    if (check->bench->expected.count > 0)
        return against_expected(check);
    if (!votes)
        return check->bench->n_camps > 0 ? against_camp(check, 0) : 1;
    for (int i = 0; i < check->bench->n_camps; i++) {
        int r = against_camp(check, i);
        if (r != 0)
            return r;
    }
    check->dissent = text_take(&check->fault);
    return 1;
}

/* The interpreter. A user's tolerance is for their own data, and does not apply here. */

static double interpreter_allowance(const Bench *bench) {
    return bench->n_unanswered < MOST_UNANSWERED ? interpreter_seconds
                                                 : doubted_interpreter_seconds;
}

static int against_interpreter(Check *check, Hearing hearing, const char *name) {
    hearing.subject = &check->slot->subject;
    hearing.tolerance = (Tolerance){hearing.subject->bits, NAN, NAN};
    hearing.other = "the interpreter";
    check->interpreted = true;
    return hear(check, &hearing, name);
}

static bool solve_small_problem(Bench *bench, const Slot *slot, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(text_done) Text key = {0};
    Bindings shape = small_shape(&arena, &slot->subject, slot->merged_depth);
    bindings_print(&slot->subject.config, &key);
    bindings_print(&shape, &key);
    if (bench->small_key && streq(bench->small_key, text_string(&key)))
        return true;

    free(TAKE(bench->small_key));
    small_problem_done(&bench->small);
    if (small_problem_solve(&bench->small, &slot->subject, &shape, &bench->request->arguments,
                            &bench->problem, interpreter_allowance(bench), diag) < 0) {
        bench->n_unanswered++;
        return false;
    }
    bench->small_key = xstrdup(text_string(&key));
    return true;
}

/* The binary sees invented inputs only once the interpreter has shown that it ends on them. */
static int on_small_problem(Check *check) {
    Bench *bench = check->bench;
    if (!solve_small_problem(bench, check->slot, check->diag))
        return 1;
    CLEANUP(tensors_done) Tensors got = {0};
    int64_t ns;
    int r = tensors_fork(&got, &bench->small.problem, check->diag);
    if (r < 0)
        return r;
    if ((r = launch_on(check, &got, &ns)) > 0)
        r = against_interpreter(check, (Hearing){.got = &got, .wanted = &bench->small.answer},
                                "interpreter_small_shape");
    if (r == 0) {
        text_puts(&check->fault, ", on the shape ");
        bindings_print(&got.shape, &check->fault);
    }
    return r;
}

static int on_sample(Check *check) {
    Bench *bench = check->bench;
    CLEANUP(sample_done) Sample sample = {0};
    double seconds = check->interpreted && check->slot->subject.interacts
                         ? whole_grid_seconds
                         : interpreter_allowance(bench);
    if (sample_take(&sample, &check->slot->subject, &bench->problem, seconds, check->diag) < 0)
        return 1;
    check->flops = sample.flops * subject_occupancy(&check->slot->subject);
    check->bytes = sample.bytes;
    Hearing hearing = {.got = &bench->live, .wanted = &sample.answer, .only = sample.written};
    return against_interpreter(check, hearing, "interpreter_full_shape");
}

/* Camps. */

void camp_free(Camp *camp) {
    if (!camp)
        return;
    tensors_done(&camp->output);
    subject_done(&camp->subject);
    free(camp);
}

DEFINE_CLEANUP(Camp *, camp_free)

static int found_camp(Check *check) {
    Bench *bench = check->bench;
    if (bench->n_camps == MOST_VOTERS)
        return diag_fail(check->diag, -EINVAL, "too many variants voted");
    CLEANUP(camp_freep) Camp *camp = xcalloc(1, sizeof *camp);
    int r =
        subject_init(&camp->subject, &bench->setting, &check->slot->subject.config, check->diag);
    if (r < 0 || (r = tensors_fork(&camp->output, &bench->problem, check->diag)) < 0)
        return r;
    tensors_copy(&camp->output, &bench->live);
    check->camp = bench->n_camps;
    bench->camps[bench->n_camps++] = TAKE(camp);
    return 1;
}

int bench_adopt(Call *call) {
    CLEANUP(check_done) Check check = check_begin(call);
    int r = launch_afresh(&check);
    if (r >= 0)
        r = found_camp(&check);
    return r < 0 ? r : 0;
}

static int find_fullest_camp(const Bench *bench) {
    for (int i = 0; i < bench->n_camps; i++) {
        const Camp *camp = bench->camps[i];
        int n_parts = 0;
        for (int other = 0; other < bench->n_camps; other++)
            n_parts += other != i && is_part_of(&bench->camps[other]->output, &camp->output,
                                                asked_tolerance(bench, camp->subject.bits));
        if (n_parts == bench->n_camps - 1)
            return i;
    }
    return -1;
}

int bench_elect(Call *call) {
    Bench *bench = call->server->bench;
    int chosen = (int)json_get_int(call->json, "camp", -1);
    if (chosen < 0 || chosen >= bench->n_camps)
        chosen = find_fullest_camp(bench);
    call_reply(call, "camp", json_integer(chosen));
    if (chosen < 0)
        return 0;
    Camp *kept = TAKE(bench->camps[chosen]);
    while (bench->n_camps > 0)
        camp_free(bench->camps[--bench->n_camps]);
    bench->camps[bench->n_camps++] = kept;
    return 0;
}

/* The audit: how much the checks that a winner passed are worth. */

/* Gives whether the output says anything, and whether it spoils what the others say. */
static void assess_output(const Check *check, int index, json_t *warnings, bool *informs,
                          bool *spoils) {
    const Bench *bench = check->bench;
    const Tensor *tensor = &bench->live.items[index];
    const char *flaw = NULL;
    if (check->slot->subject.unordered[index] ||
        (bench->n_camps > 0 && bench->camps[0]->subject.unordered[index])) {
        flaw = "depends on the order in which blocks run, and was not compared";
    } else if (tensor_is_untouched(&bench->live, index)) {
        flaw =
            check->slot->subject.synchronises[index] ? NULL : "is left as it was on these inputs";
    } else if (tensor_is_mostly_nan(tensor)) {
        flaw = "is mostly NaN on these inputs, which verifies nothing";
        *spoils = true;
    } else {
        *informs = true;
    }
    if (flaw)
        json_array_append_new(warnings, json_sprintf("%s %s", tensor->param->name, flaw));
}

static json_t *audit(const Check *check) {
    const Bench *bench = check->bench;
    json_t *warnings = json_array();
    bool informs = false, spoils = false;
    for (int i = 0; i < bench->live.count; i++)
        if (tensor_is_output(&bench->live.items[i]))
            assess_output(check, i, warnings, &informs, &spoils);
    if (!check->interpreted)
        json_array_append_new(warnings, json_string("the interpreter did not finish this kernel"));

    const VerifyOptions *asked = &bench->request->verify;
    double rtol = rtol_for_bits(whole_output_bits(bench, &check->slot->subject));
    bool is_grounded = check->interpreted || bench->expected.count > 0;
    return json_pack("{s:b, s:O, s:o, s:f, s:o, s:o, s:o}", "verified",
                     informs && !spoils && is_grounded, "checks", check->passed, "warnings",
                     warnings, "rtol", isnan(asked->rtol) ? rtol : asked->rtol, "atol",
                     json_finite(asked->atol), "flops", json_finite(check->flops), "bytes",
                     json_finite(check->bytes));
}

static int run_checks(Check *check, bool votes, bool audits) {
    int r = launch_afresh(check);
    if (r <= 0 || (r = against_whole_output(check, votes)) <= 0 ||
        (r = on_small_problem(check)) <= 0)
        return r;
    bool founds = votes && check->camp < 0;
    if ((founds || audits || !check->interpreted) && (r = on_sample(check)) <= 0)
        return r;
    return founds ? found_camp(check) : 1;
}

int bench_check(Call *call) {
    CLEANUP(check_done) Check check = check_begin(call);
    bool audits = json_get_bool(call->json, "audit", false);
    int r = run_checks(&check, json_get_bool(call->json, "vote", false), audits);
    if (r < 0)
        return r;
    if (r == 0) {
        call_reply(call, "fault", json_text(text_string(&check.fault)));
        return 0;
    }
    call_reply(call, "launch_ms", json_real((double)check.launch_ns * 1e-6));
    call_reply(call, "camp", json_integer(check.camp));
    call_reply(call, "dissent", json_text(check.dissent));
    if (audits)
        call_reply(call, "audit", audit(&check));
    return 0;
}
