#include "compiler/gpu/nvidia/hopper/producer.h"

#include "compiler/gpu/nvidia/hopper/maps.h"
#include "compiler/gpu/nvidia/hopper/ring.h"
#include "compiler/gpu/pipeline.h"

static void start_boxes(Hopper *h, const Feed *feed, const FedLoad *load) {
    Emitter *e = h->g.e;
    const IrType *type = ir_part_type(load->op);
    const Placement *placement = &load->ring.placement;
    uint32_t columns = type->extents[type->rank - 1];
    for (uint32_t row = 0; row < placement->elements; row += columns << TALLEST_BOX_BITS) {
        for (uint32_t flat = row; flat < row + columns; flat += placement->row_stride) {
            LLVMValueRef coordinates[MAX_RANK];
            maps_locate(h, load->op, emit_i32(e, (int32_t)flat), coordinates);
            LLVMValueRef offset = emit_i32(e, (int32_t)bitmap_apply(&placement->offsets, flat));
            maps_load(h, load->map, coordinates,
                      emit_offset(e, ring_buffer(h, feed, load), offset, elem_bytes(type->elem)),
                      ring_full_barrier(h, feed));
        }
    }
}

static void start_copies(Hopper *h, const IrOp *op) {
    vec_each (feed, &h->feeds) {
        vec_each (load, &feed->loads) {
            if (load->op != op)
                continue;
            if (load == feed->loads.items)
                ring_reserve(h, feed);
            start_boxes(h, feed, load);
            if (load == feed->loads.items + feed->loads.count - 1)
                ring_advance(h, feed);
        }
    }
}

static bool matters(const Hopper *h, const IrOp *op) {
    vec_each (feed, &h->feeds)
        if (ir_block_within(feed->until->block, op->regions[0]))
            return true;
    return op->code == OP_IF;
}

static void emit_ops(Hopper *h, const IrBlock *block, LLVMBasicBlockRef next,
                     LLVMBasicBlockRef end);

static void emit_control(Hopper *h, const IrOp *op, LLVMBasicBlockRef end) {
    Emitter *e = h->g.e;
    LLVMBasicBlockRef after = emit_new_block(e);
    if (op->code == OP_FOR) {
        ForLoop loop = for_begin(&h->g.scalars, op, after);
        LLVMBasicBlockRef next_trip = emit_new_block(e);
        emit_ops(h, op->regions[0], next_trip, end);
        LLVMPositionBuilderAtEnd(e->builder, next_trip);
        for_repeat(&h->g.scalars, &loop);
    } else {
        LLVMBasicBlockRef starts[] = {emit_new_block(e), emit_new_block(e)};
        LLVMBuildCondBr(e->builder, scalars_operand(&h->g.scalars, op, 0), starts[0], starts[1]);
        for (int i = 0; i < 2; i++) {
            LLVMPositionBuilderAtEnd(e->builder, starts[i]);
            emit_ops(h, op->regions[i], after, end);
        }
    }
    LLVMPositionBuilderAtEnd(e->builder, after);
}

/* Goes on at `next`, or after a `return` at `end`. */
static void emit_ops(Hopper *h, const IrBlock *block, LLVMBasicBlockRef next,
                     LLVMBasicBlockRef end) {
    Gpu *g = &h->g;
    vec_each (it, &block->ops) {
        const IrOp *op = *it;
        if (ir_has(op, TRAIT_TERMINATOR))
            LLVMBuildBr(g->e->builder, op->code == OP_RETURN ? end : next);
        else if (!h->is_foreseen[op->id])
            start_copies(h, op);
        else if (!op->regions[0])
            pipeline_replay(g, op);
        else if (matters(h, op))
            emit_control(h, op, end);
    }
}

void producer_emit_block(Gpu *g) {
    LLVMBasicBlockRef end = emit_new_block(g->e);
    emit_ops(hopper_of(g), g->kernel->body, end, end);
    LLVMPositionBuilderAtEnd(g->e->builder, end);
}
