#include "compiler/cpu/indexed.h"

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"

typedef struct Indexing {
    const IrOp *op;
    IrIndexed at; /* without a mask for OP_TAKE */
    Memory table;
    LLVMValueRef extents[MAX_RANK];
    Memory output;
} Indexing;

/* The addresses of the elements. Those that are skipped go nowhere, so nothing needs a branch. */
static LLVMValueRef locate(Gen *g, const Indexing *x, const Point *at, LLVMValueRef *ret_taken) {
    Emitter *e = g->e;
    LLVMValueRef taken = x->at.mask ? element_at(g, x->at.mask, at)
                                    : LLVMConstAllOnes(emit_type(e, ELEM_BOOL, at->lanes));
    LLVMValueRef offset = LLVMConstNull(emit_type(e, ELEM_I64, at->lanes));
    for (int axis = 0; axis < x->at.rank; axis++) {
        LLVMValueRef index = element_at(g, x->at.index[axis], at);
        LLVMValueRef extent = emit_splat(e, x->extents[axis], at->lanes);
        taken = emit_both(e, taken, emit_compare(e, LLVMIntULT, index, extent));
        offset = emit_add(e, offset,
                          emit_mul(e, index, emit_splat(e, x->table.strides[axis], at->lanes)));
    }
    *ret_taken = taken;
    return emit_choose(e, taken, emit_offset(e, x->table.base, offset, elem_bytes(x->table.elem)),
                       emit_splat(e, g->nowhere, at->lanes));
}

static LLVMValueRef gather_vector(Gen *g, LLVMValueRef addresses, ElemType elem) {
    int lanes = emit_lanes(addresses);
    LLVMTypeRef types[] = {access_type(g->e, elem, lanes), LLVMTypeOf(addresses)};
    LLVMValueRef args[] = {addresses, LLVMConstAllOnes(emit_type(g->e, ELEM_BOOL, lanes)),
                           LLVMGetPoison(types[0])};
    return access_decode(g->e, emit_intrinsic(g->e, "llvm.masked.gather", types, 2, args, 3), elem);
}

static LLVMValueRef access_elements(Gen *g, const Indexing *x, const Point *at,
                                    LLVMValueRef address) {
    const IrOp *op = x->op;
    ElemType elem = x->table.elem;
    LLVMValueRef values[2] = {0};
    for (int i = 0; ir_has(op, TRAIT_WRITES) && i < op_info[op->code].n_leading; i++)
        values[i] = element_at(g, ir_operand(op, i), at);
    /* On x86 this order costs no more than a weaker one. */
    if (ir_synchronises(op))
        return access_atomically(g->e, op, elem, address, values,
                                 (Ordering){LLVMAtomicOrderingAcquireRelease, ""});
    if (op->code != OP_SCATTER)
        return at->lanes > 1 ? gather_vector(g, address, elem)
                             : memory_load_at(g, address, elem, 1);
    memory_store_at(g, address, elem, values[0]);
    return NULL;
}

static void visit_elements(Gen *g, const Point *at, void *context) {
    const Indexing *x = context;
    LLVMValueRef taken, address = locate(g, x, at, &taken);
    LLVMValueRef found = access_elements(g, x, at, address);
    if (!found)
        return;
    LLVMValueRef otherwise = x->op->code == OP_GATHER ? element_at(g, ir_operand(x->op, 0), at)
                                                      : LLVMConstNull(LLVMTypeOf(found));
    found = emit_choose(g->e, taken, found, otherwise);
    if (x->output.base)
        memory_store(g, &x->output, at, found);
    else
        g->scalars.values[ir_result(x->op)->id] = found;
}

static Indexing indexing_of(Gen *g, const IrOp *op) {
    Indexing x = {.op = op};
    if (op->code == OP_TAKE) {
        x.at = (IrIndexed){.rank = 1, .index = {ir_operand(op, 1)}};
        x.table = g->held[ir_operand(op, 0)->id].memory;
        x.extents[0] = emit_i64(g->e, ir_operand(op, 0)->type.extents[0]);
        return x;
    }
    x.at = ir_indexed(op);
    x.table = g->tensors[op->attr.param];
    for (int axis = 0; axis < x.at.rank; axis++)
        x.extents[axis] = scalars_extent(&g->scalars, op->attr.param, axis);
    return x;
}

void indexed_emit(Gen *g, const IrOp *op) {
    Indexing x = indexing_of(g, op);
    const IrType *shape = &x.at.index[0]->type;
    Box box = box_of(g, shape);
    bool is_plain_read = !ir_has(op, TRAIT_WRITES) && !ir_synchronises(op);
    box.lanes = is_plain_read ? gen_register_lanes(g, ELEM_F32) : 1;
    if (op->results.count > 0 && shape->rank > 0) {
        gen_settle(g, ir_result(op), gen_result_buffer(g, op));
        x.output = g->held[ir_result(op)->id].memory;
    }
    nest_visit(g, &box, visit_elements, &x);
}
