#include "compiler/gpu/global.h"

#include <sys/param.h>

#include "compiler/gpu/tile.h"
#include "compiler/gpu/widen.h"
#include "compiler/ir/facts.h"

enum { NARROWEST_COPY_BYTES = 4 };

typedef struct Transfer Transfer;

/* Moves `count` elements, from that of register `reg` on, if `wanted`. */
typedef void Move(Gpu *g, Transfer *t, int reg, int count, LLVMValueRef wanted,
                  LLVMValueRef address);

struct Transfer {
    const IrOp *op;
    const IrType *type;
    const Layout *layout;
    Move *move;
    int rank;
    bool has_dense_rows;
    LLVMValueRef base, strides[MAX_RANK]; /* `base` is at the thread's first element */
    LLVMValueRef allowed;                 /* what holds for all of the thread's elements */
    /* i32, on the axes that need a check: where the thread's first element lies among those that
     * are inside, and how many those are. */
    LLVMValueRef place[MAX_RANK], count[MAX_RANK];
    LLVMValueRef misfit; /* i64: its low bits are clear if vectors fit */

    Tile tile;
    Piece piece;
    const SharedTile *shared;
    Cursor cursor;
};

static uint32_t mask_of(const Transfer *t, int axis) {
    return t->type->rank > 0 ? axis_mask(t->type, axis) : 0;
}

static int64_t extent_of(const Transfer *t, int axis) {
    return t->type->rank > 0 ? t->type->extents[axis] : 1;
}

static void add_misfit(Gpu *g, Transfer *t, LLVMValueRef value) {
    t->misfit = LLVMBuildOr(g->e->builder, t->misfit, value, "");
}

static void open_axis(Gpu *g, Transfer *t, const IrWindow *window, int axis) {
    Emitter *e = g->e;
    const LLVMValueRef *values = g->scalars.values;
    LLVMValueRef origin = values[window->origin[axis]->id];
    LLVMValueRef own = gpu_coordinate(g, t->layout, 0, mask_of(t, axis));
    LLVMValueRef index = emit_add(e, origin, LLVMBuildZExt(e->builder, own, e->i64, ""));
    t->base =
        emit_offset(e, t->base, emit_mul(e, index, t->strides[axis]), elem_bytes(t->type->elem));
    if (facts_axis_inside(g->kernel, t->op, axis))
        return;
    Clipped inside = access_clip(e, origin, emit_i64(e, extent_of(t, axis)),
                                 values[window->low[axis]->id], values[window->high[axis]->id]);
    inside.count = emit_max(e, inside.count, emit_i64(e, 0));
    t->place[axis] = emit_sub(e, own, LLVMBuildTrunc(e->builder, inside.first, e->i32, ""));
    t->count[axis] = LLVMBuildTrunc(e->builder, inside.count, e->i32, "");
    if (axis == t->rank - 1) {
        add_misfit(g, t, inside.first);
        add_misfit(g, t, inside.count);
    }
}

static Transfer transfer_of(Gpu *g, const IrOp *op, const Layout *layout, Move *move) {
    IrWindow window = ir_window(op);
    Transfer t = {.op = op,
                  .type = ir_part_type(op),
                  .layout = layout,
                  .move = move,
                  .rank = window.rank,
                  .has_dense_rows =
                      param_has_dense_rows(&g->kernel->plan.params.items[op->attr.param]),
                  .base = g->scalars.params[op->attr.param],
                  .allowed = LLVMConstAllOnes(g->e->i1),
                  .misfit = emit_i64(g->e, 0)};
    scalars_strides(&g->scalars, op->attr.param, t.strides);
    for (int axis = 0; axis < t.rank; axis++)
        open_axis(g, &t, &window, axis);
    add_misfit(g, &t, g->scalars.values[window.origin[t.rank - 1]->id]);
    for (int axis = 0; axis < t.rank - 1; axis++)
        add_misfit(g, &t, t.strides[axis]);
    return t;
}

/* The most neighbours along the tensor's last axis that a thread has, and can move at once. */
static int widest_vector(const Transfer *t) {
    uint32_t own = layout_bits(t->layout, LEVEL_REGISTER) & mask_of(t, t->rank - 1);
    int count = 1;
    while (t->has_dense_rows && own & count && extent_of(t, t->rank - 1) % (2 * count) == 0 &&
           count * elem_bytes(t->type->elem) < WIDEST_ACCESS_BYTES)
        count *= 2;
    return count;
}

static void move_all(Gpu *g, Transfer *t, int count) {
    Emitter *e = g->e;
    for (int reg = 0; reg < layout_registers(t->layout); reg++) {
        uint32_t flat = layout_flat(t->layout, reg);
        if (flat & (count - 1) || !piece_has(t->piece, t->layout, reg))
            continue;
        LLVMValueRef wanted = t->allowed, address = t->base;
        for (int axis = 0; axis < t->rank; axis++) {
            uint32_t mask = mask_of(t, axis);
            int32_t step = mask ? (int32_t)((flat & mask) >> __builtin_ctz(mask)) : 0;
            address = emit_offset(e, address, emit_mul(e, emit_i64(e, step), t->strides[axis]),
                                  elem_bytes(t->type->elem));
            LLVMValueRef inside =
                t->count[axis] && step < extent_of(t, axis)
                    ? emit_compare(e, LLVMIntULT, emit_add(e, t->place[axis], emit_i32(e, step)),
                                   t->count[axis])
                    : gpu_within(g, t->layout, reg, mask, extent_of(t, axis));
            wanted = emit_both(e, inside, wanted);
        }
        t->move(g, t, reg, count, wanted, address);
    }
}

static int register_at(const Transfer *t, int reg, int i) {
    return reg | layout_register(t->layout, i);
}

static LLVMValueRef vector_at(Gpu *g, const Transfer *t, int reg, int count) {
    LLVMValueRef values[WIDEST_ACCESS_BYTES];
    for (int i = 0; i < count; i++)
        values[i] = t->tile.regs[register_at(t, reg, i)];
    return gpu_pack(g, values, count, t->type->elem);
}

static void set_vector(Gpu *g, Transfer *t, int reg, int count, LLVMValueRef vector) {
    LLVMValueRef values[WIDEST_ACCESS_BYTES];
    gpu_unpack(g, vector, count, t->type->elem, values);
    for (int i = 0; i < count; i++)
        t->tile.regs[register_at(t, reg, i)] = values[i];
}

/* Loaded elements cross from one path to the join in whole words, by the register that each begins
 * with. To take a word apart there, the thread would have to wait for its load. */
static void keep_words(Gpu *g, const Transfer *t, int count, LLVMValueRef *variables) {
    Emitter *e = g->e;
    LLVMTypeRef type = LLVMIntTypeInContext(e->context, 8 * count * elem_bytes(t->type->elem));
    for (int reg = 0; reg < layout_registers(t->layout); reg++) {
        if (layout_flat(t->layout, reg) & (count - 1) || !piece_has(t->piece, t->layout, reg))
            continue;
        if (!variables[reg])
            variables[reg] = emit_variable(e, count > 1 ? type : access_type(e, t->type->elem, 1));
        emit_set(e, variables[reg],
                 LLVMBuildBitCast(e->builder, vector_at(g, t, reg, count),
                                  LLVMGetAllocatedType(variables[reg]), ""));
    }
}

/* Moves `count` elements at a time where that fits, and else fewer. */
static void transfer(Gpu *g, Transfer *t, int count) {
    Emitter *e = g->e;
    bool gives_tile = t->op->code == OP_LOAD && !t->shared;
    if (count == 1 || facts_window_alignment(g->kernel, t->op) >= count) {
        move_all(g, t, count);
        return;
    }
    LLVMValueRef low_bits = LLVMBuildAnd(e->builder, t->misfit, emit_i64(e, count - 1), "");
    LLVMBasicBlockRef narrower = emit_if(e, LLVMBuildIsNull(e->builder, low_bits, ""));
    LLVMBasicBlockRef done = emit_new_block(e);
    int per_word = MIN(howmany(NARROWEST_COPY_BYTES, elem_bytes(t->type->elem)), count);
    LLVMValueRef *words = arena_array(g->arena, LLVMValueRef, layout_registers(t->layout));
    move_all(g, t, count);
    if (gives_tile)
        keep_words(g, t, per_word, words);
    LLVMBuildBr(e->builder, done);

    LLVMPositionBuilderAtEnd(e->builder, narrower);
    /* Single elements below a word cannot be copied asynchronously, so whole words are tried first.
     */
    transfer(g, t, t->shared && per_word < count ? per_word : 1);
    if (gives_tile)
        keep_words(g, t, per_word, words);
    emit_fall_into(e, done);
    for (int reg = 0; reg < layout_registers(t->layout); reg++)
        if (words[reg])
            set_vector(g, t, reg, per_word, emit_get(e, words[reg]));
}

static LLVMValueRef load_vector(Gpu *g, const Transfer *t, int count, LLVMValueRef wanted,
                                LLVMValueRef address) {
    Emitter *e = g->e;
    LLVMTypeRef type = access_type(e, t->type->elem, count);
    int bytes = count * elem_bytes(t->type->elem);
    bool read_only = !g->kernel->plan.params.items[t->op->attr.param].written;
    if (LLVMIsNull(wanted))
        return LLVMConstNull(type);
    if (!LLVMIsConstant(wanted))
        return LLVMBuildBitCast(e->builder,
                                g->vendor->load_if(e, wanted, address, bytes, read_only), type, "");
    LLVMValueRef vector = LLVMBuildLoad2(e->builder, type, address, "");
    LLVMSetAlignment(vector, bytes);
    if (read_only)
        emit_mark_invariant(e, vector);
    return vector;
}

static void move_to_registers(Gpu *g, Transfer *t, int reg, int count, LLVMValueRef wanted,
                              LLVMValueRef address) {
    set_vector(g, t, reg, count, load_vector(g, t, count, wanted, address));
}

static void move_from_registers(Gpu *g, Transfer *t, int reg, int count, LLVMValueRef wanted,
                                LLVMValueRef address) {
    Emitter *e = g->e;
    LLVMValueRef vector = vector_at(g, t, reg, count);
    int bytes = count * elem_bytes(t->type->elem);
    if (!LLVMIsConstant(wanted))
        g->vendor->store_if(e, wanted, address, vector, bytes);
    else if (!LLVMIsNull(wanted))
        LLVMSetAlignment(LLVMBuildStore(e->builder, vector, address), bytes);
}

static void move_to_shared(Gpu *g, Transfer *t, int reg, int count, LLVMValueRef wanted,
                           LLVMValueRef address) {
    LLVMValueRef to = shared_address(g, t->shared, t->cursor, layout_flat(t->layout, reg));
    int bytes = count * elem_bytes(t->type->elem);
    if (bytes >= NARROWEST_COPY_BYTES)
        g->vendor->copy_if(g->e, wanted, to, address, bytes);
    else
        LLVMSetAlignment(
            LLVMBuildStore(g->e->builder, load_vector(g, t, count, wanted, address), to), bytes);
}

void global_load_piece(Gpu *g, const IrOp *load, Piece piece, const Tile *tile) {
    gpu_access_tensor(g, load->attr.param, false);
    Transfer t = transfer_of(g, load, &tile->layout, move_to_registers);
    t.tile = *tile;
    t.piece = piece;
    transfer(g, &t, widest_vector(&t));
}

Tile global_load(Gpu *g, const IrOp *load, const Layout *layout) {
    Tile tile = tile_new(g, layout, ir_part_type(load)->elem);
    global_load_piece(g, load, (Piece){0}, &tile);
    return tile;
}

void global_store(Gpu *g, const IrOp *store) {
    Tile tile = tile_known(g, ir_operand(store, 0));
    tile = widen_for_store(g, &tile, ir_part_type(store));
    gpu_access_tensor(g, store->attr.param, true);
    Transfer t = transfer_of(g, store, &tile.layout, move_from_registers);
    t.tile = tile;
    t.allowed = gpu_is_owner(g, &tile.layout);
    transfer(g, &t, widest_vector(&t));
}

void global_copy(Gpu *g, const IrOp *load, const SharedTile *to) {
    const IrType *type = ir_part_type(load);
    Layout layout =
        layout_blocked(type, bits_for(WIDEST_ACCESS_BYTES / elem_bytes(type->elem)), g->crew);
    gpu_access_tensor(g, load->attr.param, false);
    LLVMBasicBlockRef started = emit_if(g->e, gpu_is_owner(g, &layout));
    Transfer t = transfer_of(g, load, &layout, move_to_shared);
    t.shared = to;
    t.cursor = shared_cursor(g, to, &layout);
    transfer(g, &t, widest_vector(&t));
    emit_fall_into(g->e, started);
}
