#include "tests/bundle/problem.h"

#include <math.h>

static double product_at(const Tensor *inputs, int64_t index) {
    const Tensor *a = &inputs[0], *b = &inputs[1];
    int64_t depth = b->extents[0], columns = b->extents[1];
    double sum = 0;
    for (int64_t k = 0; k < depth; k++)
        sum +=
            tensor_at(a, index / columns * depth + k) * tensor_at(b, k * columns + index % columns);
    return sum;
}

static double product_operations(const Tensor *inputs) {
    return 2.0 * (double)(inputs[0].count * inputs[1].extents[1]);
}

/* The inputs are small, so neither this nor softmax_at() needs the largest score. */
static double attention_at(const Tensor *inputs, int64_t index) {
    const Tensor *q = &inputs[0], *k = &inputs[1], *v = &inputs[2];
    int64_t length = q->extents[1], width = q->extents[2];
    int64_t query = index / width, first = query / length * length;
    double total = 0, blend = 0;
    for (int64_t key = first; key < first + length; key++) {
        double score = 0;
        for (int64_t d = 0; d < width; d++)
            score += tensor_at(q, query * width + d) * tensor_at(k, key * width + d);
        double weight = exp(score / sqrt((double)width));
        total += weight;
        blend += weight * tensor_at(v, key * width + index % width);
    }
    return blend / total;
}

static double attention_operations(const Tensor *inputs) {
    return 4.0 * (double)(inputs->count * inputs->extents[1]);
}

static double softmax_at(const Tensor *inputs, int64_t index) {
    int64_t columns = inputs->extents[1];
    double total = 0;
    for (int64_t column = 0; column < columns; column++)
        total += exp(tensor_at(inputs, index / columns * columns + column));
    return exp(tensor_at(inputs, index)) / total;
}

/* A GEMM in TF32 is off by about 3e-4, so it does not pass for one in f32. */
static const Problem problems[] = {
    {
        .name = "gemm-f32",
        .file = "gemm_f32.tile",
        .shape = "{\"M\": 4096, \"N\": 4096, \"K\": 4096}",
        .emulated_shape = "{\"M\": 128, \"N\": 256, \"K\": 32}",
        .reference = product_at,
        .tolerance = 1e-4,
        .operations = product_operations,
        .rival = RIVAL_BLAS,
        .target = 0.85,
    },
    {
        .name = "gemm-f16",
        .file = "gemm_tensorcore.tile",
        .shape = "{\"M\": 4096, \"N\": 4096, \"K\": 4096}",
        .emulated_shape = "{\"M\": 128, \"N\": 256, \"K\": 32}",
        .reference = product_at,
        .tolerance = 4e-3,
        .operations = product_operations,
        .rival = RIVAL_BLAS,
        .python_peer = true,
    },
    {
        .name = "attention",
        .file = "attention.tile",
        .shape = "{\"H\": 32, \"L\": 4096, \"D\": 64}",
        .emulated_shape = "{\"H\": 2, \"L\": 128, \"D\": 32}",
        .reference = attention_at,
        .tolerance = 1e-2,
        .operations = attention_operations,
        .python_peer = true,
    },
    {
        .name = "softmax",
        .file = "softmax.tile",
        .shape = "{\"M\": 16384, \"N\": 4096}",
        .emulated_shape = "{\"M\": 4, \"N\": 1024}",
        .reference = softmax_at,
        .tolerance = 1e-5,
        .rival = RIVAL_COPY,
        .target = 0.85,
        .python_peer = true,
    },
    {
        .name = "copy",
        .file = "copy.tile",
        .shape = "{\"N\": 67108864}",
        .emulated_shape = "{\"N\": 8192}",
        .reference = tensor_at,
        .rival = RIVAL_COPY,
    },
};

const Problem *problem_at(int index) {
    return index < (int)COUNT_OF(problems) ? &problems[index] : NULL;
}
