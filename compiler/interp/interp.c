/* interp.c: control flow within a block, and the turns that blocks take. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/interp/machine.h"

/* For the values of all blocks in progress. Linux grants more than it has and later kills the
 * process that uses it, so a failure of malloc() comes too late to be the only limit. */
#define MAX_MEMORY_BYTES (2LL << 30)

/* A block that reads atomically may be waiting for another, so each such read uses up some of its
 * turn. It uses much more in a `while` loop, where waiting is usual, than in a counted one. */
enum { TURN_LENGTH = 1 << 16, SPIN_COST = TURN_LENGTH / 32 };

/* A block that has started. */
typedef struct Task {
    int64_t id[3];
    char *memory;
    const Step *next; /* NULL once it has ended */
    bool at_barrier;
} Task;

typedef struct Scheduler {
    Machine machine;
    Arena arena;
    int64_t n_blocks, n_started;
    VEC(Task) waiting;
    char *spare; /* memory for the next block to start */
} Scheduler;

static void copy_value(Machine *m, const IrValue *to, const IrValue *from) {
    memcpy(data_of(m, to), data_of(m, from), value_bytes(to));
}

static int64_t *trips_of(const Machine *m, const Step *loop) {
    return (void *)(m->memory + loop->workspace);
}

/* Starts a trip if there is one, and gives the step that comes next. Between trips a loop's results
 * hold what it carries, so a body that swaps its values overwrites none too early. */
static const Step *start_trip(Machine *m, const Step *step, bool first) {
    const IrOp *op = step->op;
    const IrBlock *body = op->regions[0];
    if (op->code == OP_FOR) {
        int64_t *index = indices_of(m, body->args.items[0]);
        int64_t stride = *indices_of(m, ir_operand(op, 2));
        if (first)
            *index = *indices_of(m, ir_operand(op, 0));
        else if (__builtin_add_overflow(*index, stride, index))
            return step->next;
        if (stride <= 0 || *index >= *indices_of(m, ir_operand(op, 1)))
            return step->next;
    }
    int64_t *trips = trips_of(m, step);
    *trips = first ? 1 : *trips + 1;
    if (*trips > m->counts.most_trips)
        m->counts.most_trips = *trips;
    for (int i = 0; i < op->results.count; i++)
        copy_value(m, ir_carried_arg(op, i), op->results.items[i]);
    return routine_entry(&m->routine, body);
}

static const Step *run_control(Machine *m, const Step *step) {
    const IrOp *op = step->op;
    switch (op->code) {
    case OP_FOR:
    case OP_LOOP:
        for (int i = 0; i < op->results.count; i++)
            copy_value(m, op->results.items[i], ir_carried_init(op, i));
        return start_trip(m, step, true);
    case OP_IF:
        return routine_entry(&m->routine, op->regions[*data_of(m, ir_operand(op, 0)) ? 0 : 1]);
    case OP_RETURN:
        return NULL;
    default: {
        const IrOp *owner = ir_exit_target(op);
        const Step *left = &m->routine.steps[owner->id];
        for (int i = 0; i < op->operands.count; i++)
            copy_value(m, owner->results.items[i], ir_operand(op, i));
        return op->code == OP_CONTINUE ? start_trip(m, left, false) : left->next;
    }
    }
}

static void set_result(Machine *m, const IrOp *op, Scalar value) {
    scalar_store(data_of(m, ir_result(op)), 0, ir_result(op)->type.elem, value);
}

/* Gives the step that comes next. */
static const Step *run_step(Machine *m, const Step *step, Task *task) {
    const IrOp *op = step->op;
    switch (op->code) {
    case OP_CONST:
        set_result(m, op, op->attr.constant);
        break;
    case OP_PARAM:
        set_result(m, op, scalar_load(m->run->args[op->attr.param], 0, ir_result(op)->type.elem));
        break;
    case OP_BLOCK_ID:
        *indices_of(m, ir_result(op)) = task->id[op->attr.axis];
        break;
    case OP_GRID_DIM:
        *indices_of(m, ir_result(op)) = m->run->grid[op->attr.axis];
        break;
    case OP_IOTA:
        run_iota(m, op);
        break;
    case OP_BROADCAST:
        run_broadcast(m, op);
        break;
    case OP_RESHAPE:
        copy_value(m, ir_result(op), ir_operand(op, 0));
        break;
    case OP_PERMUTE:
        run_permute(m, op);
        break;
    case OP_TAKE:
        run_take(m, step);
        break;
    case OP_DOT:
        run_dot(m, step);
        break;
    case OP_REDUCE:
        run_reduce(m, step);
        break;
    case OP_SCAN:
        run_scan(m, step);
        break;
    case OP_PRINT:
        run_print(m, op);
        break;
    case OP_ASSERT:
        run_assert(m, op);
        break;
    case OP_GRID_BARRIER:
        task->at_barrier = true;
        break;
    default:
        if (ir_has(op, TRAIT_ELEMENTWISE))
            run_elementwise(m, step);
        else if (ir_has(op, TRAIT_WINDOW))
            run_window(m, op);
        else if (ir_has(op, TRAIT_INDEXED))
            run_indexed(m, step);
        else
            return run_control(m, step);
    }
    return step->next;
}

static int turn_cost(const IrOp *op) {
    if (!ir_synchronises(op) || !ir_has(op, TRAIT_READS))
        return 0;
    const IrOp *loop = ir_enclosing_loop(op->block);
    while (loop && loop->code != OP_LOOP)
        loop = ir_enclosing_loop(loop->block);
    return loop ? SPIN_COST : 1;
}

static void take_turn(Machine *m, Task *task) {
    m->memory = task->memory;
    m->block_id = task->id;
    for (int left = TURN_LENGTH; left > 0 && task->next && !task->at_barrier;) {
        const Step *step = task->next;
        if (!machine_spend(m, step->elements))
            return;
        task->next = run_step(m, step, task);
        left -= turn_cost(step->op);
    }
}

/* Starts blocks until one has to wait. */
static int start_blocks(Scheduler *s, Diag *diag) {
    Machine *m = &s->machine;
    const int64_t *grid = m->run->grid;
    while (s->n_started < s->n_blocks && machine_spend(m, 1)) {
        if (!s->spare && m->routine.bytes <= MAX_MEMORY_BYTES / (s->waiting.count + 1))
            s->spare = malloc(m->routine.bytes);
        if (!s->spare)
            return diag_fail(diag, -ENOMEM,
                             "the interpreter lacks the memory for tiles of %lld bytes in each of "
                             "%d running blocks",
                             (long long)m->routine.bytes, s->waiting.count + 1);
        int64_t number = m->run->blocks ? m->run->blocks[s->n_started] : s->n_started;
        s->n_started++;
        Task task = {
            .id = {number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1]},
            .memory = s->spare,
            .next = routine_entry(&m->routine, m->kernel->body),
        };
        take_turn(m, &task);
        if (task.next) {
            vec_push(&s->arena, &s->waiting, task);
            s->spare = NULL;
            if (!task.at_barrier)
                break;
        }
    }
    return 0;
}

/* Gives each waiting block a turn, after opening the barrier if all of them are there. */
static void resume_blocks(Scheduler *s) {
    bool all_arrived = s->n_started == s->n_blocks;
    vec_each (task, &s->waiting)
        all_arrived &= task->at_barrier;
    int kept = 0;
    vec_each (task, &s->waiting) {
        task->at_barrier &= !all_arrived;
        take_turn(&s->machine, task);
        if (task->next)
            s->waiting.items[kept++] = *task;
        else
            free(task->memory);
    }
    s->waiting.count = kept;
}

static int bind_tensors(Scheduler *s, Diag *diag) {
    const Params *params = &s->machine.kernel->plan.params;
    const InterpRun *run = s->machine.run;
    Bindings shape = {0};
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        if (param->kind != PARAM_TENSOR && !elem_is_float(param->type))
            bindings_set(&shape, &s->arena, param->name,
                         scalar_load(run->args[i], 0, param->type).i);
    }
    s->machine.tensors = arena_array(&s->arena, Array, params->count);
    for (int i = 0; i < params->count; i++) {
        const Param *param = &params->items[i];
        if (param->kind != PARAM_TENSOR)
            continue;
        Array *tensor = &s->machine.tensors[i];
        *tensor = (Array){.data = run->args[i],
                          .elem = param->type,
                          .rank = param->rank,
                          .written = run->written ? run->written[i] : NULL};
        int64_t bytes;
        int r = param_measure(param, &shape, diag, tensor->extents, &bytes);
        if (r < 0 || (r = param_strides(param, &shape, tensor->extents, diag, tensor->strides)) < 0)
            return r;
    }
    return 0;
}

static int64_t count_blocks(const InterpRun *run) {
    if (run->grid[0] <= 0 || run->grid[1] <= 0 || run->grid[2] <= 0)
        return 0;
    if (run->blocks)
        return run->n_blocks;
    int64_t count;
    if (__builtin_mul_overflow(run->grid[0], run->grid[1], &count) ||
        __builtin_mul_overflow(count, run->grid[2], &count))
        return INT64_MAX;
    return count;
}

static void scheduler_done(Scheduler *s) {
    vec_each (task, &s->waiting)
        free(task->memory);
    free(s->spare);
    arena_done(&s->arena);
}

int interp_run(const IrKernel *kernel, const InterpRun *run, Diag *diag) {
    CLEANUP(scheduler_done)
    Scheduler s = {.machine = {.kernel = kernel, .run = run, .diag = diag},
                   .n_blocks = count_blocks(run)};
    Machine *m = &s.machine;
    m->routine = routine_lay_out(&s.arena, kernel);
    if (run->counts)
        m->counts = *run->counts;

    int r = bind_tensors(&s, diag);
    while (r == 0 && !m->late && !m->fault && (s.n_started < s.n_blocks || s.waiting.count > 0)) {
        resume_blocks(&s);
        r = start_blocks(&s, diag);
    }
    if (run->counts)
        *run->counts = m->counts;
    if (m->fault)
        return m->fault;
    if (m->late)
        return diag_fail(diag, -ETIMEDOUT, "the interpreter ran out of time in kernel %s",
                         kernel->name);
    return r;
}
