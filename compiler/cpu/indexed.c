#include "compiler/cpu/indexed.h"

#include "compiler/cpu/element.h"
#include "compiler/cpu/nest.h"
#include "compiler/llvm/elementwise.h"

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
    LLVMTypeRef types[] = {memory_type(g, elem, lanes), LLVMTypeOf(addresses)};
    LLVMValueRef args[] = {addresses, LLVMConstAllOnes(emit_type(g->e, ELEM_BOOL, lanes)),
                           LLVMGetPoison(types[0])};
    return memory_decode(g, emit_intrinsic(g->e, "llvm.masked.gather", types, 2, args, 3), elem);
}

/* Atomic instructions work on integers. */
static LLVMTypeRef bits_type(Gen *g, ElemType elem) {
    return LLVMIntTypeInContext(g->e->context, 8 * elem_bytes(elem));
}

static LLVMValueRef to_bits(Gen *g, LLVMValueRef value, ElemType elem) {
    return LLVMBuildBitCast(g->e->builder, memory_encode(g, value, elem), bits_type(g, elem), "");
}

static LLVMValueRef from_bits(Gen *g, LLVMValueRef bits, ElemType elem) {
    return memory_decode(g, LLVMBuildBitCast(g->e->builder, bits, memory_type(g, elem, 1), ""),
                         elem);
}

static LLVMValueRef load_atomically(Gen *g, LLVMValueRef address, ElemType elem) {
    LLVMValueRef bits = LLVMBuildLoad2(g->e->builder, bits_type(g, elem), address, "");
    LLVMSetOrdering(bits, LLVMAtomicOrderingAcquire);
    return bits;
}

/* Gives the old bits. On x86 the strongest order of a read-modify-write costs nothing more. */
static LLVMValueRef compare_and_swap(Gen *g, LLVMValueRef address, LLVMValueRef expected,
                                     LLVMValueRef bits) {
    LLVMAtomicOrdering order = LLVMAtomicOrderingSequentiallyConsistent;
    LLVMValueRef pair =
        LLVMBuildAtomicCmpXchg(g->e->builder, address, expected, bits, order, order, false);
    return LLVMBuildExtractValue(g->e->builder, pair, 0, "");
}

static LLVMValueRef update_atomically(Gen *g, AtomicUpdate update, ElemType elem,
                                      LLVMValueRef address, LLVMValueRef value) {
    static const Opcode codes[] = {[UPDATE_ADD] = OP_ADD, [UPDATE_MIN] = OP_MIN,
                                   [UPDATE_MAX] = OP_MAX, [UPDATE_AND] = OP_AND,
                                   [UPDATE_OR] = OP_OR,   [UPDATE_XOR] = OP_XOR};
    Emitter *e = g->e;
    if (update == UPDATE_EXCHANGE || (update == UPDATE_ADD && elem_is_integer(elem)))
        return LLVMBuildAtomicRMW(
            e->builder, update == UPDATE_ADD ? LLVMAtomicRMWBinOpAdd : LLVMAtomicRMWBinOpXchg,
            address, to_bits(g, value, elem), LLVMAtomicOrderingSequentiallyConsistent, false);

    /* For the rest, x86 has no instruction that gives the old value. */
    LLVMValueRef seen = emit_variable_of(e, load_atomically(g, address, elem));
    LLVMBasicBlockRef attempt = emit_new_block(e), done = emit_new_block(e);
    emit_fall_into(e, attempt);
    LLVMValueRef old = emit_get(e, seen), operands[] = {from_bits(g, old, elem), value};
    LLVMValueRef updated = emit_elementwise(e, codes[update], elem, elem, operands);
    emit_set(e, seen, compare_and_swap(g, address, old, to_bits(g, updated, elem)));
    LLVMBuildCondBr(e->builder, emit_compare(e, LLVMIntEQ, emit_get(e, seen), old), done, attempt);
    LLVMPositionBuilderAtEnd(e->builder, done);
    return old;
}

static LLVMValueRef read_elements(Gen *g, const Indexing *x, const Point *at,
                                  LLVMValueRef address) {
    const IrOp *op = x->op;
    ElemType elem = x->table.elem;
    if (op->code == OP_ATOMIC_CAS) {
        LLVMValueRef expected = to_bits(g, element_at(g, ir_operand(op, 0), at), elem);
        LLVMValueRef bits = to_bits(g, element_at(g, ir_operand(op, 1), at), elem);
        return from_bits(g, compare_and_swap(g, address, expected, bits), elem);
    }
    if (op->code == OP_ATOMIC) {
        LLVMValueRef value = element_at(g, ir_operand(op, 0), at);
        return from_bits(g, update_atomically(g, op->attr.update, elem, address, value), elem);
    }
    if (ir_synchronises(op))
        return from_bits(g, load_atomically(g, address, elem), elem);
    return at->lanes > 1 ? gather_vector(g, address, elem) : memory_load_at(g, address, elem, 1);
}

static void write_element(Gen *g, const Indexing *x, const Point *at, LLVMValueRef address) {
    LLVMValueRef value = element_at(g, ir_operand(x->op, 0), at);
    if (ir_synchronises(x->op))
        LLVMSetOrdering(LLVMBuildStore(g->e->builder, to_bits(g, value, x->table.elem), address),
                        LLVMAtomicOrderingRelease);
    else
        memory_store_at(g, address, x->table.elem, value);
}

static void visit_elements(Gen *g, const Point *at, void *context) {
    const Indexing *x = context;
    LLVMValueRef taken, address = locate(g, x, at, &taken);
    if (x->op->code == OP_SCATTER) {
        write_element(g, x, at, address);
        return;
    }
    LLVMValueRef found = read_elements(g, x, at, address);
    LLVMValueRef otherwise = x->op->code == OP_GATHER ? element_at(g, ir_operand(x->op, 0), at)
                                                      : LLVMConstNull(LLVMTypeOf(found));
    found = emit_choose(g->e, taken, found, otherwise);
    if (x->output.base)
        memory_store(g, &x->output, at, found);
    else
        g->held[ir_result(x->op)->id].scalar = found;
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
        x.extents[axis] = gen_extent(g, op->attr.param, axis);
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
