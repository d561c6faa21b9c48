#include "compiler/gpu/nvidia/hopper/maps.h"

#include <string.h>

#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/ir/facts.h"

enum { GRAIN_BYTES = 16 };
/* A coordinate past every tensor, which is still an i32 with any tile's extent added. */
#define FAR (INT32_MAX - 2 * IR_MAX_TILE_ELEMENTS)

static const Param *tensor_of(const Hopper *h, const IrOp *op) {
    return &h->g.kernel->plan.params.items[op->attr.param];
}

static const Formula *with_number(const Hopper *h, FormulaKind kind, const Formula *x, int64_t n) {
    Arena *arena = h->g.kernel->arena;
    return formula_apply(arena, kind, x, formula_int(arena, n));
}

static const Formula *of_both(const Hopper *h, FormulaKind kind, const Formula *x,
                              const Formula *y) {
    return formula_apply(h->g.kernel->arena, kind, x, y);
}

static void add_rule(const Hopper *h, const Param *tensor, const Formula *holds,
                     Conditions *rules) {
    Arena *arena = h->g.kernel->arena;
    if (holds->kind != FORMULA_INT || holds->value == 0)
        vec_push(
            arena, rules,
            {holds,
             arena_format(
                 arena, "TMA needs the rows of %s to start and end at multiples of 16 bytes%s",
                 tensor->name,
                 tensor->strides[0] ? ", and its strides to fall from the first axis to 1" : "")});
}

static void add_grain_rule(const Hopper *h, const Param *tensor, const Formula *elements,
                           Conditions *rules) {
    int grain = GRAIN_BYTES / elem_bytes(tensor->type);
    if (facts_formula_alignment(h->g.kernel, elements) < grain)
        add_rule(h, tensor,
                 with_number(h, FORMULA_EQ, with_number(h, FORMULA_REM, elements, grain), 0),
                 rules);
}

/* Those that are not known to hold. With strides, no axis may overlap the next. */
static Conditions rules_of(const Hopper *h, const Param *tensor) {
    int last = tensor->rank - 1;
    Conditions rules = {0};
    add_grain_rule(h, tensor, tensor->extents[last], &rules);
    if (!tensor->strides[last])
        return rules;
    add_rule(h, tensor, with_number(h, FORMULA_EQ, tensor->strides[last], 1), &rules);
    for (int axis = 0; axis < last; axis++) {
        const Formula *inner =
            of_both(h, FORMULA_MUL, tensor->strides[axis + 1], tensor->extents[axis + 1]);
        add_grain_rule(h, tensor, tensor->strides[axis], &rules);
        add_rule(h, tensor, of_both(h, FORMULA_GE, tensor->strides[axis], inner), &rules);
    }
    return rules;
}

const char *maps_broken_rule(const Hopper *h, const IrOp *op) {
    Conditions rules = rules_of(h, tensor_of(h, op));
    vec_each (rule, &rules) {
        int64_t holds;
        if (formula_evaluate(rule->holds, h->shape ?: &(Bindings){0}, &holds) == 0 && !holds)
            return rule->why;
    }
    return NULL;
}

/* TMA pads and clips at the tensor's own edges, and knows of no others. */
static bool has_own_bounds(const Hopper *h, const IrOp *op) {
    for (int axis = 0; axis < tensor_of(h, op)->rank; axis++)
        if (!facts_axis_inside(h->g.kernel, op, axis) && !facts_axis_whole(h->g.kernel, op, axis))
            return true;
    return false;
}

static bool as_sheet(const IrType *type, Sheet *ret_sheet) {
    int count = 0, last = type->rank - 1;
    for (int axis = 0; axis < last; axis++) {
        if (type->extents[axis] > 1) {
            *ret_sheet =
                (Sheet){axis, bits_for(type->extents[axis]), bits_for(type->extents[last])};
            count++;
        }
    }
    return count == 1 && type->extents[last] > 1 && type->rank <= TENSOR_MAP_MAX_RANK &&
           ir_elements(type) == INT64_C(1) << tile_bits(type);
}

const char *maps_refusal(const Hopper *h, const IrOp *op, Sheet *ret_sheet) {
    const Param *tensor = tensor_of(h, op);
    if (!as_sheet(ir_part_type(op), ret_sheet))
        return "TMA needs a matrix along the tensor's last axis, with powers of two for extents, "
               "and a rank of at most 5";
    if (has_own_bounds(h, op))
        return "TMA cannot clip at the edges of a view";
    if (facts_alignment(h->g.kernel, ir_window(op).origin[tensor->rank - 1]) *
            elem_bytes(tensor->type) <
        GRAIN_BYTES)
        return "TMA needs a slice that is known to start at a multiple of 16 bytes";
    return maps_broken_rule(h, op);
}

static void require(Hopper *h, const Condition *rule) {
    vec_each (known, &h->fit)
        if (formula_equal(known->holds, rule->holds))
            return;

    vec_push(h->g.kernel->arena, &h->fit, *rule);
}

/* The driver checks a map even when the kernel will not use it, so the sizes are rounded up to what
 * it accepts. That changes nothing for a tensor that keeps the rules and is not empty. */
static void measure(const Hopper *h, const Param *tensor, TensorMap *map) {
    int size = elem_bytes(tensor->type);
    const Formula *stride = formula_int(h->g.kernel->arena, size);
    for (int i = 0, axis = tensor->rank - 1; axis >= 0; i++, axis--) {
        if (i > 0) {
            stride = of_both(h, FORMULA_MUL, stride, map->extents[i - 1]);
            if (tensor->strides[axis])
                stride = of_both(h, FORMULA_MAX, stride,
                                 with_number(h, FORMULA_MUL, tensor->strides[axis], size));
            stride = with_number(h, FORMULA_CEIL_DIV, stride, GRAIN_BYTES);
            stride = with_number(h, FORMULA_MUL, stride, GRAIN_BYTES);
        }
        map->stride_bytes[i] = stride;
        map->extents[i] = with_number(h, FORMULA_MAX, tensor->extents[axis], 1);
    }
}

int maps_add(Hopper *h, const IrOp *op, const Sheet *sheet, int box_rows, int box_columns) {
    const Param *tensor = tensor_of(h, op);
    TensorMap map = {.param = op->attr.param, .rank = tensor->rank};
    for (int i = 0; i < map.rank; i++)
        map.box[i] = i == 0 ? box_columns : i == map.rank - 1 - sheet->row_axis ? box_rows : 1;
    for (int i = 0; i < h->maps.count; i++)
        if (h->maps.items[i].param == map.param &&
            memcmp(h->maps.items[i].box, map.box, sizeof map.box) == 0)
            return i;
    measure(h, tensor, &map);
    Conditions rules = rules_of(h, tensor);
    vec_each (rule, &rules)
        require(h, rule);
    vec_push(h->g.kernel->arena, &h->maps, map);
    return h->maps.count - 1;
}

void maps_assume(const Hopper *h, LaunchPlan *plan) {
    vec_each (map, &h->maps) {
        const Param *tensor = &plan->params.items[map->param];
        for (int axis = 0; axis < tensor->rank; axis++)
            plan_assume(h->g.kernel->arena, plan,
                        with_number(h, FORMULA_LE, tensor->extents[axis], FAR),
                        "the range of TMA's coordinates");
    }
}

/* The map of an empty tensor has one element along each empty axis, which FAR avoids. */
void maps_locate(Hopper *h, const IrOp *op, LLVMValueRef flat, LLVMValueRef *ret_coordinates) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    IrWindow window = ir_window(op);
    const IrType *type = ir_part_type(op);
    for (int axis = 0; axis < window.rank; axis++) {
        LLVMValueRef origin = g->scalars.values[window.origin[axis]->id], far = emit_i64(e, FAR);
        if (!facts_axis_inside(g->kernel, op, axis)) {
            LLVMValueRef extent = scalars_extent(&g->scalars, op->attr.param, axis);
            origin = emit_choose(e, emit_compare(e, LLVMIntSGT, extent, emit_i64(e, 0)),
                                 emit_max(e, emit_min(e, origin, far), emit_i64(e, -FAR)), far);
        }
        LLVMValueRef within = LLVMBuildLShr(
            e->builder, LLVMBuildAnd(e->builder, flat, emit_i32(e, axis_mask(type, axis)), ""),
            emit_i32(e, axis_shift(type, axis)), "");
        ret_coordinates[window.rank - 1 - axis] =
            emit_add(e, LLVMBuildTrunc(e->builder, origin, e->i32, ""), within);
    }
}

static void write_box(Assembly *a, const Hopper *h, int map, const LLVMValueRef *coordinates) {
    int first = assembly_in(a, h->map_addresses[map]), rank = h->maps.items[map].rank;
    for (int i = 0; i < rank; i++)
        assembly_in(a, coordinates[i]);
    text_printf(&a->code, "[$%d, ", first);
    assembly_list(a, first + 1, rank);
    text_puts(&a->code, "]");
}

void maps_load(Hopper *h, int map, const LLVMValueRef *coordinates, LLVMValueRef to,
               LLVMValueRef barrier) {
    CLEANUP(assembly_done) Assembly a = {h->g.e};
    text_printf(&a.code,
                "cp.async.bulk.tensor.%dd.shared::cluster.global.mbarrier::complete_tx::bytes "
                "[$%d], ",
                h->maps.items[map].rank, assembly_in(&a, to));
    write_box(&a, h, map, coordinates);
    text_printf(&a.code, ", [$%d];", assembly_in(&a, barrier));
    assembly_call(&a, ASSEMBLY_ON_MEMORY);
}

void maps_store(Hopper *h, int map, const LLVMValueRef *coordinates, LLVMValueRef from) {
    CLEANUP(assembly_done) Assembly a = {h->g.e};
    text_printf(&a.code, "cp.async.bulk.tensor.%dd.global.shared::cta.bulk_group ",
                h->maps.items[map].rank);
    write_box(&a, h, map, coordinates);
    text_printf(&a.code, ", [$%d];\n\tcp.async.bulk.commit_group;", assembly_in(&a, from));
    assembly_call(&a, ASSEMBLY_ON_MEMORY);
}
