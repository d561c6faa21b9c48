#include "tuner/verify/small.h"

#include "base/clock.h"
#include "tuner/verify/compare.h"
#include "tuner/verify/data.h"

/* Beyond this span, one whole tile fewer. The interpreter's work grows with its square. */
enum { WIDE_SPAN = 64, LEAST_LENGTH = 7, UNTILED_LENGTH = 67 };

/* The shape. */

typedef struct Shrinker {
    const Subject *subject;
    const Params *params;

    Bindings shape;
    Arena *arena;
} Shrinker;

static int64_t span_of(const Shrinker *s, int dim) {
    int64_t tile = s->subject->tiles[dim], step = s->subject->steps[dim];
    return tile > step ? tile : step;
}

static bool spans_blocks(const Subject *subject, const char *name) {
    const Formula *const *grid = subject->ir->plan.grid;
    return formula_mentions(grid[0], name) || formula_mentions(grid[1], name) ||
           formula_mentions(grid[2], name);
}

static int64_t least_length(const Shrinker *s, int dim, int64_t merged_depth) {
    int64_t span = span_of(s, dim), ragged = span / 2 | 1, tiles = span > WIDE_SPAN ? 1 : 2;
    if (span == 0)
        return UNTILED_LENGTH;
    if (spans_blocks(s->subject, s->params->items[dim].name))
        return tiles * span + ragged;
    int64_t length = (tiles + 1) * span + ragged;
    int64_t floor = s->subject->has_dot && span > 1 ? merged_depth + ragged : LEAST_LENGTH;
    return length > floor ? length : floor;
}

/* Whether every tensor's strides still suit it, and none has grown. */
static bool shrinks_tensors(const Shrinker *s, const Bindings *shape, Diag *diag) {
    vec_each (param, s->params) {
        int64_t before[MAX_RANK], after[MAX_RANK], bytes;
        if (param_measure(param, &s->shape, diag, before, &bytes) < 0 ||
            param_measure(param, shape, diag, after, &bytes) < 0)
            return false;
        for (int axis = 0; axis < param->rank; axis++)
            if (after[axis] > before[axis])
                return false;
    }
    return true;
}

/* Legal, and still with more than one block along each axis that had more. */
static bool is_fit(const Shrinker *s, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    int64_t before[3], after[3];
    if (subject_grid(s->subject, &s->shape, &diag, before) < 0 ||
        subject_grid(s->subject, shape, &diag, after) < 0 || !shrinks_tensors(s, shape, &diag))
        return false;
    for (int axis = 0; axis < 3; axis++)
        if (after[axis] > before[axis] || (after[axis] < 2 && after[axis] < before[axis]))
            return false;
    return true;
}

/* An integer parameter that equals the dimension most likely stands for it, and follows it. So do
 * the other dimensions of that length if `together`, as @require(M == N) needs. */
static bool try_length(Shrinker *s, const Param *dim, int64_t length, bool together) {
    int64_t old = bindings_get(&s->shape, dim->name, 0);
    Bindings shape = {0};
    bindings_set_all(&shape, s->arena, &s->shape);
    vec_each (param, s->params)
        if ((param == dim || param->kind == PARAM_SCALAR || together) &&
            bindings_get(&shape, param->name, -1) == old)
            bindings_set(&shape, s->arena, param->name, length);
    if (length >= old || !is_fit(s, &shape))
        return false;
    s->shape = shape;
    return true;
}

static int64_t round_up(int64_t value, int64_t step) {
    return (value + step - 1) / step * step;
}

/* Where rows that suit TMA take a path of their own, the small ones must take it too. */
static int64_t least_step(const Shrinker *s, int64_t whole) {
    enum { TMA_GRAIN = 16 };
    const Subject *subject = s->subject;
    bool has_tma = subject->setting->target->features & FEATURE_WGMMA &&
                   subject->ir->hints.tensorcore == MATRIX_BEST;
    return has_tma ? (whole | TMA_GRAIN) & -(whole | TMA_GRAIN) : 1;
}

/* Tries the ragged length first, and then ever rounder ones. */
static bool shrink_towards(Shrinker *s, int dim, int64_t length, bool together) {
    const Param *param = &s->params->items[dim];
    int64_t old = bindings_get(&s->shape, param->name, 0),
            span = span_of(s, dim) ? span_of(s, dim) : 1;
    for (int64_t step = least_step(s, old); step < 2 * length; step *= 2)
        if (try_length(s, param, round_up(length, step), together))
            return true;
    if (try_length(s, param, round_up(length, span), together))
        return true;
    while (old % 2 == 0 && old / 2 >= length)
        old /= 2;
    return try_length(s, param, old, together);
}

Bindings small_shape(Arena *arena, const Subject *subject, int64_t merged_depth) {
    Shrinker s = {.subject = subject, .params = &subject->ir->plan.params, .arena = arena};

    bindings_set_all(&s.shape, arena, subject->setting->shape);

    for (int dim = 0; dim < s.params->count; dim++) {
        if (s.params->items[dim].kind != PARAM_DIM)
            continue;
        int64_t whole = bindings_get(&s.shape, s.params->items[dim].name, 0);
        for (int64_t length = least_length(&s, dim, merged_depth); length < whole;
             length = 2 * length + 1)
            if (shrink_towards(&s, dim, length, false) || shrink_towards(&s, dim, length, true))
                break;
    }
    return s.shape;
}

/* The data. */

static bool is_left_to_chance(const Tensors *problem, const Arguments *arguments, int index) {
    const Tensor *tensor = &problem->items[index];
    return tensor->data && elem_is_float(tensor->param->type) &&
           arguments->inputs[index].kind == DATA_ABSENT;
}

static int make_problem(Tensors *problem, const Subject *subject, const Bindings *shape,
                        const Arguments *arguments, const Tensors *whole, Diag *diag) {
    int r = tensors_init(problem, &arguments->kernel->params, shape, arguments->floats, diag);
    for (int i = 0; r == 0 && i < problem->count; i++) {
        if (!whole->items[i].data || (r = tensors_allocate(problem, i, diag)) < 0)
            continue;
        if (is_left_to_chance(problem, arguments, i) && !subject->has_maths)
            data_fill_ternary(&problem->items[i], i);
        else
            tensor_assign(&problem->items[i], &whole->items[i]);
    }
    return r;
}

static bool has_mostly_nan(const Tensors *answer) {
    for (int i = 0; i < answer->count; i++)
        if (tensor_is_output(&answer->items[i]) && tensor_is_mostly_nan(&answer->items[i]))
            return true;
    return false;
}

int small_problem_solve(SmallProblem *small, const Subject *subject, const Bindings *shape,
                        const Arguments *arguments, const Tensors *whole, double seconds,
                        Diag *diag) {
    InterpRun run = {.deadline_ns = clock_deadline_ns(seconds)};
    int r = make_problem(&small->problem, subject, shape, arguments, whole, diag);
    if (r < 0 || (r = tensors_fork(&small->answer, &small->problem, diag)) < 0 ||
        (r = subject_interpret(subject, subject->ir, &small->answer, run, diag)) < 0)
        return r;
    if (!subject->has_maths || !has_mostly_nan(&small->answer))
        return 0;

    for (int i = 0; i < small->problem.count; i++)
        if (is_left_to_chance(&small->problem, arguments, i))
            data_make_positive(&small->problem.items[i]);
    tensors_reset(&small->answer, true);
    return subject_interpret(subject, subject->ir, &small->answer, run, diag);
}

void small_problem_done(SmallProblem *small) {
    tensors_done(&small->answer);
    tensors_done(&small->problem);
}
