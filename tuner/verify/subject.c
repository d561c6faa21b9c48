#include "tuner/verify/subject.h"

#include <math.h>
#include <string.h>

#include "compiler/ir/affine.h"
#include "tuner/verify/compare.h"

static bool is_maths(Opcode code) {
    bool is_exact = code == OP_FLOOR || code == OP_CEIL || code == OP_ROUND;
    return code == OP_DIV || (op_info[code].traits == TRAITS_MATH && !is_exact);
}

static bool converts(const IrOp *op) {
    return op && (op->code == OP_CONVERT || op->code == OP_ROUND_TO);
}

static int bits_of(const IrValue *value) {
    return elem_is_float(value->type.elem) ? elem_info[value->type.elem].precision_bits
                                           : BITS_EXACT;
}

bool op_rounds(const IrOp *op) {
    if (op->results.count != 1 || !elem_is_float(ir_result(op)->type.elem))
        return false;
    switch (op->code) {
    case OP_ADD:
    case OP_SUB:
    case OP_MUL:
    case OP_FMA:
    case OP_DOT:
        return true;
    case OP_CONVERT:
    case OP_ROUND_TO:
        return elem_is_float(ir_operand(op, 0)->type.elem) &&
               bits_of(ir_result(op)) < bits_of(ir_operand(op, 0));
    case OP_ATOMIC:
        return op->attr.update == UPDATE_ADD;
    case OP_REDUCE:
    case OP_SCAN:
        vec_each (inner, &op->regions[0]->ops)
            if (op_rounds(*inner))
                return true;
        return false;
    default:
        return is_maths(op->code);
    }
}

bool subject_uses_matrix_units(const Subject *subject, const IrOp *op) {
    return op->code == OP_DOT && ir_result(op)->type.elem == ELEM_F32 &&
           subject->ir->hints.tensorcore != MATRIX_OFF &&
           subject->setting->target->family != FAMILY_CPU;
}

ElemType subject_coarsest_type(const Subject *subject, const IrOp *op) {
    if (!subject_uses_matrix_units(subject, op))
        return ir_result(op)->type.elem;
    bool has_f32 =
        ir_operand(op, 0)->type.elem == ELEM_F32 || ir_operand(op, 1)->type.elem == ELEM_F32;
    return has_f32 ? ir_f32_factors(&subject->ir->hints) : ELEM_F16;
}

static void narrow_to(Subject *subject, int bits) {
    if (bits < subject->bits)
        subject->bits = bits;
}

/* A conversion on the way out rounds only that tensor, whose type the comparison allows for. */
static void note_rounding(Subject *subject, const IrOp *op) {
    if (op_rounds(op))
        narrow_to(subject, converts(op)
                               ? bits_of(ir_operand(op, 0))
                               : elem_info[subject_coarsest_type(subject, op)].precision_bits);
    if (op->code == OP_STORE || op->code == OP_SCATTER)
        return;
    vec_each (operand, &op->operands)
        if (converts((*operand)->op) && op_rounds((*operand)->op))
            narrow_to(subject, bits_of(*operand));
}

static void widen(int64_t *spans, int param, int64_t span) {
    if (param >= 0 && span > spans[param])
        spans[param] = span;
}

static void note_step(Subject *subject, const IrOp *loop) {
    int64_t step;
    if (!ir_constant_int(ir_operand(loop, 2), &step) || step <= 0 || step > IR_MAX_TILE_ELEMENTS)
        return;
    Affine high = affine_of(ir_operand(loop, 1));
    for (int i = 0; i < high.n_terms; i++)
        if (ir_is(high.terms[i].value, OP_PARAM))
            widen(subject->steps, high.terms[i].value->op->attr.param,
                  step * (loop->attr.unroll ? loop->attr.unroll : 1));
}

static void note_tile(Subject *subject, const IrOp *access) {
    const Params *params = &subject->ir->plan.params;
    const Param *tensor = &params->items[access->attr.param];
    const IrType *part = ir_part_type(access);
    for (int axis = 0; axis < tensor->rank; axis++)
        if (tensor->extents[axis]->kind == FORMULA_NAME)
            widen(subject->tiles, params_find(params, tensor->extents[axis]->name),
                  part->rank ? part->extents[axis] : 1);
}

static void note_op(IrOp *op, void *context) {
    Subject *subject = context;
    note_rounding(subject, op);
    if (op->code == OP_FOR)
        note_step(subject, op);
    if (op->code == OP_LOAD || op->code == OP_STORE)
        note_tile(subject, op);
    subject->has_dot |= op->code == OP_DOT;
    subject->has_maths |= is_maths(op->code) && op_rounds(op);
    subject->interacts |= ir_synchronises(op);
    subject->branches |= op->code == OP_IF || op->code == OP_LOOP;
    if (!ir_has(op, TRAIT_READS | TRAIT_WRITES))
        return;
    const Param *param = &subject->setting->kernel->params.items[op->attr.param];
    bool is_float = elem_is_float(param->type);
    subject->branches |= ir_synchronises(op) || (param->read && param->written && !is_float);
    subject->synchronises[op->attr.param] |= ir_synchronises(op) && param->written && !is_float;
}

typedef struct Taint {
    bool *from_memory; /* by value */
    bool reaches_address;
} Taint;

/* What passes through a region is taken to come from memory, but for a loop's own index. */
static bool is_from_memory(const Taint *taint, const IrValue *value) {
    bool is_index = !value->op && value->index == 0 && value->block->owner->code == OP_FOR;
    return value->op ? taint->from_memory[value->id] : !is_index;
}

static void spread_taint(IrOp *op, void *context) {
    Taint *taint = context;
    bool tainted = ir_has(op, TRAIT_READS) || op->regions[0];
    for (int i = ir_has(op, TRAIT_WRITES) ? op_info[op->code].n_leading : 0; i < op->operands.count;
         i++)
        tainted |= is_from_memory(taint, ir_operand(op, i));
    taint->reaches_address |= tainted && ir_has(op, TRAIT_WRITES);
    vec_each (result, &op->results)
        taint->from_memory[(*result)->id] = tainted;
}

typedef struct Tickets {
    const Taint *taint;
    int counter;
    bool *from_ticket; /* by value */
    bool steer;
} Tickets;

/* Where data decides what is counted, as in a histogram or a filter, the count is an answer. */
static bool draws_ticket(const Tickets *tickets, const IrOp *op) {
    if (op->code != OP_ATOMIC || op->attr.param != tickets->counter)
        return false;
    vec_each (operand, &op->operands)
        if (is_from_memory(tickets->taint, *operand))
            return false;
    for (const IrOp *outer = op->block->owner; outer; outer = outer->block->owner)
        if (outer->code == OP_IF && is_from_memory(tickets->taint, ir_operand(outer, 0)))
            return false;
    return true;
}

/* A ticket steers once it reaches an address or an op that controls the flow. */
static void follow_tickets(IrOp *op, void *context) {
    Tickets *tickets = context;
    bool held = false;
    for (int i = ir_has(op, TRAIT_WRITES) ? op_info[op->code].n_leading : 0; i < op->operands.count;
         i++)
        held |= tickets->from_ticket[ir_operand(op, i)->id];
    tickets->steer |= held && !ir_has(op, TRAIT_PURE);
    vec_each (result, &op->results)
        tickets->from_ticket[(*result)->id] = held || draws_ticket(tickets, op);
}

static bool deals_work(Subject *subject, const Taint *taint, int counter) {
    Tickets tickets = {taint, counter, arena_array(&subject->arena, bool, subject->ir->n_values)};
    ir_walk(subject->ir->body, follow_tickets, &tickets);
    return tickets.steer;
}

int subject_lower(const Subject *subject, Arena *arena, Diag *diag, IrKernel **ret_ir) {
    const Setting *setting = subject->setting;
    Specialisation how = {&subject->config, setting->shape, setting->target->warp_lanes,
                          setting->target};
    return kernel_lower(arena, setting->kernel, &how, diag, ret_ir);
}

/* All that is known of a foreign kernel is its signature. */
static void assume_the_worst(Subject *subject) {
    subject->branches = true;
    vec_each (param, &subject->setting->kernel->params)
        if (param->kind == PARAM_TENSOR && elem_is_float(param->type) &&
            elem_bytes(param->type) > 1)
            narrow_to(subject, elem_info[param->type].precision_bits);
    if (subject->bits == BITS_EXACT)
        narrow_to(subject, elem_info[ELEM_F32].precision_bits);
}

int subject_init(Subject *subject, const Setting *setting, const Bindings *config, Diag *diag) {
    Arena *arena = &subject->arena;
    *subject = (Subject){.setting = setting, .units = setting->units, .bits = BITS_EXACT};
    bindings_set_all(&subject->config, arena, config);
    subject->tiles = arena_array(arena, int64_t, setting->kernel->params.count);
    subject->steps = arena_array(arena, int64_t, setting->kernel->params.count);
    subject->synchronises = arena_array(arena, bool, setting->kernel->params.count);
    subject->deals = arena_array(arena, bool, setting->kernel->params.count);
    subject->unordered = arena_array(arena, bool, setting->kernel->params.count);
    IrKernel *ir;
    int r = subject_lower(subject, arena, diag, &ir);
    if (r < 0)
        return r;
    subject->ir = ir;
    if (setting->kernel->foreign)
        assume_the_worst(subject);
    ir_walk(ir->body, note_op, subject);
    Taint taint = {.from_memory = arena_array(arena, bool, ir->n_values)};
    ir_walk(ir->body, spread_taint, &taint);
    subject->may_collide = subject->interacts || taint.reaches_address;
    for (int i = 0; i < setting->kernel->params.count; i++)
        subject->deals[i] = subject->synchronises[i] && deals_work(subject, &taint, i);
    return 0;
}

void subject_done(Subject *subject) {
    arena_done(&subject->arena);
    *subject = (Subject){0};
}

int subject_grid(const Subject *subject, const Bindings *shape, Diag *diag, int64_t ret_grid[3]) {
    Launch launch;
    int r = plan_resolve(&subject->ir->plan, shape, subject->units, diag, &launch);
    if (r == 0)
        memcpy(ret_grid, launch.grid, sizeof launch.grid);
    return r;
}

int64_t subject_blocks(const Subject *subject, const Bindings *shape) {
    CLEANUP(diag_done) Diag diag = {0};
    int64_t grid[3] = {0};
    return subject_grid(subject, shape, &diag, grid) < 0 ? 0 : grid[0] * grid[1] * grid[2];
}

double subject_occupancy(const Subject *subject) {
    const Params *params = &subject->ir->plan.params;
    double share = 1;
    for (int i = 0; i < params->count; i++) {
        double length = (double)bindings_get(subject->setting->shape, params->items[i].name, 0);
        double tile = (double)subject->tiles[i];
        if (length > 0 && tile > 0)
            share *= length / (ceil(length / tile) * tile);
    }
    return share;
}

int subject_interpret(const Subject *subject, const IrKernel *ir, Tensors *tensors, InterpRun run,
                      Diag *diag) {
    run.args = tensors->args;
    int r = subject_grid(subject, &tensors->shape, diag, run.grid);
    return r < 0 ? r : interp_run(ir, &run, diag);
}

uint8_t **marks_new(Arena *arena, const Tensors *tensors) {
    uint8_t **marks = arena_array(arena, uint8_t *, tensors->count);
    for (int i = 0; i < tensors->count; i++)
        if (tensor_is_output(&tensors->items[i]))
            marks[i] = arena_alloc(arena, tensors->items[i].count);
    return marks;
}
