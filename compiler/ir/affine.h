/* affine.h: an i64 scalar as constant + c1 * v1 + c2 * v2 + ..., seen through add, sub, neg,
 * assume, and mul and shl by constants. Whatever else it meets is a term. */
#pragma once
#include "compiler/ir/ir.h"

enum { AFFINE_MAX_TERMS = 8 };

typedef struct AffineTerm {
    const IrValue *value;
    int64_t factor; /* never 0 */
} AffineTerm;

typedef struct Affine {
    int64_t constant;
    int n_terms;
    AffineTerm terms[AFFINE_MAX_TERMS];
} Affine;

Affine affine_of(const IrValue *value);
/* 0 if the value is not a term. */
int64_t affine_factor(const Affine *affine, const IrValue *value);
/* True if a - b is the same constant whatever the terms are. */
bool affine_difference(const IrValue *a, const IrValue *b, int64_t *ret_difference);
