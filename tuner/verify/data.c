#include "tuner/verify/data.h"

#include <errno.h>
#include <string.h>

#include "base/rng.h"

DataSpec data_default(ElemType type) {
    if (elem_is_float(type))
        return (DataSpec){.kind = DATA_UNIFORM, .low.f = -1, .high.f = 1};
    return (DataSpec){.kind = DATA_UNIFORM, .high.i = type == ELEM_BOOL ? 2 : 8};
}

static Scalar rounded(Scalar value, ElemType type) {
    return elem_is_float(type) ? scalar_convert(value, ELEM_F64, type) : value;
}

static void fill_uniform(Tensor *tensor, const DataSpec *spec, Rng rng) {
    ElemType type = tensor->param->type;
    if (type == ELEM_F32) {
        double low = spec->low.f, width = spec->high.f - low;
        for (int64_t i = 0; i < tensor->count; i++)
            ((float *)tensor->data)[i] = (float)(low + width * rng_unit(&rng));
        return;
    }
    for (int64_t i = 0; i < tensor->count; i++) {
        Scalar value = spec->low;
        if (elem_is_float(type))
            value.f += (spec->high.f - spec->low.f) * rng_unit(&rng);
        else
            value.u += rng_below(&rng, spec->high.u - spec->low.u);
        scalar_store(tensor->data, i, type, rounded(value, type));
    }
}

static int read_blob(Tensor *tensor, const Blobs *blobs, const char *sha256, Diag *diag) {
    CLEANUP(mapping_done) Mapping file = {0};
    NpyHeader header;
    int r = mapping_open(blobs->fd, json_object_get(blobs->places, sha256), diag, &file);
    if (r < 0 || (r = npy_parse_header(file.bytes, file.length, diag, &header)) < 0)
        return r;
    Tensor dense = tensor_as_dense(tensor, tensor->data);
    if (header.count != dense.count)
        return diag_fail(diag, -EINVAL, "the array is not the size of the tensor");
    CLEANUP(buffer_done) Buffer spare = {0};
    if (tensor->param->strides[0]) {
        if ((r = buffer_resize(&spare, dense.bytes, "the array", diag)) < 0)
            return r;
        dense.data = spare.data;
    }
    if ((r = npy_read(&header, file.bytes, tensor->param->type, diag, dense.data)) == 0 &&
        spare.data)
        tensor_assign(tensor, &dense);
    return r;
}

int data_load(Tensors *tensors, int index, const DataSpec *spec, const Blobs *blobs, uint64_t seed,
              Diag *diag) {
    Tensor *tensor = &tensors->items[index];
    int r = tensors_allocate(tensors, index, diag);
    if (r < 0)
        return r;
    if (spec->kind == DATA_FILL) {
        Scalar element;
        scalar_store(&element, 0, tensor->param->type, rounded(spec->low, tensor->param->type));
        tensor_fill(tensor, &element);
    } else if (spec->kind == DATA_UNIFORM) {
        Rng of_seed = {seed}, of_tensor = {rng_next(&of_seed) + index};
        fill_uniform(tensor, spec, (Rng){rng_next(&of_tensor)});
    } else if (spec->kind == DATA_BLOB && (r = read_blob(tensor, blobs, spec->blob, diag)) < 0) {
        return diag_fail(diag, r, "the data of %s: %s", tensor->param->name, diag_message(diag));
    }
    if (tensor_is_output(tensor))
        tensor_poison_gaps(tensor);
    return 0;
}

/* A prime number of elements is drawn and then repeated, which is far quicker, and lines up with no
 * row and no tile. */
void data_fill_ternary(Tensor *tensor, uint64_t seed) {
    enum { PERIOD = 8191 };
    ElemType type = tensor->param->type;
    Rng rng = {seed};
    for (int64_t i = 0; i < tensor->count && i < PERIOD; i++)
        scalar_store(tensor->data, i, type, (Scalar){.f = (double)rng_below(&rng, 3) - 1});
    int64_t period_bytes = PERIOD * elem_bytes(type);
    for (int64_t at = period_bytes; at < tensor->bytes; at += period_bytes)
        memcpy(tensor->data + at, tensor->data,
               tensor->bytes - at < period_bytes ? tensor->bytes - at : period_bytes);
}

void data_make_positive(Tensor *tensor) {
    int size = elem_bytes(tensor->param->type);
    for (int64_t at = size - 1; at < tensor->bytes; at += size)
        tensor->data[at] &= 0x7f;
}
