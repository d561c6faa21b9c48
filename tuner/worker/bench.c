/* bench.c: a job's memory and its timed launches. checks.c has the rest of bench.h. */
#include "tuner/worker/bench.h"

#include <math.h>
#include <stdlib.h>

#include "base/json.h"
#include "compiler/target/schedule.h"
#include "tuner/verify/data.h"

/* A kernel that works in place is launched no more often than this on what it left itself, so its
 * values stay about as they were: neither infinite nor denormal. */
enum { MOST_LAUNCHES_IN_PLACE = 4 };
/* A batch looks at its time this often, and ends early if a busy machine has made it long. */
enum { MOST_LAUNCHES_IN_A_ROW = 64, LONG_SAMPLE_NS = 2000000 };

static void slot_done(Slot *slot) {
    launcher_done(&slot->launcher);
    subject_done(&slot->subject);
}

void bench_free(Bench *bench) {
    if (!bench)
        return;
    for (int i = 0; i < BENCH_SLOTS; i++)
        slot_done(&bench->slots[i]);
    for (int i = 0; i < bench->n_camps; i++)
        camp_free(bench->camps[i]);
    small_problem_done(&bench->small);
    free(bench->small_key);
    tensors_done(&bench->expected);
    placement_done(&bench->placement);
    tensors_done(&bench->live);
    tensors_done(&bench->problem);
    runway_done(&bench->runway);
    request_free(bench->request);
    arena_done(&bench->arena);
    free(bench);
}

DEFINE_CLEANUP(Bench *, bench_free)

static int load_problem(Bench *bench, const Subject *subject, const Blobs *blobs, Diag *diag) {
    const Arguments *arguments = &bench->request->arguments;
    const Params *params = &arguments->kernel->params;
    int r = tensors_init(&bench->problem, params, &arguments->shape, arguments->floats, diag);
    for (int i = 0; r == 0 && i < params->count; i++) {
        const Param *param = &params->items[i];
        DataSpec spec = arguments->inputs[i];
        bool is_given = spec.kind != DATA_ABSENT;
        bool is_counter =
            subject->synchronises[i] || bench->request->verify.outputs[i] == OUTPUT_SUM;
        if (param->kind != PARAM_TENSOR ||
            (param->written && !param->read && !is_given && !is_counter))
            continue;
        if (!is_given && !is_counter)
            spec = data_default(param->type);
        r = data_load(&bench->problem, i, &spec, blobs, bench->request->seed, diag);
    }
    if (arguments->kernel->foreign)
        tensors_protect_inputs(&bench->problem);
    return r < 0 ? r : tensors_fork(&bench->live, &bench->problem, diag);
}

static int load_expected(Bench *bench, const Blobs *blobs, Diag *diag) {
    const Arguments *arguments = &bench->request->arguments;
    const Params *params = &arguments->kernel->params;
    int r = 0;
    for (int i = 0; r == 0 && i < params->count; i++) {
        if (arguments->expected[i].kind == DATA_ABSENT)
            continue;
        if (bench->expected.count == 0)
            r = tensors_init(&bench->expected, params, &arguments->shape, arguments->floats, diag);
        if (r == 0)
            r = data_load(&bench->expected, i, &arguments->expected[i], blobs, 0, diag);
    }
    return r;
}

int bench_open(Call *call) {
    bench_close(call);
    CLEANUP(bench_freep) Bench *bench = xcalloc(1, sizeof *bench);
    Runway *runway = &bench->runway;
    Setting *setting = &bench->setting;
    Diag *diag = &call->diag;
    int r = call_device(call, &runway->device, &runway->backend);
    if (r < 0 || (r = device_target(&bench->arena, runway->device, diag, &setting->target)) < 0 ||
        (r = call_parse_kernel(call, &bench->arena, &setting->kernel)) < 0 ||
        (r = request_parse(json_object_get(call->json, "request"), setting->kernel, runway->device,
                           diag, &bench->request)) < 0)
        return r;
    setting->shape = &bench->request->arguments.shape;
    setting->units = runway->device->units;
    runway->seconds = bench->request->budget.trial_seconds;

    CLEANUP(subject_done) Subject subject = {0};
    Blobs blobs = {call->request->fd, json_object_get(call->json, "blobs")};
    Bindings config;
    if ((r = call_bindings(call, "config", &config)) < 0 ||
        (r = subject_init(&subject, setting, &config, diag)) < 0 ||
        (r = load_problem(bench, &subject, &blobs, diag)) < 0 ||
        (r = placement_init(&bench->placement, runway->backend, &bench->live, diag)) < 0 ||
        (r = load_expected(bench, &blobs, diag)) < 0)
        return r;
    call->server->bench = TAKE(bench);
    return 0;
}

int bench_close(Call *call) {
    bench_free(TAKE(call->server->bench));
    return 0;
}

Slot *bench_slot(Call *call) {
    return &call->server->bench->slots[(uint64_t)json_get_int(call->json, "slot", 0) % BENCH_SLOTS];
}

/* How far along a loop the code looks at once, which a small problem must go past. */
static int merged_depth(const Subject *subject, const Bindings *schedule) {
    const Setting *setting = subject->setting;
    if (setting->target->family == FAMILY_CPU)
        return schedule_merged_depth(schedule, subject->ir, setting->target);
    int64_t step = 0;
    for (int i = 0; i < setting->kernel->params.count; i++)
        step = subject->steps[i] > step ? subject->steps[i] : step;
    return (int)step * schedule_for_gpu(schedule, subject->ir, setting->target).stages;
}

int bench_load(Call *call) {
    Bench *bench = call->server->bench;
    Slot *slot = bench_slot(call);
    Bindings config, schedule;
    slot_done(slot);
    int r = call_bindings(call, "config", &config);
    if (r < 0 || (r = call_bindings(call, "schedule", &schedule)) < 0 ||
        (r = subject_init(&slot->subject, &bench->setting, &config, &call->diag)) < 0)
        return r;
    slot->merged_depth =
        bench->setting.kernel->foreign ? 0 : merged_depth(&slot->subject, &schedule);
    r = launcher_load(&slot->launcher, &bench->runway, call);
    slot->subject.units = slot->launcher.units;
    return r;
}

/* Timing. */

/* How a sample's launches are grouped. Only the launches themselves are ever timed. */
typedef struct Method {
    int group;   /* launches in a row */
    bool resets; /* before each group */
    bool warms;  /* an untimed launch before each group, since a reset moves data between caches */
    bool evicts;
    bool ramps; /* groups grow from one launch, which on a busy CPU may take a whole time slice */
} Method;

static Method choose_method(const Bench *bench, const Subject *subject, bool warm_up) {
    bool in_place = false;
    vec_each (param, &bench->setting.kernel->params)
        in_place |= param->read && param->written;
    if (bench->request->cold)
        return (Method){.group = 1, .resets = in_place, .evicts = true};
    if (!in_place)
        return (Method){.group = MOST_LAUNCHES_IN_A_ROW, .ramps = !bench->runway.backend->gpu};
    /* A second launch might find its queue drained or its iteration converged. */
    if (subject->branches)
        return (Method){.group = 1, .resets = true};
    return (Method){.group = MOST_LAUNCHES_IN_PLACE, .resets = true, .warms = warm_up};
}

static int take_sample(Launcher *launcher, Method method, int batch, Diag *diag, double *ret_ms) {
    int64_t total_ns = 0, ns;
    int done = 0;
    for (int count; done < batch && total_ns < LONG_SAMPLE_NS; done += count) {
        int group = method.ramps && done < method.group ? done + 1 : method.group;
        count = batch - done < group ? batch - done : group;
        int r = method.resets ? placement_reset(launcher->placement, false, diag) : 0;
        if (r == 0 && method.evicts)
            r = launcher_evict(launcher, diag);
        if (r == 0 && method.warms)
            r = launcher_launch(launcher, 1, diag, &ns);
        if (r < 0 || (r = launcher_launch(launcher, count, diag, &ns)) < 0)
            return r;
        total_ns += ns;
    }
    *ret_ms = (double)(total_ns > 0 ? total_ns : 1) * 1e-6 / done;
    return 0;
}

static void note_disturbance(Call *call, const Runway *runway, bool has_run) {
    CLEANUP(diag_done) Diag diag = {0};
    Disturbance found = runway->backend->sense
                            ? runway->backend->sense(runway->device, has_run, &diag)
                            : UNDISTURBED;
    if (found == UNDISTURBED || json_get_bool(call->reply.json, "shared", false))
        return;
    call_reply(call, "disturbance", json_text(diag_message(&diag)));
    call_reply(call, "shared", json_boolean(found == DISTURBED_BY_SHARING));
}

int bench_time(Call *call) {
    Bench *bench = call->server->bench;
    Slot *slot = bench_slot(call);
    int batch = (int)json_get_int(call->json, "batch", 1);
    bool warm_up = json_get_bool(call->json, "warm_up", false);
    Method method = choose_method(bench, &slot->subject, warm_up);
    json_auto_t *samples = json_array();
    double ms;
    note_disturbance(call, &bench->runway, false);
    int r = launcher_aim(&slot->launcher, &bench->placement, &call->diag);
    if (r == 0 && warm_up && !method.warms)
        r = take_sample(&slot->launcher, method, 1, &call->diag, &ms);
    for (int64_t i = json_get_int(call->json, "samples", 1); r == 0 && i > 0; i--)
        if ((r = take_sample(&slot->launcher, method, batch, &call->diag, &ms)) == 0)
            json_array_append_new(samples, json_real(ms));
    note_disturbance(call, &bench->runway, true);

    CLEANUP(text_done) Text fault = {0};
    if (r < 0 || (r = launcher_kept_in_bounds(&slot->launcher, &call->diag, &fault)) < 0)
        return r;
    if (r > 0)
        call_reply(call, "samples_ms", TAKE(samples));
    else
        call_reply(call, "fault", json_text(text_string(&fault)));
    return 0;
}

/* The peak. */

typedef struct Survey {
    const Subject *subject;
    bool uses_matrix_units;
} Survey;

static void note_arithmetic(IrOp *op, void *context) {
    Survey *survey = context;
    survey->uses_matrix_units |= subject_uses_matrix_units(survey->subject, op);
}

static Arithmetic arithmetic_of(const Subject *subject) {
    Survey survey = {subject};
    ir_walk(subject->ir->body, note_arithmetic, &survey);
    if (survey.uses_matrix_units)
        return ARITHMETIC_MATRIX;
    return subject->bits == elem_info[ELEM_F64].precision_bits ? ARITHMETIC_F64 : ARITHMETIC_F32;
}

json_t *bench_peak(const Bench *bench, const Subject *subject, double bytes) {
    static const char *const names[] = {"f32", "f64", "f16_matrix"};
    const Runway *runway = &bench->runway;
    if (bench->setting.kernel->foreign)
        return json_null();
    bool measures = runway->backend->measure_peak != NULL;
    /* Cold data comes from memory, however little there is. */
    if (bench->request->cold)
        bytes = fmax(bytes, 4.0 * (double)runway->device->cache_bytes);
    Peak peak = measures ? runway->backend->measure_peak(runway->device, (int64_t)fmax(bytes, 0))
                         : runway->device->rated;
    Arithmetic arithmetic = arithmetic_of(subject);
    double gflops = peak.gflops[arithmetic];
    if (gflops == 0 && peak.gbps == 0)
        return json_null();
    return json_pack("{s:o, s:o, s:s, s:s}", "gflops", json_finite(gflops > 0 ? gflops : NAN),
                     "gbps", json_finite(peak.gbps > 0 ? peak.gbps : NAN), "arithmetic",
                     names[arithmetic], "source", measures ? "measured" : "attributes");
}
