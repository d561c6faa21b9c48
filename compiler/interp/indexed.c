/* indexed.c: the ops that reach single elements by their indices.
 * Only one block runs at a time, so every access is atomic and in order already. */
#include <string.h>

#include "compiler/interp/machine.h"
#include "compiler/ir/evaluate.h"

void run_take(Machine *m, const Step *step) {
    const IrValue *table = ir_operand(step->op, 0), *result = ir_result(step->op);
    const int64_t *indices = indices_of(m, ir_operand(step->op, 1));
    int bytes = elem_bytes(table->type.elem);
    char *out = data_of(m, result);
    memset(out, 0, value_bytes(result));
    for (int64_t i = 0, count = ir_elements(&result->type); i < count; i++) {
        if (indices[i] >= 0 && indices[i] < table->type.extents[0])
            memcpy(out + i * bytes, data_of(m, table) + indices[i] * bytes, bytes);
    }
}

/* The place in the tensor of element `i` of an op, or -1 if it is skipped. */
static int64_t locate(const Machine *m, const IrIndexed *at, const Array *tensor, int64_t i) {
    if (!data_of(m, at->mask)[i])
        return -1;
    int64_t place = 0;
    for (int axis = 0; axis < at->rank; axis++) {
        int64_t index = indices_of(m, at->index[axis])[i];
        if (index < 0 || index >= tensor->extents[axis])
            return -1;
        place += index * tensor->strides[axis];
    }
    return place;
}

static void read_element(Machine *m, const Array *tensor, int64_t place, char *out) {
    int bytes = elem_bytes(tensor->elem);
    memcpy(out, tensor->data + place * bytes, bytes);
    if (tensor->elem == ELEM_BOOL)
        *out = *out != 0;
    m->counts.bytes_loaded += bytes;
}

static void write_element(Machine *m, const Array *tensor, int64_t place, const void *value) {
    int bytes = elem_bytes(tensor->elem);
    memcpy(tensor->data + place * bytes, value, bytes);
    if (tensor->written)
        tensor->written[place] = 1;
    m->counts.bytes_stored += bytes;
}

static void update_element(Machine *m, AtomicUpdate update, const Array *tensor, int64_t place,
                           const char *old, const char *value) {
    static const Opcode codes[] = {
        [UPDATE_ADD] = OP_ADD, [UPDATE_MIN] = OP_MIN, [UPDATE_MAX] = OP_MAX,
        [UPDATE_AND] = OP_AND, [UPDATE_OR] = OP_OR,   [UPDATE_XOR] = OP_XOR,
    };
    char updated[sizeof(Scalar)];
    if (update != UPDATE_EXCHANGE) {
        ElemType elem = tensor->elem;
        Scalar operands[] = {scalar_load(old, 0, elem), scalar_load(value, 0, elem)};
        scalar_store(updated, 0, elem, ir_evaluate(codes[update], elem, elem, operands));
        value = updated;
    }
    write_element(m, tensor, place, value);
}

static void access_element(Machine *m, const IrOp *op, int64_t i, int64_t place) {
    const Array *tensor = &m->tensors[op->attr.param];
    int bytes = elem_bytes(tensor->elem);
    const char *value = data_of(m, ir_operand(op, 0)) + i * bytes;
    if (op->code == OP_SCATTER) {
        write_element(m, tensor, place, value);
        return;
    }
    char *old = data_of(m, ir_result(op)) + i * bytes;
    read_element(m, tensor, place, old);
    if (op->code == OP_ATOMIC)
        update_element(m, op->attr.update, tensor, place, old, value);
    else if (op->code == OP_ATOMIC_CAS && memcmp(old, value, bytes) == 0)
        write_element(m, tensor, place, data_of(m, ir_operand(op, 1)) + i * bytes);
}

void run_indexed(Machine *m, const Step *step) {
    const IrOp *op = step->op;
    if (op->code == OP_GATHER)
        memcpy(data_of(m, ir_result(op)), data_of(m, ir_operand(op, 0)),
               value_bytes(ir_result(op)));
    else if (op->code != OP_SCATTER)
        memset(data_of(m, ir_result(op)), 0, value_bytes(ir_result(op)));

    IrIndexed at = ir_indexed(op);
    for (int64_t i = 0; i < step->elements; i++) {
        int64_t place = locate(m, &at, &m->tensors[op->attr.param], i);
        if (place >= 0)
            access_element(m, op, i, place);
    }
}
