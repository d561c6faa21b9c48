#include "compiler/gpu/nvidia/hopper/slabs.h"

#include <sys/param.h>

enum { PIECE_BITS = 4, LINE_BITS = 7 };

Placement slabs_place(int row_bits, int column_bits, int width_bits, int elem_bytes) {
    int size_bits = bits_for(elem_bytes);
    width_bits = MIN(MIN(width_bits, column_bits), bits_for(WIDEST_SLAB_BYTES) - size_bits);
    Placement placement = {.elements = INT64_C(1) << (row_bits + column_bits),
                           .row_stride = 1u << width_bits,
                           .alignment = SLAB_ALIGNMENT};
    uint32_t pieces = (1u << (width_bits + size_bits - PIECE_BITS)) - 1;
    for (int bit = 0; bit < row_bits + column_bits; bit++) {
        int place = bit < width_bits    ? bit
                    : bit < column_bits ? bit + row_bits
                                        : bit - column_bits + width_bits;
        uint32_t address = 1u << (place + size_bits);
        address ^= (address >> LINE_BITS & pieces) << PIECE_BITS;
        placement.offsets.images[bit] = address >> size_bits;
    }
    return placement;
}
