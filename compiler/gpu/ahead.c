#include "compiler/gpu/ahead.h"

#include <sys/param.h>

enum { MOST_PREFETCHED_REGISTERS = 64 };

typedef struct Planner {
    Arena *arena;
    const IrKernel *kernel;
    const Target *target;
    const Assignment *assignment;
    int stages;
    Staging *staging;
    bool *replayed;   /* by value: among some pipeline's scalars */
    bool *replayable; /* by value */
} Planner;

static bool is_fixed_load(const Planner *p, const IrOp *op) {
    return op->code == OP_LOAD && !p->kernel->plan.params.items[op->attr.param].written;
}

static bool operands_replayable(const Planner *p, const IrOp *op) {
    vec_each (operand, &op->operands)
        if ((*operand)->type.rank > 0 ||
            ((*operand)->block == op->block && !p->replayable[(*operand)->id]))
            return false;
    return true;
}

static void relay(Planner *p, Pipeline *pipeline, const IrOp *load) {
    for (Stage *stage = p->staging->stages[ir_result(load)->id]; stage; stage = stage->next) {
        stage->early = stage->relayed = true;
        stage->buffers = p->stages - 1;
        stage->until = load->block->owner;
        vec_push(p->arena, &pipeline->rings, stage);
    }
}

/* Adds the load to the pipeline if it can run ahead. */
static bool run_ahead(Planner *p, Pipeline *pipeline, const IrOp *load, int *spare_registers) {
    const IrValue *tile = ir_result(load);
    int before = pipeline->rings.count + pipeline->prefetched.count;
    for (Stage *stage = p->staging->stages[tile->id]; stage; stage = stage->next) {
        if (stage->direct && !stage->is_fed) {
            stage->buffers = p->stages;
            stage->until = load->block->owner;
            vec_push(p->arena, &pipeline->rings, stage);
        }
    }
    int registers = howmany(
        layout_registers(p->assignment->layouts[tile->id]) * elem_bytes(tile->type.elem), 4);
    if (p->staging->in_registers[tile->id] && registers <= *spare_registers) {
        *spare_registers -= registers;
        vec_push(p->arena, &pipeline->prefetched, load);
        if (!(p->target->features & FEATURE_ASYNC_COPY))
            relay(p, pipeline, load);
    }
    return pipeline->rings.count + pipeline->prefetched.count > before;
}

static void note_loop(IrOp *op, void *context) {
    *(bool *)context |= ir_is_loop(op);
}

static void mark_replayed(const Planner *p, const IrOp *op) {
    vec_each (operand, &op->operands)
        p->replayed[(*operand)->id] = true;
}

static void pipeline_loop(IrOp *loop, void *context) {
    Planner *p = context;
    bool has_inner_loop = false;
    if (loop->code != OP_FOR || p->stages < 2)
        return;
    const IrBlock *body = loop->regions[0];
    ir_walk(body, note_loop, &has_inner_loop);
    if (has_inner_loop)
        return;

    Pipeline pipeline = {0};
    int spare_registers = MOST_PREFETCHED_REGISTERS;
    p->replayable[body->args.items[0]->id] = true;
    vec_each (it, &body->ops) {
        const IrOp *op = *it;
        if ((!is_fixed_load(p, op) && !ir_has(op, TRAIT_ELEMENTWISE)) ||
            !operands_replayable(p, op))
            continue;
        if (ir_result(op)->type.rank == 0)
            p->replayable[ir_result(op)->id] = true;
        else if (run_ahead(p, &pipeline, op, &spare_registers))
            mark_replayed(p, op);
    }
    for (int i = body->ops.count - 1; i >= 0; i--)
        if (body->ops.items[i]->results.count == 1 &&
            p->replayed[ir_result(body->ops.items[i])->id])
            mark_replayed(p, body->ops.items[i]);
    vec_each (op, &body->ops)
        if ((*op)->results.count == 1 && p->replayed[ir_result(*op)->id])
            vec_push(p->arena, &pipeline.scalars, *op);
    if (pipeline.rings.count + pipeline.prefetched.count > 0)
        p->staging->pipelines[loop->id] = arena_copy(p->arena, &pipeline, sizeof pipeline);
}

void ahead_plan(Arena *arena, const IrKernel *kernel, const Target *target,
                const Assignment *assignment, int stages, Staging *staging) {
    Planner p = {arena,
                 kernel,
                 target,
                 assignment,
                 stages,
                 staging,
                 arena_array(arena, bool, kernel->n_values),
                 arena_array(arena, bool, kernel->n_values)};
    ir_walk(kernel->body, pipeline_loop, &p);
}
