#include "compiler/gpu/pieces.h"

#include <string.h>
#include <sys/param.h>

#include "compiler/gpu/global.h"
#include "compiler/gpu/registers.h"
#include "compiler/gpu/resident.h"
#include "compiler/gpu/tile.h"
#include "compiler/llvm/lines.h"

enum {
    LEAST_REGISTERS = 64, /* of a load that waits */
    MOST_PIECES = 8,
    OTHER_REGISTERS = 64, /* for addresses, scalars and small tiles */
};

struct Waiting {
    const IrOp *op;
    Tile operands[IR_MOST_INPUTS], result;
    bool is_read; /* by another that waits */
};

static Waiting *find_waiting(const Gpu *g, const IrValue *value) {
    vec_each (waiting, &g->waiting)
        if (waiting->op == value->op)
            return waiting;
    return NULL;
}

static bool follows_from_waiting(const Gpu *g, const IrOp *op) {
    vec_each (operand, &op->operands)
        if (find_waiting(g, *operand))
            return true;
    return false;
}

/* All that wait have one layout, and go nowhere but to registers. */
static bool may_wait(const Gpu *g, const IrOp *op) {
    if (op->code != OP_LOAD && !(ir_has(op, TRAIT_ELEMENTWISE) && follows_from_waiting(g, op)))
        return false;
    const IrValue *result = ir_result(op);
    if (result->type.rank == 0 || g->assignment.is_virtual[result->id] ||
        g->staging.stages[result->id] || resident_is_wanted(g, result) ||
        (op->code == OP_LOAD &&
         (!g->staging.in_registers[result->id] || g->prefetched[result->id])))
        return false;
    const Layout *layout = gpu_layout(g, result);
    if (g->waiting.count == 0)
        return !layout->opaque && layout_registers(layout) >= LEAST_REGISTERS;
    const Layout *common = &g->waiting.items[0].result.layout;
    return !layout->opaque && memcmp(layout->n_bits, common->n_bits, sizeof layout->n_bits) == 0 &&
           memcmp(layout->columns, common->columns, sizeof layout->columns) == 0;
}

/* Whether loads can be moved past an op. */
static bool is_aside(const Gpu *g, const IrOp *op) {
    if (follows_from_waiting(g, op))
        return false;
    return op->code == OP_LOAD ||
           (ir_has(op, TRAIT_PURE) && !op->regions[0] && op->results.count == 1 &&
            (ir_result(op)->type.rank == 0 || g->assignment.is_virtual[ir_result(op)->id]));
}

/* The loaded tiles, and those from before that they meet. */
static int words_at_once(const Gpu *g) {
    bool *counted = arena_array(g->arena, bool, g->kernel->n_values);
    int bytes = 0;
    vec_each (waiting, &g->waiting) {
        if (waiting->op->code == OP_LOAD) {
            bytes += elem_bytes(waiting->result.elem);
            continue;
        }
        vec_each (it, &waiting->op->operands) {
            const IrValue *operand = *it;
            if (operand->type.rank > 0 && !g->assignment.is_virtual[operand->id] &&
                !find_waiting(g, operand) && !counted[operand->id])
                bytes += elem_bytes(operand->type.elem);
            counted[operand->id] = true;
        }
    }
    return bytes * layout_registers(&g->waiting.items[0].result.layout) / 4;
}

static uint32_t bits_to_cut(const Gpu *g) {
    if (words_at_once(g) + OTHER_REGISTERS <= registers_allowed(g, crew_threads(g->crew)))
        return 0;
    const Layout *layout = &g->waiting.items[0].result.layout;
    /* The lowest bits stay in a piece, so that it has whole vectors even of bytes. */
    int pieces = MIN(layout_registers(layout) / WIDEST_ACCESS_BYTES, MOST_PIECES);
    uint32_t bits = layout_bits(layout, LEVEL_REGISTER);
    while (__builtin_popcount(bits) > bits_for(pieces))
        bits &= bits - 1;
    return bits;
}

/* LLVM would sink the arithmetic to its reader, and keep all of its operands until there. */
static void pin(Gpu *g, const Tile *tile, Piece piece) {
    for (int reg = 0; reg < layout_registers(&tile->layout); reg++)
        if (piece_has(piece, &tile->layout, reg))
            emit_intrinsic(g->e, "llvm.fake.use", NULL, 0, &tile->regs[reg], 1);
}

static void write_waiting(Gpu *g) {
    Piece piece = {.bits = bits_to_cut(g)};
    do {
        vec_each (waiting, &g->waiting) {
            lines_mark(g->e, g->kernel, waiting->op->pos);
            if (waiting->op->code == OP_LOAD)
                global_load_piece(g, waiting->op, piece, &waiting->result);
            else
                tile_apply_piece(g, waiting->op, waiting->operands, piece, &waiting->result);
            if (piece.bits && waiting->op->code != OP_LOAD && !waiting->is_read)
                pin(g, &waiting->result, piece);
        }
    } while ((piece.which = layout_next_subset(piece.which, piece.bits)));
    vec_each (waiting, &g->waiting)
        tile_define(g, ir_result(waiting->op), &waiting->result);
    g->waiting.count = 0;
}

bool pieces_take(Gpu *g, const IrOp *op) {
    if (!may_wait(g, op)) {
        if (g->waiting.count > 0 && !is_aside(g, op))
            write_waiting(g);
        return false;
    }
    const Layout *layout = gpu_layout(g, ir_result(op));
    Waiting waiting = {op, .result = tile_new(g, layout, ir_result(op)->type.elem)};
    lines_mark(g->e, g->kernel, op->pos);
    for (int i = 0; op->code != OP_LOAD && i < op->operands.count; i++) {
        Waiting *source = find_waiting(g, ir_operand(op, i));
        if (source)
            source->is_read = true;
        waiting.operands[i] = source ? source->result : tile_in(g, ir_operand(op, i), layout);
    }
    vec_push(g->arena, &g->waiting, waiting);
    return true;
}
