#include "compiler/gpu/slice.h"

#include "compiler/gpu/resident.h"
#include "compiler/gpu/tile.h"
#include "compiler/ir/facts.h"

/* An element to read from a tile: i32 coordinates, and whether there is one. */
typedef struct Source {
    LLVMValueRef coordinates[MAX_RANK], exists;
} Source;

static SharedTile publish(Gpu *g, const IrValue *value) {
    const SharedTile *home = resident_home(g, value);
    if (home) {
        shared_access(g, home, false);
        return *home;
    }
    Tile tile = tile_known(g, value);
    Placement placement = banks_plain(tile_bits(&value->type));
    SharedTile shared = shared_take(g, &placement, tile.elem, 1, g->op);
    shared_access(g, &shared, true);
    shared_write(g, &shared, &tile);
    shared_access(g, &shared, false);
    return shared;
}

static LLVMValueRef fetch(Gpu *g, const SharedTile *shared, const IrType *type,
                          const Source *source) {
    Emitter *e = g->e;
    LLVMValueRef flat = emit_i32(e, 0);
    for (int axis = 0; axis < type->rank; axis++)
        flat = emit_add(
            e, flat,
            emit_mul(e, source->coordinates[axis], emit_i32(e, 1 << axis_shift(type, axis))));
    flat = emit_choose(e, source->exists, flat, emit_i32(e, 0));
    int size = elem_bytes(type->elem);
    return access_load(e, emit_offset(e, shared->base, flat, size), type->elem, 1, size);
}

static LLVMValueRef coordinate(Gpu *g, const IrValue *value, int reg, int axis) {
    uint32_t mask = value->type.rank > 0 ? axis_mask(&value->type, axis) : 0;
    return gpu_coordinate(g, gpu_layout(g, value), reg, mask);
}

/* For an extract, from the part into the whole; for an insert, from the whole into the part. */
static Source through_window(Gpu *g, const IrOp *op, int reg) {
    Emitter *e = g->e;
    const LLVMValueRef *values = g->scalars.values;
    const IrType *part = ir_part_type(op);
    IrWindow window = ir_window(op);
    Source source = {.exists = LLVMConstAllOnes(e->i1)};
    for (int axis = 0; axis < window.rank; axis++) {
        LLVMValueRef origin = values[window.origin[axis]->id];
        Clipped inside = access_clip(e, origin, emit_i64(e, part->rank ? part->extents[axis] : 1),
                                     values[window.low[axis]->id], values[window.high[axis]->id]);
        LLVMValueRef own = coordinate(g, ir_result(op), reg, axis);
        origin = LLVMBuildTrunc(e->builder, origin, e->i32, "");
        LLVMValueRef in_part = op->code == OP_EXTRACT ? own : emit_sub(e, own, origin);
        source.coordinates[axis] = op->code == OP_EXTRACT ? emit_add(e, own, origin) : in_part;

        LLVMValueRef first = LLVMBuildTrunc(e->builder, inside.first, e->i32, "");
        LLVMValueRef count =
            LLVMBuildTrunc(e->builder, emit_max(e, inside.count, emit_i64(e, 0)), e->i32, "");
        source.exists = emit_both(e, source.exists,
                                  emit_compare(e, LLVMIntULT, emit_sub(e, in_part, first), count));
    }
    return source;
}

static Source in_row_major_order(Gpu *g, const IrOp *op, int reg) {
    Emitter *e = g->e;
    const IrValue *result = ir_result(op);
    const IrType *from = &ir_operand(op, 0)->type;
    LLVMValueRef position = emit_i32(e, 0);
    for (int axis = 0; axis < result->type.rank; axis++)
        position =
            emit_add(e, emit_mul(e, position, emit_i32(e, (int32_t)result->type.extents[axis])),
                     coordinate(g, result, reg, axis));
    Source source = {.exists = LLVMConstAllOnes(e->i1)};
    for (int axis = from->rank - 1; axis >= 0; axis--) {
        LLVMValueRef extent = emit_i32(e, (int32_t)from->extents[axis]);
        source.coordinates[axis] = LLVMBuildURem(e->builder, position, extent, "");
        position = LLVMBuildUDiv(e->builder, position, extent, "");
    }
    return source;
}

static Source at_index(Gpu *g, const IrType *table, LLVMValueRef index) {
    Emitter *e = g->e;
    return (Source){{LLVMBuildTrunc(e->builder, index, e->i32, "")},
                    emit_compare(e, LLVMIntULT, index, emit_i64(e, table->extents[0]))};
}

/* True where flat indices are row-major positions: no axis but the first has padding. */
static bool is_dense(const IrType *type) {
    int64_t inner = 1;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        if (type->extents[axis] > 1 && inner != INT64_C(1) << axis_shift(type, axis))
            return false;
        inner *= type->extents[axis];
    }
    return true;
}

/* A constant part whose place in the tile is told by register bits alone is in registers already.
 */
static bool extract_from_registers(Gpu *g, const IrOp *op) {
    const IrValue *whole = ir_operand(op, 0);
    const IrType *type = &ir_result(op)->type;
    IrWindow window = ir_window(op);
    uint32_t outer = 0, start = 0;
    for (int axis = 0; axis < window.rank; axis++) {
        int64_t origin;
        if (type->rank == 0 || !ir_constant_int(window.origin[axis], &origin) ||
            !facts_axis_inside(g->kernel, op, axis))
            return false;
        int shift = axis_shift(&whole->type, axis);
        uint32_t inner = ((1u << bits_for(type->extents[axis])) - 1) << shift;
        start |= (uint32_t)origin << shift;
        outer |= axis_mask(&whole->type, axis) & ~inner;
    }
    if (start & ~outer || outer & ~layout_bits(gpu_layout(g, whole), LEVEL_REGISTER))
        return false;
    Tile tile = tile_known(g, whole);
    Layout layout = layout_without(&tile.layout, outer);
    Tile part = tile_part(g, &tile, &layout, start);
    part.layout = layout_move_axes(&layout, &whole->type, type, (int[MAX_RANK]){0, 1, 2, 3, 4, 5});
    tile_define(g, ir_result(op), &part);
    return true;
}

void slice_emit(Gpu *g, const IrOp *op) {
    const IrValue *result = ir_result(op), *from = ir_operand(op, op->code == OP_INSERT);
    if (op->code == OP_RESHAPE && is_dense(&from->type) && is_dense(&result->type)) {
        Tile same = tile_known(g, from);
        tile_define(g, result, &same);
        return;
    }
    if (op->code == OP_EXTRACT && extract_from_registers(g, op))
        return;
    const Layout *layout = gpu_layout(g, result);
    bool has_other = op->code == OP_INSERT || op->code == OP_TAKE;
    Tile other = has_other ? tile_in(g, ir_operand(op, op->code == OP_TAKE), layout) : (Tile){0};
    const IrValue *scalar = from->type.rank == 0 ? from : ir_splat_source(from);
    SharedTile shared = scalar ? (SharedTile){0} : publish(g, from);

    Tile tile = tile_new(g, layout, result->type.elem);
    for (int reg = 0; reg < layout_registers(layout); reg++) {
        Source source = op->code == OP_RESHAPE ? in_row_major_order(g, op, reg)
                        : op->code == OP_TAKE  ? at_index(g, &from->type, other.regs[reg])
                                               : through_window(g, op, reg);
        LLVMValueRef found =
            scalar ? g->scalars.values[scalar->id] : fetch(g, &shared, &from->type, &source);
        tile.regs[reg] =
            emit_choose(g->e, source.exists, found,
                        op->code == OP_INSERT ? other.regs[reg] : LLVMConstNull(LLVMTypeOf(found)));
    }
    tile_define(g, result, &tile);
}
