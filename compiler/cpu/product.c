#include "compiler/cpu/product.h"

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"
#include "compiler/ir/axes.h"
#include "compiler/llvm/elementwise.h"

enum { MOST_OPS_IN_REGISTERS = 12 };

Point product_point(Gen *g, int side, LLVMValueRef line, LLVMValueRef k, int lanes) {
    Point at = point_origin(g);
    at.index[side] = line;
    at.index[!side] = k;
    at.axis = lanes > 1 ? !side : -1;
    at.lanes = lanes;
    return at;
}

Opened product_open(Gen *g, const Product *p, int side, Stretch lines, Stretch depth) {
    Region region = {0};
    for (int axis = 0; axis < 2; axis++) {
        const Stretch *stretch = axis == side ? &lines : &depth;
        region.first[axis] = stretch->first;
        region.count[axis] = stretch->count;
        region.most[axis] = stretch->most;
    }
    Opened opened = {0};
    window_open(g, product_factor(p, side), &region, &opened);
    return opened;
}

Memory product_source(Gen *g, const Product *p, int side) {
    Memory matrix = {.rank = 2};
    for (int axis = 0; axis < 2; axis++) {
        Point at = point_origin(g);
        at.axis = axis;
        const Memory *source = element_source(g, product_factor(p, side), &at);
        if (!source)
            return (Memory){0};
        matrix.base = source->base;
        matrix.elem = source->elem;
        matrix.strides[axis] = at.axis < 0 ? emit_i64(g->e, 0) : source->strides[at.axis];
    }
    return matrix;
}

/* Tiles are dense, and so are the rows of tensors. */
bool product_lies_along_depth(const Gen *g, const Product *p, int side) {
    const IrValue *value = product_factor(p, side);
    int axis = !side;
    while (value->op && !g->held[value->id].memory.base && value->op->code != OP_LOAD) {
        if (axes_is_view(value->op) && (axis = axes_source(value->op, axis)) < 0)
            return false;
        if (!(value = element_main_operand(value->op)))
            return true;
    }
    return axis == value->type.rank - 1;
}

static Point in_value(Gen *g, const Product *p, const Point *at) {
    Point there = point_origin(g);
    for (int axis = 0; axis < 2; axis++)
        if (p->value_axes[axis] >= 0)
            there.index[p->value_axes[axis]] = at->index[axis];
    there.axis = at->axis < 0 ? -1 : p->value_axes[at->axis];
    there.lanes = at->lanes;
    there.valid = at->valid;
    return there;
}

void product_finish(Gen *g, const Product *p, const Point *at, LLVMValueRef sums) {
    window_use(g, &p->epilogue);
    ElemType elem = p->result->type.elem;
    if (p->start)
        sums = emit_elementwise(g->e, OP_ADD, elem, elem,
                                (LLVMValueRef[]){element_at(g, p->start, at), sums});
    Point there = in_value(g, p, at);
    g->held[p->result->id].lanes = sums;
    memory_store(g, &p->to, &there, element_at(g, p->value, &there));
    g->held[p->result->id].lanes = NULL;
}

typedef struct Finishing {
    const Product *product;
    Memory sums; /* in the product's coordinates */
} Finishing;

static void finish_vector(Gen *g, const Point *at, void *context) {
    const Finishing *finishing = context;
    product_finish(g, finishing->product, at, memory_load(g, &finishing->sums, at));
}

void product_finish_block(Gen *g, const Product *p, Stretch rows, Stretch columns,
                          const Memory *sums) {
    Box box = box_of(g, &p->result->type);
    if (p->result->type.extents[box.axis] == 1)
        box.lanes = 1;
    box.first[0] = rows.first;
    box.first[1] = columns.first;
    box.count[0] = rows.count;
    box.count[1] = columns.count;
    nest_visit(g, &box, finish_vector, &(Finishing){p, memory_starting_at(g, sums, box.first)});
}

LLVMValueRef product_destination(Gen *g, const Product *p, LLVMValueRef row, LLVMValueRef column,
                                 LLVMValueRef *ret_row_bytes) {
    Point at = {.index = {row, column}, .axis = -1}, there = in_value(g, p, &at);
    *ret_row_bytes =
        p->value_axes[0] < 0 ? emit_i64(g->e, 0) : memory_stride_bytes(g, &p->to, p->value_axes[0]);
    return memory_address(g, &p->to, there.index);
}

bool product_finishes_in_registers(Gen *g, const Product *p) {
    window_use(g, &p->epilogue);
    return p->value_axes[1] >= 0 && memory_is_contiguous(&p->to, p->value_axes[1]) &&
           element_cost(g, p->value, p->result) +
                   (p->start ? element_cost(g, p->start, NULL) : 0) <=
               MOST_OPS_IN_REGISTERS;
}

Stretch product_share(Gen *g, LLVMValueRef count, LLVMValueRef applies) {
    Emitter *e = g->e;
    if (emit_known(g->parts, 0) == 1 || LLVMIsNull(applies))
        return (Stretch){emit_i64(e, 0), count};
    LLVMValueRef before = emit_mul(e, count, g->part);
    LLVMValueRef first = emit_choose(e, applies, gen_divide(g, before, g->parts), emit_i64(e, 0));
    LLVMValueRef end =
        emit_choose(e, applies, gen_divide(g, emit_add(e, before, count), g->parts), count);
    return (Stretch){first, emit_sub(e, end, first)};
}
