/* tensor_map.h: what the emulator keeps in the 128 opaque bytes of a CUtensorMap. */
#pragma once
#include <stdint.h>

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64, TENSOR_MAX_RANK = 5 };

#define TENSOR_MAP_MAGIC UINT64_C(0x70616d726f736e74)

/* Axis 0 is the one that is contiguous. */
typedef struct TensorMap {
    uint64_t magic, address;
    uint64_t strides[TENSOR_MAX_RANK]; /* in bytes; the first is an element's size */
    uint64_t fill;                     /* the bits of an element that is out of bounds */
    uint32_t last[TENSOR_MAX_RANK];    /* the greatest index */
    uint16_t box[TENSOR_MAX_RANK];     /* how many elements a copy takes... */
    uint8_t steps[TENSOR_MAX_RANK];    /* ...and how far apart */
    uint8_t rank;
    uint8_t span;           /* of the swizzle in bytes; 16 if there is none */
    uint8_t rounds_to_tf32; /* as it loads */
} TensorMap;

_Static_assert(sizeof(TensorMap) <= TENSOR_MAP_BYTES, "a map fits a CUtensorMap");
