#include "compiler/cpu/ahead.h"

#include <sys/param.h>

#include "compiler/cpu/fold.h"
#include "compiler/cpu/stream.h"
#include "compiler/ir/affine.h"

enum { MOST_FETCHED_TILES = 4 };

/* A tile that is cut into `runs`. Of each, this pass fetches `count` slices from `first` on. */
typedef struct Fetched {
    Memory memory;
    LLVMValueRef is_wanted; /* i1 */
    int runs, first, count;
} Fetched;

typedef struct Ahead {
    const IrType *shape; /* of the pass, and of each tile */
    Fetched tiles[MOST_FETCHED_TILES];
    int count;
} Ahead;

static bool is_computed_by_now(const Gen *g, const IrValue *value) {
    return !value->op || g->fusion.spans[value->op->id].start < g->moment;
}

/* How much a term of an origin grows from this run of a region to the next. */
static LLVMValueRef growth(Gen *g, const IrBlock *region, const IrValue *term) {
    const IrOp *loop = ir_enclosing_loop(region);
    if (!loop)
        return emit_i64(g->e, ir_is(term, OP_BLOCK_ID) && term->op->attr.axis == g->inner_axis);
    bool is_index = loop->code == OP_FOR && term == loop->regions[0]->args.items[0];
    return is_index ? gen_scalar(g, ir_operand(loop, 2)) : emit_i64(g->e, 0);
}

/* False if the place is not known yet, or is that of a load which stays where it is. */
static bool locate(Gen *g, const IrOp *op, Memory *ret_memory) {
    Emitter *e = g->e;
    IrWindow window = ir_window(op);
    LLVMValueRef origin[MAX_RANK];
    bool moves = false;
    for (int axis = 0; axis < window.rank; axis++) {
        Affine affine = affine_of(window.origin[axis]);
        origin[axis] = emit_i64(e, affine.constant);
        for (const AffineTerm *term = affine.terms; term < affine.terms + affine.n_terms; term++) {
            if (!is_computed_by_now(g, term->value))
                return false;
            LLVMValueRef step =
                op->code == OP_LOAD ? growth(g, op->block, term->value) : emit_i64(e, 0);
            LLVMValueRef next = emit_add(e, gen_scalar(g, term->value), step);
            origin[axis] = emit_add(e, origin[axis], emit_mul(e, next, emit_i64(e, term->factor)));
            moves |= !LLVMIsNull(step);
        }
    }
    *ret_memory = g->tensors[op->attr.param];
    ret_memory->base = memory_address(g, ret_memory, origin);
    return moves || op->code == OP_STORE;
}

/* The loops of a tile that its reader makes are the reader's. */
static bool makes_pass(const Gen *g, const IrOp *op, const IrType *shape) {
    return g->fusion.passes[op->id] && ir_same_shape(fusion_pass_shape(op), shape) &&
           !(op->results.count == 1 && g->fusion.made_by_reader[ir_result(op)->id]);
}

static bool is_busiest(const Gen *g, const IrOp *pass) {
    return g->fusion.busiest[pass->id] ||
           (fold_makes_input(g, pass) && g->fusion.busiest[ir_operand(pass, 0)->op->id]);
}

/* Among the passes of one shape in a region. */
typedef struct Standing {
    int lighter, lighter_before; /* than the busiest; before this one */
    bool has_busiest;
} Standing;

static Standing standing_of(const Gen *g, const IrOp *pass) {
    Standing standing = {0};
    vec_each (op, &pass->block->ops) {
        if (*op == pass)
            standing.lighter_before = standing.lighter;
        if (!makes_pass(g, *op, fusion_pass_shape(pass)))
            continue;
        standing.has_busiest |= is_busiest(g, *op);
        standing.lighter += !is_busiest(g, *op);
    }
    return standing;
}

static Fetched share_of_load(Gen *g, const IrOp *pass, const Standing *standing, const IrOp *load) {
    int runs = MIN(schedule_most_runs(ir_part_type(load)), g->schedule.fetch_ahead);
    int given = MIN(standing->lighter, runs / 2), turn = standing->lighter_before;
    Fetched share = {.is_wanted = LLVMConstAllOnes(g->e->i1), .runs = runs};
    if (!is_busiest(g, pass)) {
        share.first = turn;
        share.count = turn < given;
    } else if (runs > 1 || g->fusion.first_read[ir_result(load)->id] != g->moment) {
        /* A lone run that the pass itself reads is one that the processor follows anyway. */
        share.first = given;
        share.count = runs - given;
    }
    return share;
}

/* A line that is about to be streamed must not be in the cache. */
static Fetched share_of_store(Gen *g, const IrOp *pass, const IrOp *store) {
    if (!is_busiest(g, pass) || g->fusion.spans[store->id].start <= g->moment)
        return (Fetched){0};
    return (Fetched){.is_wanted = LLVMBuildNot(g->e->builder, stream_is_wanted(g, store), ""),
                     .runs = 1,
                     .count = 1};
}

void ahead_aim(Gen *g, const IrOp *op) {
    g->ahead = NULL;
    if (!g->schedule.fetch_ahead || !g->fusion.passes[op->id] ||
        !makes_pass(g, op, fusion_pass_shape(op)))
        return;
    Standing standing = standing_of(g, op);
    if (!standing.has_busiest)
        return;
    Ahead *ahead = g->ahead = arena_array(g->arena, Ahead, 1);
    ahead->shape = fusion_pass_shape(op);
    vec_each (it, &op->block->ops) {
        bool loads = (*it)->code == OP_LOAD;
        if (ahead->count == MOST_FETCHED_TILES || !(loads || (*it)->code == OP_STORE) ||
            !ir_same_shape(ir_part_type(*it), ahead->shape))
            continue;
        Fetched share = loads ? share_of_load(g, op, &standing, *it) : share_of_store(g, op, *it);
        if (share.count > 0 && !LLVMIsNull(share.is_wanted) && locate(g, *it, &share.memory))
            ahead->tiles[ahead->count++] = share;
    }
}

/* Places count a tile's elements in row-major order. */
static LLVMValueRef place_of(Gen *g, const IrType *shape, const Point *at) {
    LLVMValueRef place = emit_i64(g->e, 0);
    for (int axis = 0; axis < shape->rank; axis++)
        place = emit_add(g->e, emit_mul(g->e, place, emit_i64(g->e, shape->extents[axis])),
                         at->index[axis]);
    return place;
}

static LLVMValueRef address_of_place(Gen *g, const IrType *shape, const Memory *memory,
                                     LLVMValueRef place) {
    LLVMValueRef index[MAX_RANK];
    int64_t inner = ir_elements(shape);
    for (int axis = 0; axis < shape->rank; axis++) {
        inner /= shape->extents[axis];
        index[axis] = shape->extents[axis] == 1 ? emit_i64(g->e, 0)
                                                : gen_divide(g, place, emit_i64(g->e, inner));
        place = emit_sub(g->e, place, emit_mul(g->e, index[axis], emit_i64(g->e, inner)));
    }
    return memory_address(g, memory, index);
}

static void fetch_lines(Gen *g, LLVMValueRef address, int bytes) {
    for (int done = 0; done < bytes; done += CACHE_LINE)
        memory_prefetch(g, emit_offset(g->e, address, emit_i64(g->e, done), 1), CACHE_L2);
}

/* The pass covers the tile while each run advances by its slices, a line at a time. */
static void fetch_runs(Gen *g, const Fetched *tile, const Point *at) {
    Emitter *e = g->e;
    const IrType *shape = g->ahead->shape;
    int size = elem_bytes(tile->memory.elem), slices = tile->runs * tile->runs;
    int step = at->lanes * tile->count, period = slices * CACHE_LINE / size;
    LLVMValueRef progress = emit_mul(e, place_of(g, shape, at), emit_i64(e, tile->count));
    LLVMValueRef phase = LLVMBuildURem(e->builder, progress, emit_i64(e, period), "");
    LLVMBasicBlockRef done = emit_if(e, emit_compare(e, LLVMIntSLT, phase, emit_i64(e, step)));
    LLVMValueRef within = gen_divide(g, progress, emit_i64(e, slices));
    for (int slice = tile->first; slice < slices; slice += tile->runs) {
        LLVMValueRef place = emit_add(e, emit_i64(e, ir_elements(shape) / slices * slice), within);
        fetch_lines(g, address_of_place(g, shape, &tile->memory, place),
                    howmany(step * size, slices));
    }
    emit_fall_into(e, done);
}

void ahead_fetch(Gen *g, const Point *at) {
    for (int i = 0; g->ahead && at->axis >= 0 && i < g->ahead->count; i++) {
        const Fetched *tile = &g->ahead->tiles[i];
        if (!memory_is_contiguous(&tile->memory, at->axis))
            continue;
        LLVMBasicBlockRef done = emit_if(g->e, tile->is_wanted);
        if (tile->runs > 1)
            fetch_runs(g, tile, at);
        else
            fetch_lines(g, memory_address(g, &tile->memory, at->index),
                        at->lanes * elem_bytes(tile->memory.elem));
        emit_fall_into(g->e, done);
    }
}
