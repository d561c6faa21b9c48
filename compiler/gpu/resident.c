#include "compiler/gpu/resident.h"

#include "compiler/ir/axes.h"

struct Resident {
    bool wanted;
    bool needs_home;    /* it has a reader that does not take it to shared memory anyway */
    const IrOp *reader; /* the last */
    const SharedTile *home;
};

/* A view has no elements of its own. */
static const IrValue *source_of(const IrValue *value) {
    while (value->op && axes_is_view(value->op))
        value = ir_operand(value->op, 0);
    return value;
}

static Resident *resident_of(const Gpu *g, const IrValue *value) {
    return &g->residents[source_of(value)->id];
}

/* The result that an operand becomes, if the op only passes it on; else NULL. */
static const IrValue *passed_to(const IrOp *op, int i) {
    if (ir_has(op, TRAIT_TERMINATOR))
        return ir_exit_target(op)->results.items[i];
    int carried = i - op_info[op->code].n_leading;
    return ir_is_loop(op) && carried >= 0 ? op->results.items[carried] : NULL;
}

static void note_wishes(IrOp *op, void *context) {
    const Gpu *g = context;
    vec_each (result, &op->results) {
        const IrValue *source = source_of(*result);
        if ((*result)->in_shared && source->op)
            g->residents[source->id].wanted = true;
    }
    for (int i = 0; ir_has(op, TRAIT_TERMINATOR) && i < op->operands.count; i++)
        if (resident_of(g, ir_operand(op, i))->wanted)
            resident_of(g, passed_to(op, i))->wanted = true;
}

static void note_readers(IrOp *op, void *context) {
    const Gpu *g = context;
    for (int i = 0; !axes_is_view(op) && i < op->operands.count; i++) {
        Resident *resident = resident_of(g, ir_operand(op, i));
        const IrValue *next = passed_to(op, i);
        bool is_staged = op->code == OP_DOT && i < 2 && g->staging.factors[op->id][i].stage;
        resident->reader = op;
        resident->needs_home |= !is_staged && !(next && resident_of(g, next)->wanted);
    }
}

void residents_plan(Gpu *g) {
    g->residents = arena_array(g->arena, Resident, g->kernel->n_values);
    ir_walk(g->kernel->body, note_wishes, g);
    ir_walk(g->kernel->body, note_readers, g);
}

bool resident_is_wanted(const Gpu *g, const IrValue *value) {
    return resident_of(g, value)->wanted;
}

const SharedTile *resident_home(const Gpu *g, const IrValue *value) {
    return g->residents[value->id].home;
}

const SharedTile *resident_settle(Gpu *g, const IrValue *value, const IrValue *alias) {
    Resident *resident = &g->residents[value->id];
    if (!resident->wanted || value->type.rank == 0 ||
        !(resident->needs_home || value->op->regions[0]))
        return NULL;
    const IrOp *reader = resident->reader ?: value->op;
    Placement placement = banks_plain(tile_bits(&value->type));
    SharedTile home =
        shared_take(g, &placement, value->type.elem, 1, ir_ancestor_in(value->block, reader));
    resident->home = arena_copy(g->arena, &home, sizeof home);
    if (alias)
        g->residents[alias->id].home = resident->home;
    return resident->home;
}

void resident_write(Gpu *g, const SharedTile *home, const Tile *tile) {
    shared_access(g, home, true);
    shared_write(g, home, tile);
}

Tile resident_read(Gpu *g, const SharedTile *home, const Layout *layout) {
    shared_access(g, home, false);
    return shared_read(g, home, layout, shared_cursor(g, home, layout), 0);
}
