/* nibbles.h: from 4-bit integers to f32, as quantised weights go, by looking them up.
 *
 * A 512-bit register holds all 16 results, and one permutation takes the place of the mask, the
 * offset and the conversion in `f32((i32(byte) & 15) - 8)`. */
#pragma once
#include "compiler/cpu/gen.h"

/* f32((index & 15) + offset), for an integer tile `index`. */
typedef struct Nibbles {
    const IrValue *index;
    int64_t offset;
} Nibbles;

/* `index` is NULL unless the op is such a conversion, and the target has a way for so many lanes.
 */
Nibbles nibbles_match(const Gen *g, const IrOp *op, int lanes);
LLVMValueRef nibbles_look_up(Gen *g, const Nibbles *nibbles, LLVMValueRef indices);
