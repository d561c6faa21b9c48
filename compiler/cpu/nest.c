#include "compiler/cpu/nest.h"

#include <sys/param.h>

#include "compiler/cpu/ahead.h"
#include "compiler/cpu/element.h"
#include "compiler/ir/axes.h"

/* Two registers of f32 at a time halve the loop's overhead, and give long chains a twin. */
enum { REGISTERS_PER_STEP = 2, WIDEST_TRANSPOSE = 16 };

Box box_of(Gen *g, const IrType *type) {
    Box box = {.rank = type->rank,
               .axis = axes_innermost(type),
               .lanes = REGISTERS_PER_STEP * gen_register_lanes(g, ELEM_F32)};
    for (int axis = 0; axis < type->rank; axis++) {
        box.first[axis] = emit_i64(g->e, 0);
        box.count[axis] = emit_i64(g->e, type->extents[axis]);
    }
    return box;
}

typedef struct Walk {
    const Box *box;
    int block_axis; /* -1, or an axis that also advances by the box's lanes */
    Visit *visit;
    void *context;
} Walk;

/* How much of an axis whole groups of `lanes` cover. */
static LLVMValueRef whole_count(Gen *g, const Box *box, int axis, int lanes) {
    Emitter *e = g->e;
    if (axis == box->axis && box->is_whole)
        return box->count[axis];
    return emit_sub(e, box->count[axis],
                    LLVMBuildURem(e->builder, box->count[axis], emit_i64(e, lanes), ""));
}

static void walk_axis(Gen *g, const Walk *walk, int axis, Point at);

static void walk_range(Gen *g, const Walk *walk, int axis, Point at, LLVMValueRef low,
                       LLVMValueRef high, int step) {
    if (emit_range_is_empty(low, high))
        return;
    Loop loop = emit_loop(g->e, low, high, step);
    at.index[axis] = emit_add(g->e, walk->box->first[axis], loop.index);
    if (axis == walk->box->axis && step > 1) {
        at.axis = axis;
        at.lanes = step;
    }
    walk_axis(g, walk, axis + 1, at);
    emit_loop_end(g->e, &loop);
}

static void walk_rest(Gen *g, const Walk *walk, int axis, Point at, LLVMValueRef done) {
    Emitter *e = g->e;
    const Box *box = walk->box;
    LLVMValueRef rest = emit_sub(e, box->count[axis], done);
    if (done == box->count[axis] || LLVMIsConstant(rest)) {
        walk_range(g, walk, axis, at, done, box->count[axis], (int)emit_known(rest, 1));
        return;
    }
    LLVMBasicBlockRef after = emit_if(e, emit_compare(e, LLVMIntSGT, rest, emit_i64(e, 0)));
    at.index[axis] = emit_add(e, box->first[axis], done);
    at.axis = axis;
    at.lanes = box->lanes;
    at.valid = rest;
    walk_axis(g, walk, axis + 1, at);
    emit_fall_into(e, after);
}

static void walk_axis(Gen *g, const Walk *walk, int axis, Point at) {
    const Box *box = walk->box;
    if (axis == box->rank) {
        walk->visit(g, &at, walk->context);
        return;
    }
    LLVMValueRef zero = emit_i64(g->e, 0);
    int step = axis == box->axis || axis == walk->block_axis ? box->lanes : 1;
    if (step == 1 || walk->block_axis >= 0) {
        walk_range(g, walk, axis, at, zero, box->count[axis], step);
        return;
    }
    LLVMValueRef whole = whole_count(g, box, axis, step);
    walk_range(g, walk, axis, at, zero, whole, step);
    walk_rest(g, walk, axis, at, whole);
}

static void walk_box(Gen *g, const Walk *walk) {
    for (int axis = 0; axis < walk->box->rank; axis++)
        if (emit_known(walk->box->count[axis], 1) <= 0)
            return;
    walk_axis(g, walk, 0, point_origin(g));
}

void nest_visit(Gen *g, const Box *box, Visit *visit, void *context) {
    walk_box(g, &(Walk){box, -1, visit, context});
}

typedef struct Production {
    int across;
    Produce *produce;
    Consume *consume;
    void *context;
} Production;

static void produce_vector(Gen *g, const Point *at, void *context) {
    const Production *production = context;
    production->consume(g, at, production->produce(g, at, production->context),
                        production->context);
}

/* Each round swaps the off-diagonal blocks of one size. No shuffle but the last crosses halves of a
 * register, which is the slow kind. */
static void transpose(Emitter *e, LLVMValueRef *rows, int size) {
    for (int block = 1; block < size; block *= 2) {
        int upper[WIDEST_TRANSPOSE], lower[WIDEST_TRANSPOSE];
        for (int lane = 0; lane < size; lane++) {
            upper[lane] = lane & block ? size + lane - block : lane;
            lower[lane] = upper[lane] + block;
        }
        for (int i = 0; i < size; i++) {
            if (i & block)
                continue;
            LLVMValueRef a = rows[i], b = rows[i + block];
            rows[i] = emit_shuffle(e, a, b, upper, size);
            rows[i + block] = emit_shuffle(e, a, b, lower, size);
        }
    }
}

static Point moved(Gen *g, Point at, int axis, int by) {
    at.index[axis] = emit_add(g->e, at.index[axis], emit_i64(g->e, by));
    return at;
}

static void produce_square(Gen *g, const Point *at, void *context) {
    const Production *production = context;
    LLVMValueRef rows[WIDEST_TRANSPOSE];
    for (int i = 0; i < at->lanes; i++) {
        Point column = moved(g, *at, at->axis, i);
        column.axis = production->across;
        rows[i] = production->produce(g, &column, production->context);
    }
    transpose(g->e, rows, at->lanes);
    for (int i = 0; i < at->lanes; i++) {
        Point row = moved(g, *at, production->across, i);
        production->consume(g, &row, rows[i], production->context);
    }
}

/* Leaves the whole groups of lanes on one axis in `box`, and gives the rest. */
static Box split_off_rest(Gen *g, Box *box, int axis) {
    Emitter *e = g->e;
    Box rest = *box;
    LLVMValueRef whole = whole_count(g, box, axis, box->lanes);
    rest.first[axis] = emit_add(e, box->first[axis], whole);
    rest.count[axis] =
        whole == box->count[axis] ? emit_i64(e, 0) : emit_sub(e, box->count[axis], whole);
    box->count[axis] = whole;
    box->is_whole |= axis == box->axis;
    return rest;
}

void nest_transfer(Gen *g, const Box *box, int across, Produce *produce, Consume *consume,
                   void *context) {
    Production production = {across, produce, consume, context};
    if (across < 0) {
        nest_visit(g, box, produce_vector, &production);
        return;
    }
    Box squares = *box;
    squares.lanes = MIN(box->lanes, gen_register_lanes(g, ELEM_F32));
    Box beside = split_off_rest(g, &squares, box->axis);
    Box below = split_off_rest(g, &squares, across);
    walk_box(g, &(Walk){&squares, across, produce_square, &production});
    nest_visit(g, &below, produce_vector, &production);
    nest_visit(g, &beside, produce_vector, &production);
}

static bool reads_contiguously(Gen *g, const IrValue *value, int axis) {
    Point at = point_origin(g);
    at.axis = axis;
    const Memory *source = element_source(g, value, &at);
    return !source || (at.axis >= 0 && memory_is_contiguous(source, at.axis));
}

int nest_axis_to_read(Gen *g, const IrValue *value, const Box *box) {
    if (box->axis < 0 || reads_contiguously(g, value, box->axis))
        return -1;
    for (int axis = 0; axis < box->rank; axis++)
        if (value->type.extents[axis] > 1 && reads_contiguously(g, value, axis))
            return axis;
    return -1;
}

typedef struct Copy {
    const IrValue *value;
    const Memory *to;
} Copy;

static LLVMValueRef load_vector(Gen *g, const Point *at, void *context) {
    ahead_fetch(g, at);
    return element_at(g, ((const Copy *)context)->value, at);
}

static void store_vector(Gen *g, const Point *at, LLVMValueRef vector, void *context) {
    memory_store(g, ((const Copy *)context)->to, at, vector);
}

void nest_write(Gen *g, const IrValue *value, const Memory *to) {
    Box box = box_of(g, &value->type);
    nest_transfer(g, &box, nest_axis_to_read(g, value, &box), load_vector, store_vector,
                  &(Copy){value, to});
}

void nest_fill(Gen *g, const IrValue *value, Buffer *buffer) {
    if (g->held[value->id].buffer == buffer)
        return;
    Memory memory = buffer_memory(g, buffer, &value->type);
    nest_write(g, value, &memory);
}
