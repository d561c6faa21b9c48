#include "compiler/ir/tasks.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* The second comes to about a tenth of a second. */
enum { MOST_TASKS = 1 << 16, MOST_WORK = 1 << 23 };

typedef enum Use { USE_READ, USE_WRITE, USE_HOLD, USE_COUNT } Use;

typedef struct Slice {
    int tensor;
    Use use;
    int64_t low[MAX_RANK], end[MAX_RANK];
} Slice;

typedef VEC(Slice) Slices;

typedef struct Extents {
    int64_t along[MAX_RANK];
} Extents;

typedef struct Survey {
    Arena arena;
    const IrKernel *kernel;
    const Bindings *shape;
    int64_t grid[3];
    Extents *extents; /* by parameter */
    bool *is_stepped; /* by op: a loop that is cut, or has one inside */
    Range block[3], *ranges;
    Slices *last_step; /* by op: the slices of a loop's previous trip */
    Slices slices;     /* of the open scopes: the task's, then each step's */
    int scope_start;
    double inner_bytes; /* the most that a step within the scope has held */
    Task task;
    int64_t *spans, work;
} Survey;

static void survey_done(Survey *survey) {
    arena_done(&survey->arena);
}

/* What is cut. */

typedef struct Loops {
    Arena *arena;
    VEC(const IrOp *) list;
} Loops;

static void collect_loop(IrOp *op, void *context) {
    Loops *loops = context;
    if (op->code == OP_FOR)
        vec_push(loops->arena, &loops->list, op);
}

static int64_t constant_step(const IrOp *loop) {
    int64_t step;
    return ir_constant_int(ir_operand(loop, 2), &step) ? step : 0;
}

/* Loops are matched by their place in the source, and within one place by their order. */
static const IrOp *find_twin(const Loops *own, int index, const Loops *others) {
    SourcePos pos = own->list.items[index]->pos;
    int earlier = 0;
    for (int i = 0; i < index; i++)
        earlier += own->list.items[i]->pos.line == pos.line &&
                   own->list.items[i]->pos.column == pos.column;
    vec_each (other, &others->list)
        if ((*other)->pos.line == pos.line && (*other)->pos.column == pos.column && earlier-- == 0)
            return *other;
    return NULL;
}

static void find_stepped_loops(Survey *survey, const IrKernel *probe) {
    Loops own = {&survey->arena}, others = {&survey->arena};
    ir_walk(survey->kernel->body, collect_loop, &own);
    ir_walk(probe->body, collect_loop, &others);
    for (int i = 0; i < own.list.count && survey->work < MOST_WORK; i++) {
        const IrOp *loop = own.list.items[i], *twin = find_twin(&own, i, &others);
        survey->work += own.list.count;
        if (twin && constant_step(twin) == constant_step(loop))
            continue;
        for (; loop; loop = loop->block->owner)
            survey->is_stepped[loop->id] = true;
    }
}

/* Slices. */

static double slice_bytes(const Survey *survey, const Slice *slice) {
    const Param *tensor = &survey->kernel->plan.params.items[slice->tensor];
    double bytes = (double)elem_bytes(tensor->type);
    for (int axis = 0; axis < tensor->rank; axis++)
        bytes *= (double)(slice->end[axis] - slice->low[axis]);
    return bytes;
}

/* Two slices become one if the box around both is no larger than they are together. */
static void add_slice(Survey *survey, Slice slice) {
    for (int i = survey->slices.count - 1; i >= survey->scope_start; i--) {
        Slice *known = &survey->slices.items[i], both = slice;
        survey->work++;
        if (known->tensor != slice.tensor || known->use != slice.use)
            continue;
        for (int axis = 0; axis < MAX_RANK; axis++) {
            both.low[axis] = MIN(slice.low[axis], known->low[axis]);
            both.end[axis] = MAX(slice.end[axis], known->end[axis]);
        }
        if (slice_bytes(survey, &both) > slice_bytes(survey, &slice) + slice_bytes(survey, known))
            continue;
        slice = both;
        *known = survey->slices.items[--survey->slices.count];
    }
    vec_push(&survey->arena, &survey->slices, slice);
}

static Range range_of(const Survey *survey, const IrValue *value) {
    return survey->ranges[value->id];
}

/* The coordinates along one axis that an access can reach, within its tensor or not. */
static Range reach_along(const Survey *survey, const IrOp *op, int axis) {
    if (ir_has(op, TRAIT_INDEXED))
        return range_of(survey, ir_indexed(op).index[axis]);
    IrWindow window = ir_window(op);
    const IrType *part = ir_part_type(op);
    Range origin = range_of(survey, window.origin[axis]);
    int64_t last, bound = range_of(survey, window.high[axis]).high;
    if (__builtin_add_overflow(origin.high, part->rank ? part->extents[axis] - 1 : 0, &last))
        last = INT64_MAX;
    return (Range){MAX(origin.low, range_of(survey, window.low[axis]).low),
                   MIN(last, MAX(bound, 0) - 1)};
}

static void note_access(Survey *survey, const IrOp *op) {
    Slice slice = {.tensor = op->attr.param};
    for (int axis = 0; axis < survey->kernel->plan.params.items[slice.tensor].rank; axis++) {
        Range reach = reach_along(survey, op, axis);
        slice.low[axis] = MAX(reach.low, 0);
        slice.end[axis] = MIN(reach.high, survey->extents[slice.tensor].along[axis] - 1) + 1;
        if (slice.low[axis] >= slice.end[axis])
            return;
    }
    for (slice.use = 0; slice.use < USE_COUNT; slice.use++)
        if (slice.use == USE_HOLD || ir_has(op, slice.use == USE_READ ? TRAIT_READS : TRAIT_WRITES))
            add_slice(survey, slice);
}

static void note_spans(Survey *survey, const Slice *slice) {
    const Params *params = &survey->kernel->plan.params;
    const Param *tensor = &params->items[slice->tensor];
    for (int axis = 0; axis < tensor->rank; axis++) {
        const Formula *extent = tensor->extents[axis];
        int dim = extent->kind == FORMULA_NAME ? params_find(params, extent->name) : -1;
        if (dim >= 0)
            survey->spans[dim] = MAX(survey->spans[dim], slice->end[axis] - slice->low[axis]);
    }
}

/* Going through a task. */

static const IrOp *run_block(Survey *survey, const IrBlock *block);

static bool is_among(const Slice *slice, const Slices *slices) {
    vec_each (other, slices)
        if (memcmp(slice, other, sizeof *slice) == 0)
            return true;
    return false;
}

/* Gives the most that it holds at once. A step has a `last`, whose slices are there already, and
 * which it replaces. */
static double run_scope(Survey *survey, const IrBlock *block, Slices *last) {
    int outer_start = survey->scope_start;
    double outer_inner_bytes = survey->inner_bytes;
    survey->scope_start = survey->slices.count;
    survey->inner_bytes = 0;
    run_block(survey, block);
    double held = survey->inner_bytes;
    for (int i = survey->scope_start; i < survey->slices.count; i++) {
        const Slice *slice = &survey->slices.items[i];
        if (slice->use == USE_HOLD)
            held += slice_bytes(survey, slice);
        else if (!last || !is_among(slice, last))
            survey->task.traffic_bytes += slice_bytes(survey, slice);
        note_spans(survey, slice);
    }
    if (last)
        last->count = 0;
    for (int i = survey->scope_start; last && i < survey->slices.count; i++)
        vec_push(&survey->arena, last, survey->slices.items[i]);
    survey->slices.count = survey->scope_start;
    survey->scope_start = outer_start;
    survey->inner_bytes = outer_inner_bytes;
    return held;
}

/* A trip counts as a step unless it has steps of its own. No `break` is counted on. */
static void run_steps(Survey *survey, const IrOp *loop, int64_t low, int64_t end, int64_t step) {
    const IrBlock *body = loop->regions[0];
    Slices *last = &survey->last_step[loop->id];
    last->count = 0;
    for (int64_t index = low; index < end && survey->work < MOST_WORK;) {
        int64_t steps_before = survey->task.steps;
        survey->ranges[body->args.items[0]->id] = range_exact(index);
        double held = run_scope(survey, body, last);
        survey->inner_bytes = fmax(survey->inner_bytes, held);
        survey->task.steps += survey->task.steps == steps_before;
        if (__builtin_add_overflow(index, step, &index))
            break;
    }
}

/* What a loop carries may be anything. */
static void run_loop(Survey *survey, const IrOp *loop) {
    const IrBlock *body = loop->regions[0];
    vec_each (arg, &body->args)
        survey->ranges[(*arg)->id] = ANY_RANGE;
    if (loop->code == OP_FOR) {
        Range low = range_of(survey, ir_operand(loop, 0)),
              step = range_of(survey, ir_operand(loop, 2));
        Range high = range_of(survey, ir_operand(loop, 1));
        int64_t end = high.high, length = 0;
        if (low.low >= end || step.high <= 0)
            return;
        bool is_regular = range_is_exact(low) && range_is_exact(step) && range_is_exact(high) &&
                          !__builtin_sub_overflow(end, low.low, &length);
        if (is_regular && survey->is_stepped[loop->id]) {
            run_steps(survey, loop, low.low, end, step.low);
            return;
        }
        survey->ranges[body->args.items[0]->id] =
            (Range){low.low, end - 1 - (is_regular ? (length - 1) % step.low : 0)};
    }
    run_block(survey, body);
}

/* Gives how it leaves the block around it, if it surely does. */
static const IrOp *run_if(Survey *survey, const IrOp *op) {
    Range condition = range_of(survey, ir_operand(op, 0));
    bool has_yielded = false;
    for (int side = 0; side < 2; side++) {
        if (range_is_exact(condition) && (condition.low != 0) == side)
            continue;
        const IrOp *exit = op->regions[side] ? run_block(survey, op->regions[side]) : NULL;
        if (exit && exit->code != OP_YIELD && range_is_exact(condition))
            return exit;
        for (int i = 0; exit && exit->code == OP_YIELD && i < op->results.count; i++) {
            Range *result = &survey->ranges[op->results.items[i]->id];
            Range yielded = range_of(survey, ir_operand(exit, i));
            *result = has_yielded ? range_hull(*result, yielded) : yielded;
        }
        has_yielded |= exit && exit->code == OP_YIELD;
    }
    return NULL;
}

static Range range_from_outside(const Survey *survey, const IrOp *op) {
    if (op->code == OP_BLOCK_ID)
        return survey->block[op->attr.axis];
    if (op->code == OP_GRID_DIM)
        return range_exact(survey->grid[op->attr.axis]);
    const Binding *given =
        bindings_find(survey->shape, survey->kernel->plan.params.items[op->attr.param].name);
    return given ? range_exact(given->value) : ANY_RANGE;
}

/* Gives the terminator that ends it, unless an earlier exit does. */
static const IrOp *run_block(Survey *survey, const IrBlock *block) {
    vec_each (it, &block->ops) {
        const IrOp *op = *it, *exit;
        survey->work++;
        vec_each (result, &op->results)
            survey->ranges[(*result)->id] = ANY_RANGE;
        if (ir_has(op, TRAIT_TERMINATOR))
            return op;
        if (op->code == OP_IF) {
            if ((exit = run_if(survey, op)))
                return exit;
        } else if (ir_is_loop(op)) {
            run_loop(survey, op);
        } else if (ir_has(op, TRAIT_READS | TRAIT_WRITES)) {
            if (ir_has(op, TRAIT_WINDOW | TRAIT_INDEXED))
                note_access(survey, op);
        } else if (op->code == OP_BLOCK_ID || op->code == OP_GRID_DIM || op->code == OP_PARAM) {
            survey->ranges[ir_result(op)->id] = range_from_outside(survey, op);
        } else if (op->results.count > 0) {
            survey->ranges[ir_result(op)->id] = range_of_op(op, survey->ranges);
        }
    }
    return NULL;
}

/* All tasks. */

static int measure(Survey *survey, Diag *diag) {
    const LaunchPlan *plan = &survey->kernel->plan;
    for (int axis = 0; axis < 3; axis++)
        if (formula_evaluate(plan->grid[axis], survey->shape, &survey->grid[axis]) < 0 ||
            survey->grid[axis] < 1)
            return diag_fail(diag, -EINVAL, "the grid has no blocks along %c", "xyz"[axis]);
    int64_t bytes;
    for (int i = 0; i < plan->params.count; i++)
        if (plan->params.items[i].kind == PARAM_TENSOR &&
            param_measure(&plan->params.items[i], survey->shape, diag, survey->extents[i].along,
                          &bytes) < 0)
            return -EINVAL;
    return 0;
}

static Task run_task(Survey *survey, const int64_t counts[3], int64_t number) {
    for (int axis = 0; axis < 3; axis++) {
        survey->block[axis] = counts[axis] > 1 ? range_exact(number % counts[axis])
                                               : (Range){0, survey->grid[axis] - 1};
        number /= counts[axis];
    }
    survey->task = (Task){0};
    double held = run_scope(survey, survey->kernel->body, NULL);
    return (Task){MAX(survey->task.steps, 1), survey->task.traffic_bytes, held};
}

int tasks_survey(Arena *arena, const IrKernel *kernel, const IrKernel *probe, const Bindings *shape,
                 Diag *diag, Tasks *ret_tasks) {
    CLEANUP(survey_done) Survey survey = {.kernel = kernel, .shape = shape};
    Tasks tasks = {.spans = survey.spans = arena_array(arena, int64_t, kernel->plan.params.count)};
    survey.extents = arena_array(&survey.arena, Extents, kernel->plan.params.count);
    survey.is_stepped = arena_array(&survey.arena, bool, kernel->n_ops);
    survey.last_step = arena_array(&survey.arena, Slices, kernel->n_ops);
    survey.ranges = arena_array(&survey.arena, Range, kernel->n_values);
    int r = measure(&survey, diag);
    if (r < 0)
        return r;
    find_stepped_loops(&survey, probe);
    int64_t counts[3];
    double count = 1;
    for (int axis = 0; axis < 3; axis++) {
        bool is_cut = !formula_equal(kernel->plan.grid[axis], probe->plan.grid[axis]);
        counts[axis] = is_cut ? survey.grid[axis] : 1;
        count *= (double)counts[axis];
    }
    if (count > MOST_TASKS)
        return diag_fail(diag, -E2BIG, "it makes more than %d tasks", MOST_TASKS);
    while (tasks.list.count < count && survey.work < MOST_WORK)
        vec_push(arena, &tasks.list, run_task(&survey, counts, tasks.list.count));
    if (survey.work >= MOST_WORK)
        return diag_fail(diag, -E2BIG, "it makes too many steps to go through");
    *ret_tasks = tasks;
    return 0;
}
