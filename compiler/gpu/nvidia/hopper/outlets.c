#include "compiler/gpu/nvidia/hopper/outlets.h"

#include <sys/param.h>

#include "compiler/gpu/nvidia/assembly.h"
#include "compiler/gpu/nvidia/hopper/maps.h"
#include "compiler/gpu/nvidia/hopper/slabs.h"
#include "compiler/gpu/nvidia/hopper/wgmma.h"
#include "compiler/gpu/tile.h"
#include "compiler/ir/facts.h"

enum { BOX_ROW_BITS = 4, BUFFERS = 2, MATRICES_PER_STORE = 4 };

typedef struct Uses {
    const IrOp **last; /* by tensor */
    int *writes;       /* by tensor */
    bool synchronises;
} Uses;

static void note_use(IrOp *op, void *context) {
    Uses *uses = context;
    uses->synchronises |= ir_synchronises(op);
    if (ir_has(op, TRAIT_READS | TRAIT_WRITES)) {
        uses->last[op->attr.param] = op;
        uses->writes[op->attr.param] += ir_has(op, TRAIT_WRITES);
    }
}

/* Unlike a load, a store faults if it starts before the tensor. */
static bool starts_inside(const IrKernel *kernel, const IrOp *store) {
    IrWindow window = ir_window(store);
    for (int axis = 0; axis < window.rank; axis++)
        if (!facts_not_negative(kernel, window.origin[axis]))
            return false;
    return true;
}

/* The box as one slab, and the boxes of all warps one after the other. */
static Placement place_boxes(const Layout *layout, const Sheet *sheet, int width_bits, int size) {
    Placement placement = slabs_place(BOX_ROW_BITS, width_bits, width_bits, size);
    BitMap box = placement.offsets;
    placement.offsets = (BitMap){0};
    for (int bit = 0; bit < width_bits + BOX_ROW_BITS; bit++)
        placement.offsets.images[bit < width_bits ? bit : bit - width_bits + sheet->column_bits] =
            box.images[bit];
    for (uint32_t warps = layout_bits(layout, LEVEL_WARP); warps; warps &= warps - 1) {
        placement.offsets.images[__builtin_ctz(warps)] = (uint32_t)placement.elements;
        placement.elements *= 2;
    }
    return placement;
}

static void try_store(Hopper *h, const IrOp *store) {
    Sheet sheet;
    if (ir_enclosing_loop(store->block) || !starts_inside(h->g.kernel, store) ||
        maps_refusal(h, store, &sheet))
        return;
    const Layout *layout = gpu_layout(&h->g, ir_operand(store, 0));
    int size = elem_bytes(ir_part_type(store)->elem);
    uint32_t lanes = layout_bits(layout, LEVEL_LANE);
    uint32_t own = lanes | layout_bits(layout, LEVEL_REGISTER);
    int width_bits =
        MIN(MIN(__builtin_ctz(~own), sheet.column_bits), bits_for(WIDEST_SLAB_BYTES / size));
    uint32_t box = ((1u << width_bits) - 1) | ((1u << BOX_ROW_BITS) - 1) << sheet.column_bits;
    if (size << width_bits < NARROWEST_SLAB_BYTES || box & ~own || lanes & ~box ||
        __builtin_popcount(lanes) < h->g.crew.lane_bits)
        return;
    Outlet outlet = {store, maps_add(h, store, &sheet, 1 << BOX_ROW_BITS, 1 << width_bits), box};
    outlet.buffers.placement = place_boxes(layout, &sheet, width_bits, size);
    vec_push(h->g.arena, &h->outlets, outlet);
}

void outlets_plan(Hopper *h) {
    int count = h->g.kernel->plan.params.count;
    Uses uses = {arena_array(h->g.arena, const IrOp *, count), arena_array(h->g.arena, int, count)};
    ir_walk(h->g.kernel->body, note_use, &uses);
    for (int tensor = 0; tensor < count && !uses.synchronises; tensor++)
        if (uses.writes[tensor] == 1 && uses.last[tensor]->code == OP_STORE)
            try_store(h, uses.last[tensor]);
}

/* The bits of the flat index that pick one of a warp's boxes. */
static uint32_t round_bits(const Hopper *h, const Outlet *outlet) {
    return layout_bits(gpu_layout(&h->g, ir_operand(outlet->op, 0)), LEVEL_REGISTER) &
           ~outlet->box_bits;
}

void outlets_allocate(Hopper *h) {
    vec_each (outlet, &h->outlets)
        outlet->buffers =
            shared_take(&h->g, &outlet->buffers.placement, ir_part_type(outlet->op)->elem,
                        round_bits(h, outlet) ? BUFFERS : 1, NULL);
}

/* Whether the lanes hold pairs of 16-bit elements as an 8 x 8 matrix of `stmatrix` has them. */
static bool suits_stmatrix(const Tile *part, uint32_t first_row) {
    const uint32_t *lanes = part->layout.columns[LEVEL_LANE];
    return elem_bytes(part->elem) == 2 && part->layout.columns[LEVEL_REGISTER][0] == 1 &&
           lanes[0] == 2 && lanes[1] == 4 && lanes[2] == first_row && lanes[3] == 2 * first_row &&
           lanes[4] == 4 * first_row;
}

/* Lane 8j + r gives the address of row r of the matrix that is each lane's word j. */
static void write_with_stmatrix(Gpu *g, const SharedTile *buffer, const Tile *part) {
    Layout rows = part->layout;
    for (int i = 0; i < 5; i++)
        rows.columns[LEVEL_LANE][i] = i < 3 ? part->layout.columns[LEVEL_LANE][2 + i]
                                            : part->layout.columns[LEVEL_REGISTER][i - 2];
    Cursor cursor = shared_cursor(g, buffer, &rows);
    for (int reg = 0; reg < layout_registers(&rows); reg += 2 * MATRICES_PER_STORE) {
        LLVMValueRef args[1 + MATRICES_PER_STORE] = {
            shared_address(g, buffer, cursor, layout_flat(&rows, reg))};
        for (int i = 0; i < MATRICES_PER_STORE; i++)
            args[1 + i] = LLVMBuildBitCast(
                g->e->builder, gpu_pack(g, part->regs + reg + 2 * i, 2, part->elem), g->e->i32, "");
        emit_intrinsic(g->e, "llvm.nvvm.stmatrix.sync.aligned.m8n8.x4.b16",
                       &(LLVMTypeRef){LLVMTypeOf(args[0])}, 1, args, COUNT_OF(args));
    }
}

/* Only the lane that sends has groups to wait for. */
static void await_reads(Emitter *e, int groups_left) {
    nvvm_call(e, "cp.async.bulk.wait.group.read", &(LLVMValueRef){emit_i32(e, groups_left)}, 1);
}

static void meet_in_warp(Emitter *e) {
    nvvm_call(e, "bar.warp.sync", &(LLVMValueRef){emit_i32(e, -1)}, 1);
}

static void send_box(Hopper *h, const Outlet *outlet, const SharedTile *buffer, const Tile *part,
                     uint32_t round) {
    Gpu *g = &h->g;
    Emitter *e = g->e;
    const IrType *type = ir_part_type(outlet->op);
    meet_in_warp(e);
    if (suits_stmatrix(part, type->extents[type->rank - 1]))
        write_with_stmatrix(g, buffer, part);
    else
        shared_write(g, buffer, part);
    wgmma_publish(e);
    meet_in_warp(e);

    BitMap corners = {0}, offsets = {0};
    for (int i = 0; i < g->crew.warp_bits; i++) {
        corners.images[i] = part->layout.columns[LEVEL_WARP][i];
        offsets.images[i] = bitmap_apply(&buffer->placement.offsets, corners.images[i]);
    }
    LLVMValueRef coordinates[MAX_RANK];
    maps_locate(h, outlet->op,
                emit_add(e, gpu_map(g, &corners, h->warp), emit_i32(e, (int32_t)round)),
                coordinates);
    LLVMBasicBlockRef sent = emit_if(e, gpu_is_first_lane(g));
    maps_store(h, outlet->map, coordinates,
               emit_offset(e, buffer->base, gpu_map(g, &offsets, h->warp), elem_bytes(part->elem)));
    emit_fall_into(e, sent);
}

void outlet_store(Hopper *h, const Outlet *outlet) {
    Gpu *g = &h->g;
    Tile tile = tile_known(g, ir_operand(outlet->op, 0));
    uint32_t rounds = round_bits(h, outlet), round = 0;
    Layout box = layout_without(&tile.layout, rounds);
    gpu_access_tensor(g, outlet->op->attr.param, true);
    LLVMBasicBlockRef done = emit_if(g->e, gpu_is_owner(g, &tile.layout));
    int turn = 0;
    do {
        SharedTile buffer = outlet->buffers;
        buffer.base = emit_offset(g->e, buffer.base, emit_i32(g->e, turn++ % BUFFERS),
                                  shared_buffer_bytes(&buffer.placement, buffer.elem));
        Tile part = tile_part(g, &tile, &box, round);
        await_reads(g->e, rounds ? BUFFERS - 1 : 0);
        send_box(h, outlet, &buffer, &part, round);
    } while ((round = layout_next_subset(round, rounds)));
    emit_fall_into(g->e, done);
}

void outlets_drain(Hopper *h) {
    if (h->outlets.count > 0)
        await_reads(h->g.e, 0);
}
