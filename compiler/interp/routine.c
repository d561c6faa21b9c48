#include "compiler/interp/routine.h"

enum { ALIGNMENT = 32 };

typedef struct Slot {
    int64_t offset, bytes;
} Slot;

typedef struct Planner {
    Arena *arena;
    Routine routine;
    const IrOp **last_use; /* by value id: the last op of the value's own region that needs it */
    VEC(Slot) vacant;
} Planner;

static int64_t padded(int64_t bytes) {
    return (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

/* The slot that was vacated last is the likeliest to be in the cache. */
static int64_t occupy(Planner *p, int64_t bytes) {
    for (int i = p->vacant.count - 1; i >= 0; i--) {
        Slot slot = p->vacant.items[i];
        if (slot.bytes == padded(bytes)) {
            p->vacant.items[i] = p->vacant.items[--p->vacant.count];
            return slot.offset;
        }
    }
    p->routine.bytes += padded(bytes);
    return p->routine.bytes - padded(bytes);
}

static void vacate(Planner *p, int64_t offset, int64_t bytes) {
    vec_push(p->arena, &p->vacant, (Slot){offset, padded(bytes)});
}

static void note_uses(IrOp *op, void *context) {
    Planner *p = context;
    vec_each (operand, &op->operands) {
        const IrOp *user = op;
        while (user->block != (*operand)->block)
            user = user->block->owner;
        p->last_use[(*operand)->id] = user;
    }
}

typedef struct Retirement {
    Planner *planner;
    const IrOp *finished;
} Retirement;

/* Scalars keep their slots, since a loop reads its index and bounds again after each trip. */
static void retire_operands(IrOp *op, void *context) {
    const Retirement *retirement = context;
    Planner *p = retirement->planner;
    vec_each (operand, &op->operands) {
        const IrValue *value = *operand;
        if (value->type.rank > 0 && p->last_use[value->id] == retirement->finished) {
            vacate(p, p->routine.offsets[value->id], value_bytes(value));
            p->last_use[value->id] = NULL;
        }
    }
}

static void place_values(Planner *p, const IrValues *values) {
    vec_each (value, values)
        p->routine.offsets[(*value)->id] = occupy(p, value_bytes(*value));
}

static int64_t workspace_bytes(const IrOp *op) {
    switch (op->code) {
    case OP_DOT: /* both factors, converted */
        return (ir_elements(&ir_operand(op, 0)->type) + ir_elements(&ir_operand(op, 1)->type)) *
               elem_bytes(ir_result(op)->type.elem);
    case OP_REDUCE: /* a copy to fold */
        return value_bytes(ir_operand(op, 0));
    case OP_FOR:
    case OP_LOOP: /* the count of trips */
        return sizeof(int64_t);
    default:
        return 0;
    }
}

/* The loop that does the work of a combiner, if that is a single op on its two arguments. */
static ElementLoop *combiner_loop(const IrBlock *combiner) {
    const IrOp *op = ir_operand(ir_terminator(combiner), 0)->op;
    if (!op || op->operands.count != 2 || ir_operand(op, 0) != combiner->args.items[0] ||
        ir_operand(op, 1) != combiner->args.items[1])
        return NULL;
    return element_loop_find(op->code, ir_result(op)->type.elem, ir_result(op)->type.elem);
}

static Step describe(const IrOp *op) {
    Step step = {.op = op, .elements = op->results.count ? ir_elements(&ir_result(op)->type) : 1};
    if (op->operands.count > 0 && ir_elements(&ir_operand(op, 0)->type) > step.elements)
        step.elements = ir_elements(&ir_operand(op, 0)->type);
    if (ir_has(op, TRAIT_ELEMENTWISE) && op->attr.rounding == ROUNDING_RINT)
        step.loop = element_loop_find(op->code, ir_operand(op, op->operands.count - 1)->type.elem,
                                      ir_result(op)->type.elem);
    else if (op->code == OP_REDUCE || op->code == OP_SCAN)
        step.loop = combiner_loop(op->regions[0]);
    return step;
}

static void lay_out_block(Planner *p, const IrBlock *block) {
    place_values(p, &block->args);
    for (int i = 0; i < block->ops.count; i++) {
        IrOp *op = block->ops.items[i];
        Step *step = &p->routine.steps[op->id];
        *step = describe(op);
        if (i + 1 < block->ops.count)
            step->next = &p->routine.steps[block->ops.items[i + 1]->id];

        place_values(p, &op->results);
        int64_t workspace = workspace_bytes(op);
        if (workspace > 0)
            step->workspace = occupy(p, workspace);
        for (int r = 0; r < 2 && op->regions[r]; r++)
            lay_out_block(p, op->regions[r]);
        if (workspace > 0)
            vacate(p, step->workspace, workspace);

        Retirement retirement = {p, op};
        retire_operands(op, &retirement);
        for (int r = 0; r < 2 && op->regions[r]; r++)
            ir_walk(op->regions[r], retire_operands, &retirement);
    }
}

Routine routine_lay_out(Arena *arena, const IrKernel *kernel) {
    Planner p = {
        .arena = arena,
        .routine = {.steps = arena_array(arena, Step, kernel->n_ops),
                    .offsets = arena_array(arena, int64_t, kernel->n_values),
                    .bytes = ALIGNMENT},
        .last_use = arena_array(arena, const IrOp *, kernel->n_values),
    };
    ir_walk(kernel->body, note_uses, &p);
    lay_out_block(&p, kernel->body);
    return p.routine;
}
