#include "compiler/cpu/element.h"

#include <string.h>

#include "compiler/cpu/nibbles.h"
#include "compiler/ir/axes.h"

/* What a value last gave, so that an expression that uses it twice computes it once. */
typedef struct Recent {
    int evaluation;
    Point at;
    LLVMValueRef result;
} Recent;

static Point through_view(Gen *g, const IrOp *view, const Point *at) {
    Point inner = point_origin(g);
    for (int axis = 0; axis < ir_result(view)->type.rank; axis++) {
        int source = axes_source(view, axis);
        if (source < 0)
            continue;
        inner.index[source] = at->index[axis];
        if (axis == at->axis) {
            inner.axis = source;
            inner.lanes = at->lanes;
            inner.valid = at->valid;
        }
    }
    return inner;
}

static LLVMValueRef iota_at(Gen *g, int axis, const Point *at) {
    Emitter *e = g->e;
    LLVMValueRef first = LLVMBuildTrunc(e->builder, at->index[axis], e->i32, "");
    if (axis != at->axis || at->lanes == 1)
        return first;
    LLVMValueRef steps[EMIT_MAX_LANES];
    for (int lane = 0; lane < at->lanes; lane++)
        steps[lane] = emit_i32(e, lane);
    return LLVMBuildNSWAdd(e->builder, emit_splat(e, first, at->lanes),
                           LLVMConstVector(steps, at->lanes), "");
}

static LLVMValueRef evaluate(Gen *g, const IrValue *value, const Point *at);

/* An exact comparison of a tile with a wider scalar is `fits ? tile < narrowed : answer`. LLVM
 * combines such masks as bytes, and widens them again, which takes a dozen shuffles. So where the
 * scalar does not fit, the tile becomes 0, and the scalar whatever then gives the answer. */
static LLVMValueRef guarded_comparison(Gen *g, const IrOp *select, const Point *at) {
    /* By op, by the tile's side, and by the answer. */
    static const int8_t stand_ins[OP_COUNT][2][2] = {[OP_EQ] = {{1, 0}, {1, 0}},
                                                     [OP_NE] = {{0, 1}, {0, 1}},
                                                     [OP_LT] = {{0, 1}, {0, -1}},
                                                     [OP_LE] = {{-1, 0}, {1, 0}}};
    Emitter *e = g->e;
    const IrValue *fits = ir_splat_source(ir_operand(select, 0)), *test = ir_operand(select, 1);
    const IrValue *answer = ir_splat_source(ir_operand(select, 2));
    if (!fits || !answer || !test->op || !ir_has(test->op, TRAIT_COMPARES) ||
        g->held[test->id].memory.base)
        return NULL;
    int side = ir_splat_source(ir_operand(test->op, 0)) != NULL;
    const IrValue *bound = ir_splat_source(ir_operand(test->op, !side));
    if (!bound || !elem_is_integer(bound->type.elem) || !elem_is_signed(bound->type.elem))
        return NULL;
    LLVMValueRef sides[2], choices[2], guard = gen_scalar(g, fits);
    for (int i = 0; i < 2; i++)
        choices[i] =
            emit_const(e, bound->type.elem, 1, (Scalar){.i = stand_ins[test->op->code][side][i]});
    sides[!side] = emit_choose(e, guard, gen_scalar(g, bound),
                               emit_choose(e, gen_scalar(g, answer), choices[1], choices[0]));
    sides[side] = evaluate(g, ir_operand(test->op, side), at);
    LLVMValueRef keep = LLVMBuildSExt(e->builder, guard, LLVMTypeOf(choices[0]), "");
    sides[side] =
        LLVMBuildAnd(e->builder, sides[side], emit_splat(e, keep, emit_lanes(sides[side])), "");
    return scalars_apply(&g->scalars, test->op, sides);
}

static LLVMValueRef compute(Gen *g, const IrValue *value, const Point *at) {
    const IrOp *op = value->op;
    if (g->held[value->id].lanes)
        return g->held[value->id].lanes;
    if (g->held[value->id].memory.base)
        return memory_load(g, &g->held[value->id].memory, at);
    if (op->code == OP_IOTA)
        return iota_at(g, op->attr.axis, at);
    if (!ir_has(op, TRAIT_ELEMENTWISE)) {
        Point inner = through_view(g, op, at);
        return evaluate(g, ir_operand(op, 0), &inner);
    }
    LLVMValueRef mask = op->code == OP_SELECT ? guarded_comparison(g, op, at) : NULL;
    if (mask)
        return mask;
    Nibbles nibbles = nibbles_match(g, op, at->lanes);
    if (nibbles.index)
        return nibbles_look_up(g, &nibbles,
                               emit_splat(g->e, evaluate(g, nibbles.index, at), at->lanes));
    LLVMValueRef operands[IR_MOST_INPUTS];
    for (int i = 0; i < op->operands.count; i++)
        operands[i] = evaluate(g, ir_operand(op, i), at);
    return scalars_apply(&g->scalars, op, operands);
}

/* Gives a scalar when all the lanes are equal. */
static LLVMValueRef evaluate(Gen *g, const IrValue *value, const Point *at) {
    const IrValue *scalar = value->type.rank == 0 ? value : ir_splat_source(value);
    if (scalar)
        return gen_scalar(g, scalar);
    Recent *recent = &g->recent[value->id];
    if (recent->evaluation != g->evaluation || memcmp(&recent->at, at, sizeof *at) != 0)
        *recent = (Recent){g->evaluation, *at, compute(g, value, at)};
    return recent->result;
}

LLVMValueRef element_at(Gen *g, const IrValue *value, const Point *at) {
    if (!g->recent)
        g->recent = arena_array(g->arena, Recent, g->kernel->n_values);
    g->evaluation++;
    return emit_splat(g->e, evaluate(g, value, at), at->lanes);
}

const IrValue *element_main_operand(const IrOp *op) {
    for (int i = op->code == OP_SELECT; i < op->operands.count; i++)
        if (!ir_is(ir_operand(op, i), OP_BROADCAST))
            return ir_operand(op, i);
    return NULL;
}

const Memory *element_source(Gen *g, const IrValue *value, Point *at) {
    while (value && !g->held[value->id].memory.base) {
        if (ir_is(value, OP_BROADCAST))
            return NULL;
        if (axes_is_view(value->op))
            *at = through_view(g, value->op, at);
        value = element_main_operand(value->op);
    }
    return value ? &g->held[value->id].memory : NULL;
}

static void add_cost(const Gen *g, const IrValue *value, const IrValue *given, int *cost) {
    if (*cost >= ELEMENT_MOST_COST || value == given || value->type.rank == 0 ||
        g->held[value->id].memory.base)
        return;
    *cost += fusion_op_cost(value->op);
    vec_each (operand, &value->op->operands)
        add_cost(g, *operand, given, cost);
}

int element_cost(const Gen *g, const IrValue *value, const IrValue *given) {
    int cost = 0;
    add_cost(g, value, given, &cost);
    return cost;
}
