/* box.c: the ops that copy a box of elements from one array to another. */
#include <string.h>
#include <sys/param.h>

#include "compiler/interp/machine.h"

/* Where a box lies in an array: its first element and the distance along each axis, in elements. */
typedef struct Placement {
    int64_t start, strides[MAX_RANK];
} Placement;

typedef struct Box {
    int rank;
    int64_t extents[MAX_RANK];
    Placement to, from;
} Box;

static Placement row_major(int rank, const int64_t *extents) {
    Placement placement = {0};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        placement.strides[axis] = stride;
        stride *= extents[axis];
    }
    return placement;
}

/* The same elements with as few axes as possible, and at least one, so that rows are long. */
static Box merge_axes(const Box *box) {
    Box merged = {.rank = 1, .extents = {1}, .to = {box->to.start}, .from = {box->from.start}};
    for (int axis = 0; axis < box->rank; axis++) {
        int64_t extent = box->extents[axis], to = box->to.strides[axis];
        int64_t from = box->from.strides[axis];
        if (extent == 1)
            continue;
        int last = merged.rank - 1;
        bool continues =
            merged.to.strides[last] == to * extent && merged.from.strides[last] == from * extent;
        if (merged.extents[last] > 1 && !continues)
            merged.extents[last = merged.rank++] = 1;
        merged.extents[last] *= extent;
        merged.to.strides[last] = to;
        merged.from.strides[last] = from;
    }
    return merged;
}

typedef void RowCopy(void *to, int64_t to_stride, const void *from, int64_t from_stride,
                     int64_t count);

#define DEFINE_ROW_COPY(bits)                                                             \
    VECTORISED static void copy_row_##bits(void *to, int64_t to_stride, const void *from, \
                                           int64_t from_stride, int64_t count) {          \
        typedef uint##bits##_t Element __attribute__((aligned(1), may_alias));            \
        Element *out = to;                                                                \
        const Element *in = from;                                                         \
        if (to_stride == 1 && from_stride == 1) {                                         \
            memcpy(out, in, count * sizeof(Element));                                     \
        } else if (to_stride == 1 && from_stride == 0) {                                  \
            Element repeated = *in;                                                       \
            _Pragma("omp simd") for (int64_t i = 0; i < count; i++) {                     \
                out[i] = repeated;                                                        \
            }                                                                             \
        } else {                                                                          \
            for (int64_t i = 0; i < count; i++)                                           \
                out[i * to_stride] = in[i * from_stride];                                 \
        }                                                                                 \
    }
DEFINE_ROW_COPY(8)
DEFINE_ROW_COPY(16)
DEFINE_ROW_COPY(32)
DEFINE_ROW_COPY(64)

static void copy_from_axis(const Box *box, int axis, char *to, const char *from, int bytes) {
    static RowCopy *const row_copies[] = {
        [1] = copy_row_8, [2] = copy_row_16, [4] = copy_row_32, [8] = copy_row_64};
    int64_t to_stride = box->to.strides[axis], from_stride = box->from.strides[axis];
    if (axis == box->rank - 1) {
        row_copies[bytes](to, to_stride, from, from_stride, box->extents[axis]);
        return;
    }
    for (int64_t i = 0; i < box->extents[axis]; i++)
        copy_from_axis(box, axis + 1, to + i * to_stride * bytes, from + i * from_stride * bytes,
                       bytes);
}

static void copy_box(const Box *box, void *to, const void *from, int bytes) {
    Box merged = merge_axes(box);
    copy_from_axis(&merged, 0, (char *)to + box->to.start * bytes,
                   (const char *)from + box->from.start * bytes, bytes);
}

/* Fills an op's result from its operand, moving by `from` along each axis of the result. */
static void rearrange(Machine *m, const IrOp *op, Placement from) {
    const IrType *type = &ir_result(op)->type;
    Box box = {.rank = type->rank, .to = row_major(type->rank, type->extents), .from = from};
    memcpy(box.extents, type->extents, sizeof box.extents);
    copy_box(&box, data_of(m, ir_result(op)), data_of(m, ir_operand(op, 0)),
             elem_bytes(type->elem));
}

void run_broadcast(Machine *m, const IrOp *op) {
    const IrType *source = &ir_operand(op, 0)->type;
    Placement from = row_major(source->rank, source->extents);
    for (int axis = 0; axis < source->rank; axis++) {
        if (source->extents[axis] == 1)
            from.strides[axis] = 0;
    }
    rearrange(m, op, from);
}

void run_permute(Machine *m, const IrOp *op) {
    const IrType *source = &ir_operand(op, 0)->type;
    Placement dense = row_major(source->rank, source->extents), from = {0};
    for (int axis = 0; axis < source->rank; axis++)
        from.strides[axis] = dense.strides[op->attr.axes[axis]];
    rearrange(m, op, from);
}

/* The elements of a window that take part, as a copy from `source` to the part. Gives their number.
 * The bounds are cut to the source, so that not even wrong IR reaches foreign memory. */
static int64_t clip(const Machine *m, const IrOp *op, const Array *source, const IrType *part,
                    Box *ret_box) {
    IrWindow window = ir_window(op);
    Box box = {.rank = window.rank, .to = row_major(part->rank, part->extents)};
    int64_t first[MAX_RANK], count = 1;
    for (int axis = 0; axis < window.rank; axis++) {
        int64_t origin = *indices_of(m, window.origin[axis]);
        int64_t low = *indices_of(m, window.low[axis]), high = *indices_of(m, window.high[axis]);
        low = MAX(MAX(low, 0), origin);
        high = MIN(high, source->extents[axis]);
        if (origin >= high)
            return 0;
        high = MIN(high, origin + (part->rank > 0 ? part->extents[axis] : 1));
        if (low >= high)
            return 0;
        first[axis] = low;
        box.extents[axis] = high - low;
        box.to.start += (low - origin) * box.to.strides[axis];
        count *= high - low;
    }
    for (int axis = 0; axis < window.rank; axis++) {
        box.from.strides[axis] = source->strides[axis];
        box.from.start += first[axis] * source->strides[axis];
    }
    *ret_box = box;
    return count;
}

/* These two give the number of elements that moved. */
static int64_t read_window(Machine *m, const IrOp *op, const Array *source) {
    const IrValue *part = ir_result(op);
    uint8_t *out = (uint8_t *)data_of(m, part);
    Box box;
    int64_t count = clip(m, op, source, &part->type, &box), elements = ir_elements(&part->type);
    if (count < elements)
        memset(out, 0, value_bytes(part));
    if (count > 0)
        copy_box(&box, out, source->data, elem_bytes(source->elem));
    for (int64_t i = 0; source->elem == ELEM_BOOL && i < elements; i++)
        out[i] = out[i] != 0;
    return count;
}

static int64_t write_window(Machine *m, const IrOp *op, const Array *target, const IrValue *part) {
    Box box;
    int64_t count = clip(m, op, target, &part->type, &box);
    if (count == 0)
        return 0;
    Placement in_part = box.to;
    box.to = box.from;
    box.from = in_part;
    copy_box(&box, target->data, data_of(m, part), elem_bytes(target->elem));
    if (target->written) {
        box.from = (Placement){0};
        copy_box(&box, target->written, &(uint8_t){1}, 1);
    }
    return count;
}

static Array tile_array(const Machine *m, const IrValue *tile) {
    Array array = {.data = data_of(m, tile), .elem = tile->type.elem, .rank = tile->type.rank};
    memcpy(array.extents, tile->type.extents, sizeof array.extents);
    memcpy(array.strides, row_major(array.rank, array.extents).strides, sizeof array.strides);
    return array;
}

void run_window(Machine *m, const IrOp *op) {
    if (op->code == OP_EXTRACT) {
        Array tile = tile_array(m, ir_operand(op, 0));
        read_window(m, op, &tile);
    } else if (op->code == OP_INSERT) {
        Array tile = tile_array(m, ir_result(op));
        memcpy(tile.data, data_of(m, ir_operand(op, 0)), value_bytes(ir_result(op)));
        write_window(m, op, &tile, ir_operand(op, 1));
    } else {
        const Array *tensor = &m->tensors[op->attr.param];
        bool loads = op->code == OP_LOAD;
        int64_t moved =
            loads ? read_window(m, op, tensor) : write_window(m, op, tensor, ir_operand(op, 0));
        *(loads ? &m->counts.bytes_loaded : &m->counts.bytes_stored) +=
            moved * elem_bytes(tensor->elem);
        if (moved < ir_elements(ir_part_type(op)))
            report_outside(m, op);
    }
}
