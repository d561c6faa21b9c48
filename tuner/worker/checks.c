/* checks.c: what a variant must pass before it is timed. Functions that judge give 1 for a pass, 0
 * for a fault, which they describe, or a negative errno. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "tuner/verify/judge.h"
#include "tuner/verify/outputs.h"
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
    bool votes, challenges, audits, has_peers, is_opaque; /* as bench.h has them */
    Arena arena;
    json_t *passed;   /* the names of the checks that were made */
    Source *evidence; /* for each parameter, the most telling that it was held against */
    json_t *pardons;  /* what was forgiven, in words */
    bool has_gross_pardon, supersedes;
    int64_t launch_ns;
    int camp;      /* -1 if it is in none */
    char *dissent; /* how a voter differs from the last camp */
    bool interpreted;
    double flops, bytes; /* NAN unless a sample was taken */
} Check;

static Check check_begin(Call *call) {
    Bench *bench = call->server->bench;
    Check check = {.bench = bench,
                   .slot = bench_slot(call),
                   .diag = &call->diag,
                   .votes = json_get_bool(call->json, "vote", false),
                   .challenges = json_get_bool(call->json, "challenge", false),
                   .audits = json_get_bool(call->json, "audit", false),
                   .has_peers = json_get_bool(call->json, "peers", true),
                   .is_opaque =
                       json_get_bool(call->json, "opaque", false) || bench->setting.kernel->foreign,
                   .passed = json_array(),
                   .pardons = json_array(),
                   .camp = -1,
                   .flops = NAN,
                   .bytes = NAN};
    check.evidence = arena_array(&check.arena, Source, bench->live.count);
    return check;
}

static void check_done(Check *check) {
    text_done(&check->fault);
    free(check->dissent);
    json_decref(check->passed);
    json_decref(check->pardons);
    arena_done(&check->arena);
}

static void note_pardon(Check *check, const Hearing *hearing, int index) {
    const Pardon *pardon = &hearing->pardons[index];
    const Tensor *tensor = &hearing->got->items[index];
    check->has_gross_pardon |= pardon->is_gross;
    json_array_append_new(
        check->pardons,
        json_sprintf("%s differs from %s by up to %.3g in %" PRId64 " of %" PRId64
                     " elements, which rounding explains%s",
                     tensor->param->name, source_name(hearing->source), pardon->distance,
                     pardon->count, tensor->count,
                     pardon->is_gross ? ", but so much noise verifies nothing" : ""));
}

/* A check counts under its name only if it compared something. Without a name it never does. */
static int hear(Check *check, Hearing hearing, const char *name) {
    hearing.pardons = arena_array(&check->arena, Pardon, hearing.got->count);
    int r = judge(&hearing, check->diag, &check->fault);
    bool counts = false;
    for (int i = 0; r > 0 && i < hearing.got->count; i++) {
        if (hearing.pardons[i].count > 0)
            note_pardon(check, &hearing, i);
        if (!name || !hearing_covers(&hearing, i))
            continue;
        counts = true;
        if (hearing.source > check->evidence[i])
            check->evidence[i] = hearing.source;
    }
    if (counts)
        json_array_append_new(check->passed, json_string(name));
    return r;
}

static int launch_on(Check *check, Placement *placement, int64_t *ret_ns) {
    Launcher *launcher = &check->slot->launcher;
    int r = launcher_aim(launcher, placement, check->diag);
    if (r < 0 || (r = launcher_launch(launcher, 1, check->diag, ret_ns)) < 0 ||
        (r = placement_fetch(placement, check->diag)) < 0)
        return r;
    return launcher_behaved(launcher, check->diag, &check->fault);
}

/* On a CPU, inputs are protected instead. */
static int kept_inputs(Check *check) {
    const char *name;
    int r = placement_find_change(&check->bench->placement, check->diag, &name);
    if (r == 0 && name)
        text_printf(&check->fault, "%swrote to %s, which is an input",
                    check->fault.length ? ", and " : "", name);
    return r < 0 ? r : !name;
}

static int launch_afresh(Check *check) {
    Placement *placement = &check->bench->placement;
    int r = placement_reset(placement, true, check->diag);
    if (r < 0 || (r = launch_on(check, placement, &check->launch_ns)) < 0 ||
        !check->bench->setting.kernel->foreign)
        return r;
    int kept = kept_inputs(check);
    return kept > 0 ? r : kept;
}

/* The whole output. */

static Tolerance asked_tolerance(const Bench *bench, int bits) {
    return (Tolerance){bits, bench->request->verify.rtol, bench->request->verify.atol,
                       bench->setting.kernel->foreign ? outputs_least_rtol(&bench->live, bits) : 0};
}

/* Whoever computed `expect` may have rounded any tensor differently, or not at all. An 8-bit
 * float's error is too large to grant every output: that is for rounding.h to explain. */
static int whole_output_bits(const Bench *bench, const Subject *subject) {
    int bits = subject->bits;
    vec_each (param, &bench->setting.kernel->params)
        if (bench->expected.count > 0 && param->kind != PARAM_DIM && elem_is_float(param->type) &&
            elem_bytes(param->type) > 1 && elem_info[param->type].precision_bits < bits)
            bits = elem_info[param->type].precision_bits;
    return bits;
}

static int against_expected(Check *check) {
    Bench *bench = check->bench;
    Subject *subject = &check->slot->subject;
    if (bench->expected.count == 0)
        return 1;
    Hearing hearing = {.source = SOURCE_EXPECT,
                       .subject = subject,
                       .got = &bench->live,
                       .wanted = &bench->expected,
                       .rules = bench->request->verify.outputs,
                       .tolerance = asked_tolerance(bench, whole_output_bits(bench, subject))};
    return hear(check, hearing, "expect");
}

/* It is about the outputs that have no `expect`, at the precision of the more precise variant. */
static Hearing hearing_before(Bench *bench, Camp *camp, Subject *subject, const Tensors *got) {
    int bits = subject->bits > camp->subject.bits ? subject->bits : camp->subject.bits;
    return (Hearing){.source = SOURCE_VARIANT,
                     .subject = subject,
                     .rival = &camp->subject,
                     .got = got,
                     .wanted = &camp->output,
                     .rules = bench->request->verify.outputs,
                     .except = bench->expected.count > 0 ? &bench->expected : NULL,
                     .tolerance = asked_tolerance(bench, bits)};
}

static int against_camp(Check *check, int index) {
    Bench *bench = check->bench;
    Hearing hearing =
        hearing_before(bench, bench->camps[index], &check->slot->subject, &bench->live);
    text_done(&check->fault);
    int r = hear(check, hearing, check->has_peers ? "agreement" : NULL);
    if (r > 0)
        check->camp = index;
    if (r != 0)
        return r;
    if (check->challenges && hearing_finds_more(&hearing, true)) {
        text_done(&check->fault);
        check->supersedes = true;
        return 1;
    }
    if (!check->votes && bench->setting.kernel->foreign && hearing_finds_more(&hearing, false))
        text_puts(&check->fault, DOES_MORE);
    return 0;
}

/* A voter that agrees with nobody passes, and is in no camp. */
static int against_camps(Check *check) {
    int r;
    if (check->bench->n_camps == 0)
        return 1;
    if (!check->votes)
        return against_camp(check, 0);
    for (int i = 0; i < check->bench->n_camps; i++)
        if ((r = against_camp(check, i)) != 0)
            return r;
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
    hearing.source = SOURCE_INTERPRETER;
    check->interpreted = true;
    return hear(check, hearing, name);
}

static bool solve_small_problem(Bench *bench, const Slot *slot, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(text_done) Text key = {0};
    Bindings shape = small_shape(&arena, &slot->subject, slot->merged_depth);
    bindings_print(&slot->subject.config, &key);
    bindings_print(&shape, &key);
    if (slot->launcher.plan.cooperative)
        text_printf(&key, " on %d units", slot->subject.units);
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
    if (check->is_opaque || !solve_small_problem(bench, check->slot, check->diag))
        return 1;
    CLEANUP(tensors_done) Tensors got = {0};
    CLEANUP(placement_done) Placement placement = {0};
    int64_t ns;
    int r = tensors_fork(&got, &bench->small.problem, check->diag);
    if (r < 0 || (r = placement_init(&placement, bench->runway.backend, &got, check->diag)) < 0)
        return r;
    if ((r = launch_on(check, &placement, &ns)) > 0)
        r = against_interpreter(check, (Hearing){.got = &got, .wanted = &bench->small.answer},
                                "interpreter_small_shape");
    if (r == 0) {
        text_puts(&check->fault, ", on the shape ");
        bindings_print(&got.shape, &check->fault);
    }
    return r;
}

static int on_sample(Check *check) {
    if (check->is_opaque)
        return 1;
    Bench *bench = check->bench;
    CLEANUP(sample_done) Sample sample = {0};
    double seconds = check->interpreted && check->slot->subject.interacts
                         ? whole_grid_seconds
                         : interpreter_allowance(bench);
    int r = sample_take(&sample, &check->slot->subject, &bench->problem, seconds, check->diag);
    if (r == -EDOM)
        text_puts(&check->fault, diag_message(check->diag));
    if (r < 0)
        return r != -EDOM;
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

static void disband_camps(Bench *bench) {
    while (bench->n_camps > 0)
        camp_free(bench->camps[--bench->n_camps]);
}

static int found_camp(Check *check) {
    Bench *bench = check->bench;
    if (check->supersedes)
        disband_camps(bench);
    if (bench->n_camps == MOST_VOTERS)
        return diag_fail(check->diag, -EINVAL, "too many variants voted");
    CLEANUP(camp_freep) Camp *camp = xcalloc(1, sizeof *camp);
    int r =
        subject_init(&camp->subject, &bench->setting, &check->slot->subject.config, check->diag);
    if (r < 0 || (r = tensors_fork(&camp->output, &bench->problem, check->diag)) < 0)
        return r;
    camp->subject.units = check->slot->subject.units;
    tensors_copy(&camp->output, &bench->live);
    check->camp = bench->n_camps;
    bench->camps[bench->n_camps++] = TAKE(camp);
    return 1;
}

/* The grid of a @persistent kernel is as many blocks as fit, which differs among variants, and an
 * output such as partial sums follows it. So variants are compared on a grid that all can have: one
 * block for each of the device's units. */
static bool has_grid_of_its_own(const Check *check) {
    const Launcher *launcher = &check->slot->launcher;
    return launcher->plan.cooperative && launcher->units != check->bench->setting.units &&
           formula_mentions(launcher->plan.grid[0], PLAN_UNITS);
}

static int on_common_grid(Check *check, int (*work)(Check *check)) {
    Slot *slot = check->slot;
    int own_units = slot->launcher.units;
    slot->launcher.units = slot->subject.units = check->bench->setting.units;
    int r = launch_afresh(check);
    if (r > 0)
        r = work(check);
    slot->launcher.units = slot->subject.units = own_units;
    return r;
}

int bench_adopt(Call *call) {
    CLEANUP(check_done) Check check = check_begin(call);
    int r = on_common_grid(&check, found_camp);
    return r < 0 ? r : 0;
}

static bool camp_has_more(Bench *bench, int index, int other, bool wholly) {
    Camp *camp = bench->camps[index];
    Hearing hearing = hearing_before(bench, bench->camps[other], &camp->subject, &camp->output);
    return index != other && hearing_finds_more(&hearing, wholly);
}

static int find_fullest_camp(Bench *bench) {
    for (int i = 0; i < bench->n_camps; i++) {
        int n_parts = 0;
        for (int other = 0; other < bench->n_camps; other++)
            n_parts += camp_has_more(bench, i, other, false);
        if (n_parts == bench->n_camps - 1)
            return i;
    }
    return -1;
}

/* A kernel may mean to leave part of a tensor alone, so a majority yields only to a whole one. */
static int complete_camp(Bench *bench, int chosen) {
    for (int i = 0; i < bench->n_camps; i++)
        if (camp_has_more(bench, i, chosen, true))
            chosen = i;
    return chosen;
}

int bench_elect(Call *call) {
    Bench *bench = call->server->bench;
    int chosen = (int)json_get_int(call->json, "camp", -1);
    chosen = chosen < 0 || chosen >= bench->n_camps ? find_fullest_camp(bench)
                                                    : complete_camp(bench, chosen);
    call_reply(call, "camp", json_integer(chosen));
    if (chosen < 0)
        return 0;
    Camp *kept = TAKE(bench->camps[chosen]);
    disband_camps(bench);
    bench->camps[bench->n_camps++] = kept;
    return 0;
}

/* The audit: how much the checks that a winner passed are worth. */

/* Why the other variants' outputs say nothing of this one, or NULL. */
static const char *reason_left_out(const Check *check, int index) {
    const Subject *own = &check->slot->subject,
                  *reference = check->bench->n_camps > 0 ? &check->bench->camps[0]->subject : NULL;
    if (check->evidence[index] == SOURCE_EXPECT)
        return NULL;
    if (check->bench->request->verify.outputs[index] == OUTPUT_IGNORE)
        return "is ignored, as verify.outputs asks";
    if (own->unordered[index] || (reference && reference->unordered[index]))
        return "depends on the order in which blocks run, and was not compared";
    if (reference && (own->deals[index] || reference->deals[index]) &&
        !tensor_is_untouched(&check->bench->live, index))
        return "deals out the work, and was not compared across variants";
    return NULL;
}

static void warn_of_gaps(const Tensor *tensor, json_t *warnings) {
    CLEANUP(text_done) Text place = {0};
    int64_t first, count = tensor_count_unwritten(tensor, &first);
    if (count == 0)
        return;
    tensor_print_place(tensor, first, &place);
    json_array_append_new(
        warnings, json_sprintf("%" PRId64 " of the %" PRId64
                               " elements of %s are never written, and the first is %s",
                               count, tensor->count, tensor->param->name, text_string(&place)));
}

/* Gives whether the output says anything, and whether it spoils what the others say. */
static void assess_output(const Check *check, int index, json_t *warnings, bool *informs,
                          bool *spoils) {
    const Tensor *tensor = &check->bench->live.items[index];
    const char *flaw = reason_left_out(check, index);
    bool is_foreign = check->bench->setting.kernel->foreign;
    if (!flaw && tensor_is_untouched(&check->bench->live, index)) {
        bool may_rest =
            check->slot->subject.synchronises[index] || (is_foreign && tensor->param->read);
        flaw = may_rest ? NULL : "is left as it was on these inputs";
    } else if (!flaw && tensor_is_mostly_nan(tensor)) {
        flaw = "is mostly NaN on these inputs, which verifies nothing";
        *spoils = true;
    } else if (!flaw) {
        *informs |= !is_foreign || check->evidence[index] != SOURCE_NONE;
        warn_of_gaps(tensor, warnings);
    }
    if (flaw)
        json_array_append_new(warnings, json_sprintf("%s %s", tensor->param->name, flaw));
}

static json_t *audit(const Check *check) {
    static const char *const evidence_names[] = {"none", "interpreter", "agreement", "expect"};
    const Bench *bench = check->bench;
    Tolerance used = asked_tolerance(bench, whole_output_bits(bench, &check->slot->subject));
    json_t *warnings = json_copy(check->pardons), *evidence = json_object();
    bool informs = false, spoils = check->has_gross_pardon;
    double atol = 0;
    for (int i = 0; i < bench->live.count; i++) {
        const Tensor *tensor = &bench->live.items[i];
        if (!tensor_is_output(tensor))
            continue;
        assess_output(check, i, warnings, &informs, &spoils);
        json_object_set_new(evidence, tensor->param->name,
                            json_string(evidence_names[check->evidence[i]]));
        atol = fmax(atol, bounds_for(tensor, NULL, used).absolute);
    }
    bool is_foreign = bench->setting.kernel->foreign;
    if (is_foreign && !informs)
        json_array_append_new(
            warnings,
            json_string("nothing that it writes was held against expect or against other code"));
    if (!is_foreign && !check->interpreted)
        json_array_append_new(warnings, json_string("the interpreter did not finish this kernel"));

    bool is_grounded = check->interpreted || bench->expected.count > 0 || is_foreign;
    return json_pack("{s:b, s:O, s:o, s:o, s:f, s:o, s:o, s:o, s:o}", "verified",
                     informs && !spoils && is_grounded, "checks", check->passed, "evidence",
                     evidence, "warnings", warnings, "rtol",
                     isnan(used.rtol) ? fmax(rtol_for_bits(used.bits), used.least_rtol) : used.rtol,
                     "atol", json_finite(isnan(used.atol) ? atol : used.atol), "flops",
                     json_finite(check->flops), "bytes", json_finite(check->bytes), "peak",
                     bench_peak(bench, &check->slot->subject, check->bytes));
}

static bool founds_camp(const Check *check) {
    return check->supersedes || (check->votes && check->camp < 0);
}

static int join_or_found_camp(Check *check) {
    int r = against_camps(check);
    if (r <= 0 || !founds_camp(check) || (r = on_sample(check)) <= 0)
        return r;
    return found_camp(check);
}

static int run_checks(Check *check) {
    bool is_apart = has_grid_of_its_own(check) && (check->votes || check->bench->n_camps > 0);
    int r = launch_afresh(check);
    if (r <= 0 || (r = against_expected(check)) <= 0 ||
        (!is_apart && (r = against_camps(check)) <= 0) || (r = on_small_problem(check)) <= 0)
        return r;
    bool founds = !is_apart && founds_camp(check);
    if ((founds || check->audits || !check->interpreted) && (r = on_sample(check)) <= 0)
        return r;
    if (!is_apart)
        return founds ? found_camp(check) : 1;
    /* Its time and its audit are those of its own grid. */
    return (r = on_common_grid(check, join_or_found_camp)) > 0 ? launch_afresh(check) : r;
}

int bench_check(Call *call) {
    CLEANUP(check_done) Check check = check_begin(call);
    Runway *runway = &check.bench->runway;
    double usual_seconds = runway->seconds;
    runway->seconds = json_get_number(call->json, "seconds", usual_seconds);
    int r = run_checks(&check);
    runway->seconds = usual_seconds;
    if (r < 0)
        return r;
    if (r == 0) {
        call_reply(call, "fault", json_text(text_string(&check.fault)));
        return 0;
    }
    call_reply(call, "launch_ms", json_real((double)check.launch_ns * 1e-6));
    call_reply(call, "camp", json_integer(check.camp));
    call_reply(call, "dissent", json_text(check.dissent));
    call_reply(call, "supersedes", json_boolean(check.supersedes));
    call_reply(call, "forgiven", json_text(json_string_value(json_array_get(check.pardons, 0))));
    if (check.audits)
        call_reply(call, "audit", audit(&check));
    return 0;
}
