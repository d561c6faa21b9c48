#include "tuner/cluster.h"

#include <errno.h>
#include <math.h>
#include <sys/param.h>

#include "base/json.h"
#include "compiler/ir/tasks.h"
#include "tuner/arguments.h"
#include "tuner/worker/message.h"

enum { MOST_CANDIDATES = 512 };

#define STANDINGS(X)          \
    X(CHOSEN, "chosen")       \
    X(TIED, "tied")           \
    X(SLOWER, "slower")       \
    X(LINK_BOUND, "link")     \
    X(UNTIMED, "untimed")     \
    X(UNTUNABLE, "untunable") \
    X(TOO_LARGE, "memory")    \
    X(INVALID, "invalid")

#define AS_ENUM(id, name) id,
typedef enum Standing { STANDINGS(AS_ENUM) } Standing;
#define AS_NAME(id, name) name,
static const char *const standing_names[] = {STANDINGS(AS_NAME)};

/* One candidate. Times are NAN where they are not known. */
typedef struct Split {
    Bindings extents;
    Standing standing;
    const char *reason;
    int n_tasks;
    int64_t steps, piece_steps;
    double memory_bytes, traffic_bytes;
    Bindings piece;
    double piece_ms;
    double link_ms;          /* of the device that moves the most */
    double time_ms, work_ms; /* of the one that ends last, and how much of that it computes */
} Split;

typedef struct Planning {
    Arena arena;
    Diag *diag;
    Arguments arguments;
    double devices, memory_bytes, link_bytes_per_second;
    const json_t *times;
    VEC(Split) splits;
} Planning;

static void planning_done(Planning *planning) {
    arena_done(&planning->arena);
}

/* The request. */

static int read_amount(const json_t *body, const char *key, bool is_whole, Diag *diag,
                       double *ret_value) {
    double value = json_get_number(body, key, 0);
    if (value < 1 || value > 0x1p62 || (is_whole && value != trunc(value)))
        return diag_fail(diag, -EINVAL, "a plan needs %s, a %snumber from 1", key,
                         is_whole ? "whole " : "");
    *ret_value = value;
    return 0;
}

static int check_times(const json_t *times, Diag *diag) {
    static const char *const keys[] = {"shape", "time_ms", NULL};
    if (times && !json_is_array(times))
        return diag_fail(diag, -EINVAL, "times must be an array of {shape, time_ms}");
    size_t i;
    json_t *item;
    json_array_foreach (times, i, item) {
        int r = json_check_keys(item, "an item of times", keys, diag);
        if (r < 0)
            return r;
        double ms = json_get_number(item, "time_ms", 0);
        if (!json_is_object(json_object_get(item, "shape")) ||
            !((ms > 0 && ms < 1e15) || json_is_null(json_object_get(item, "time_ms"))))
            return diag_fail(diag, -EINVAL,
                             "times[%zu] needs a shape, and a time_ms above 0 or null", i);
    }
    return 0;
}

static int check_kernel(const Kernel *kernel, Diag *diag) {
    double count = 1;
    if (kernel->foreign)
        return diag_fail(diag, -EINVAL,
                         "only the slices of a tile kernel can be followed, and %s is not one",
                         kernel->name);
    if (kernel->super_tiles.count == 0)
        return diag_fail(diag, -EINVAL,
                         "kernel %s has no @cluster, which gives the super-tiles to choose from",
                         kernel->name);
    vec_each (choice, &kernel->super_tiles) {
        count *= choice->values.count;
        if (kernel_constant_is_extent(kernel, choice->name))
            return diag_fail(diag, -EINVAL,
                             "%s of @cluster is a tensor's extent, and so cuts nothing",
                             choice->name);
    }
    return count <= MOST_CANDIDATES
               ? 0
               : diag_fail(diag, -EINVAL,
                           "@cluster gives %.0f candidates, and a plan takes at most %d", count,
                           MOST_CANDIDATES);
}

static int read_request(Planning *planning, const Kernel *kernel, const json_t *body) {
    static const char *const keys[] = {"source", "kernel",  "name",         "language",
                                       "files",  "options", "shape",        "types",
                                       "args",   "devices", "memory_bytes", "link_bytes_per_second",
                                       "times",  NULL};
    Diag *diag = planning->diag;
    planning->times = json_get_given(body, "times");
    int r = json_check_keys(body, "a request for a plan", keys, diag);
    if (r < 0 || (r = check_kernel(kernel, diag)) < 0 ||
        (r = read_amount(body, "devices", true, diag, &planning->devices)) < 0 ||
        (r = read_amount(body, "memory_bytes", true, diag, &planning->memory_bytes)) < 0 ||
        (r = read_amount(body, "link_bytes_per_second", false, diag,
                         &planning->link_bytes_per_second)) < 0 ||
        (r = check_times(planning->times, diag)) < 0 ||
        (r = arguments_read(&planning->arena, kernel, body, diag, &planning->arguments)) < 0)
        return r;
    return arguments_complete(&planning->arguments, diag);
}

/* One candidate. */

static int lower(Planning *planning, Arena *arena, const Bindings *extents, const Bindings *shape,
                 Diag *diag, IrKernel **ret_ir) {
    Bindings config = arguments_complete_config(&planning->arguments, extents);
    Specialisation how = {&config, shape, .warp_lanes = 32, .is_super_tile = true};
    int r = kernel_lower(arena, planning->arguments.kernel, &how, diag, ret_ir);
    if (r == 0 && (*ret_ir)->plan.cooperative)
        return diag_fail(diag, -EINVAL, "the blocks of a @persistent kernel must share one device");
    return r;
}

static int survey(Planning *planning, Arena *arena, const Bindings *extents, const Bindings *shape,
                  Diag *diag, Tasks *ret_tasks) {
    Bindings doubled = {0};
    vec_each (extent, extents)
        bindings_set(&doubled, arena, extent->name, 2 * MIN(extent->value, INT64_MAX / 2));
    IrKernel *ir, *probe;
    int r = lower(planning, arena, extents, shape, diag, &ir);
    if (r < 0 || (r = lower(planning, arena, &doubled, shape, diag, &probe)) < 0)
        return r;
    return tasks_survey(arena, ir, probe, shape, diag, ret_tasks);
}

static int64_t count_steps(const Tasks *tasks) {
    int64_t steps = 0;
    vec_each (task, &tasks->list)
        steps += task->steps;
    return steps;
}

/* The smallest problem that holds any one step. Mostly it is one step; but where tensors share a
 * dimension and only some are cut along it, as queries and keys are, it is several. */
static int find_piece(Planning *planning, Arena *arena, const Tasks *tasks, Diag *diag,
                      Split *split) {
    const Params *params = &planning->arguments.kernel->params;
    bindings_set_all(&split->piece, &planning->arena, &planning->arguments.shape);
    for (int i = 0; i < params->count; i++)
        if (params->items[i].kind == PARAM_DIM && tasks->spans[i] > 0)
            bindings_set(&split->piece, &planning->arena, params->items[i].name, tasks->spans[i]);
    Tasks of_piece;
    int r = survey(planning, arena, &split->extents, &split->piece, diag, &of_piece);
    if (r == 0)
        split->piece_steps = count_steps(&of_piece);
    return r;
}

static json_t *piece_to_json(const Planning *planning, const Split *split) {
    Arguments arguments = planning->arguments;
    arguments.shape = split->piece;
    return arguments_shape_to_json(&arguments);
}

static void recall_time(const Planning *planning, Split *split) {
    json_auto_t *shape = piece_to_json(planning, split);
    size_t i;
    json_t *item;
    split->standing = UNTIMED;
    json_array_foreach (planning->times, i, item)
        if (json_equal(shape, json_object_get(item, "shape"))) {
            split->piece_ms = json_get_number(item, "time_ms", NAN);
            split->standing = isnan(split->piece_ms) ? UNTUNABLE : SLOWER;
        }
}

/* Tasks are dealt out in turn. A device moves a step's data and then computes it. */
static void model_time(const Planning *planning, const Tasks *tasks, Split *split) {
    int n_used = (int)fmin(planning->devices, tasks->list.count);
    split->link_ms = 0;
    for (int device = 0; device < n_used; device++) {
        double link_ms = 0, work_ms = 0;
        for (int i = device; i < tasks->list.count; i += n_used) {
            const Task *task = &tasks->list.items[i];
            link_ms += 1000 * task->traffic_bytes / planning->link_bytes_per_second;
            work_ms += (double)task->steps * split->piece_ms / (double)split->piece_steps;
        }
        split->link_ms = fmax(split->link_ms, link_ms);
        if (device == 0 || link_ms + work_ms > split->time_ms) {
            split->time_ms = link_ms + work_ms;
            split->work_ms = work_ms;
        }
    }
}

static Split assess(Planning *planning, Bindings extents) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag diag = {0};
    Split split = {extents,        INVALID,        .piece_ms = NAN,
                   .link_ms = NAN, .time_ms = NAN, .work_ms = NAN};
    Tasks tasks;
    if (survey(planning, &arena, &extents, &planning->arguments.shape, &diag, &tasks) < 0 ||
        find_piece(planning, &arena, &tasks, &diag, &split) < 0) {
        split.reason = arena_strdup(&planning->arena, diag_message(&diag));
        return split;
    }
    split.n_tasks = tasks.list.count;
    split.steps = count_steps(&tasks);
    vec_each (task, &tasks.list) {
        split.memory_bytes = fmax(split.memory_bytes, task->memory_bytes);
        split.traffic_bytes += task->traffic_bytes;
    }
    recall_time(planning, &split);
    model_time(planning, &tasks, &split);
    if (split.memory_bytes > planning->memory_bytes)
        split.standing = TOO_LARGE;
    return split;
}

/* The last name runs fastest. False past the last candidate. */
static bool extents_at(Planning *planning, int number, Bindings *ret_extents) {
    const Choices *choices = &planning->arguments.kernel->super_tiles;
    int stride = 1;
    vec_each (choice, choices)
        stride *= choice->values.count;
    if (number >= stride)
        return false;
    *ret_extents = (Bindings){0};
    vec_each (choice, choices) {
        stride /= choice->values.count;
        bindings_set(ret_extents, &planning->arena, choice->name,
                     choice->values.items[number / stride % choice->values.count]);
    }
    return true;
}

/* The choice. */

static bool is_tie(const Split *a, const Split *b) {
    return fabs(a->time_ms - b->time_ms) <= 1e-9 * b->time_ms;
}

static Split *find_best(const Planning *planning) {
    Split *best = NULL;
    vec_each (split, &planning->splits)
        if (split->standing == SLOWER &&
            (!best || (is_tie(split, best) ? split->memory_bytes < best->memory_bytes
                                           : split->time_ms < best->time_ms)))
            best = split;
    return best;
}

static const char *explain_slowness(Planning *planning, const Split *split, const Split *best) {
    double more_work = split->work_ms - best->work_ms;
    const char *cause = "it computes for longer";
    if (split->n_tasks < planning->devices && split->n_tasks < best->n_tasks)
        cause = arena_format(&planning->arena, "it has work for only %d of the devices",
                             split->n_tasks);
    else if (split->time_ms - best->time_ms > 2 * more_work)
        cause = "it spends longer on the link";
    return arena_format(&planning->arena, "%.3gx the time: %s", split->time_ms / best->time_ms,
                        cause);
}

static const char *explain(Planning *planning, const Split *split, const Split *best) {
    switch (split->standing) {
    case CHOSEN:
        return "the fastest that fits";
    case TIED:
        return split->memory_bytes > best->memory_bytes ? "as fast, but it needs more memory"
                                                        : "as fast, but it comes later";
    case SLOWER:
        return explain_slowness(planning, split, best);
    case LINK_BOUND:
        return "its transfers alone outlast the fastest";
    case UNTIMED:
        return "its piece has no time yet";
    case UNTUNABLE:
        return "its piece cannot be tuned";
    case TOO_LARGE:
        return arena_format(&planning->arena, "it needs %.3gx the memory",
                            split->memory_bytes / planning->memory_bytes);
    default:
        return split->reason;
    }
}

/* Gives the candidate whose piece should be timed next, or NULL. */
static const Split *rank(Planning *planning, Split *best) {
    const Split *next = NULL;
    vec_each (split, &planning->splits) {
        if (split->standing == SLOWER && is_tie(split, best))
            split->standing = split == best ? CHOSEN : TIED;
        if (split->standing == UNTIMED && best && split->link_ms >= best->time_ms)
            split->standing = LINK_BOUND;
        if (split->standing == UNTIMED && (!next || split->link_ms < next->link_ms))
            next = split;
        split->reason = explain(planning, split, best);
    }
    return next;
}

/* The reply. */

static json_t *bytes_to_json(double bytes) {
    return bytes < 0x1p62 ? json_integer((json_int_t)bytes) : json_finite(bytes);
}

static json_t *split_to_json(const Planning *planning, const Split *split) {
    json_t *json =
        json_pack("{s:o, s:s, s:o}", "super_tile", bindings_to_json(&split->extents), "verdict",
                  standing_names[split->standing], "reason", json_text(split->reason));
    if (split->standing != INVALID)
        json_object_update_new(
            json, json_pack("{s:i, s:I, s:o, s:o, s:{s:o, s:I, s:o}, s:o, s:o}", "tasks",
                            split->n_tasks, "steps", (json_int_t)split->steps, "memory_bytes",
                            bytes_to_json(split->memory_bytes), "traffic_bytes",
                            bytes_to_json(split->traffic_bytes), "piece", "shape",
                            piece_to_json(planning, split), "steps", (json_int_t)split->piece_steps,
                            "time_ms", json_finite(split->piece_ms), "link_ms",
                            json_finite(split->link_ms), "time_ms", json_finite(split->time_ms)));
    return json;
}

static json_t *reply_make(const Planning *planning, const Split *best, const Split *next) {
    const Kernel *kernel = planning->arguments.kernel;
    json_t *candidates = json_array();
    vec_each (split, &planning->splits)
        json_array_append_new(candidates, split_to_json(planning, split));
    return json_pack("{s:s, s:s, s:o, s:o*, s:I, s:I, s:f, s:b, s:o?, s:o?, s:o}", "kernel",
                     kernel->id.hex, "name", kernel->name, "shape",
                     arguments_shape_to_json(&planning->arguments), "types",
                     kernel_types_to_json(kernel), "devices", (json_int_t)planning->devices,
                     "memory_bytes", (json_int_t)planning->memory_bytes, "link_bytes_per_second",
                     planning->link_bytes_per_second, "modelled", true, "chosen",
                     best && !next ? bindings_to_json(&best->extents) : NULL, "needs",
                     next ? piece_to_json(planning, next) : NULL, "candidates", candidates);
}

int cluster_plan(const Kernel *kernel, const json_t *body, const Host *host, Diag *diag,
                 json_t **ret_reply) {
    CLEANUP(planning_done) Planning planning = {.diag = diag};
    int r = read_request(&planning, kernel, body);
    if (r < 0)
        return r;
    for (Bindings extents; extents_at(&planning, planning.splits.count, &extents);) {
        if (host_wants_stop(host))
            return diag_fail(diag, -ECANCELED, "the plan was stopped");
        vec_push(&planning.arena, &planning.splits, assess(&planning, extents));
    }
    Split *best = find_best(&planning);
    const Split *next = rank(&planning, best);
    *ret_reply = reply_make(&planning, best, next);
    return 0;
}
