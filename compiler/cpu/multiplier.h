/* multiplier.h: the instruction that multiplies and adds in a dot.
 *
 * Some take several neighbours along the depth in each 32-bit lane, and add all their products to
 * that lane's sum. Packed factors are therefore made of *words*: a `group` of elements that fill a
 * lane. For the plain instructions a word is one element of the sums' type. */
#pragma once
#include "compiler/cpu/gen.h"

typedef enum Instruction {
    MULTIPLY_PLAIN,
    MULTIPLY_SHORTS,      /* pmaddwd, and an add */
    MULTIPLY_ADD_SHORTS,  /* vpdpwssd */
    MULTIPLY_ADD_BYTES,   /* vpdpbusd, which takes one unsigned factor and one signed */
    MULTIPLY_ADD_BFLOATS, /* vdpbf16ps */
} Instruction;

typedef struct Multiplier {
    Instruction instruction;
    ElemType sums, word;
    ElemType packed[2]; /* the elements of A's words, and of B's */
    int group, lanes;
    /* Both factors are signed bytes, so B's are packed with 128 added. Whoever multiplies must take
     * 128 times each row of A off that row's sums. */
    bool offsets_b;
} Multiplier;

Multiplier multiplier_choose(const Gen *g, const IrOp *dot, bool may_offset);
/* Registers that one multiplication needs beside its operands. */
int multiplier_temporaries(const Gen *g, const Multiplier *m);
/* Elements of A (side 0) or B, in the type that its words have. */
LLVMValueRef multiplier_pack(Gen *g, const Multiplier *m, int side, LLVMValueRef elements,
                             ElemType from);
/* `a` and `b` are a register of words each. */
LLVMValueRef multiplier_add(Gen *g, const Multiplier *m, LLVMValueRef a, LLVMValueRef b,
                            LLVMValueRef sums);
/* Adds up the lanes of a register of sums. */
LLVMValueRef multiplier_total(Gen *g, const Multiplier *m, LLVMValueRef sums);
