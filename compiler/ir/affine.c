#include "compiler/ir/affine.h"

/* Values form a graph with sharing, so a plain walk could take exponential time. */
enum { MOST_STEPS = 256 };

/* Factors wrap as the values do, so the form is exact modulo 2^64. */
static bool add_term(Affine *sum, const IrValue *value, uint64_t factor) {
    int at = 0;
    while (at < sum->n_terms && sum->terms[at].value != value)
        at++;
    if (at == AFFINE_MAX_TERMS)
        return false;
    if (at == sum->n_terms)
        sum->terms[sum->n_terms++] = (AffineTerm){.value = value};
    sum->terms[at].factor = (int64_t)((uint64_t)sum->terms[at].factor + factor);
    if (sum->terms[at].factor == 0)
        sum->terms[at] = sum->terms[--sum->n_terms];
    return true;
}

/* Adds factor * value. False if the sum has too many terms. */
static bool accumulate(Affine *sum, const IrValue *value, uint64_t factor, int *steps) {
    int64_t constant;
    value = ir_unassumed(value);
    if (ir_constant_int(value, &constant)) {
        sum->constant = (int64_t)((uint64_t)sum->constant + factor * (uint64_t)constant);
        return true;
    }
    const IrOp *op = value->op;
    if (!op || !ir_has(op, TRAIT_ELEMENTWISE) || ++*steps > MOST_STEPS)
        return add_term(sum, value, factor);

    const IrValue *x = ir_operand(op, 0), *y = ir_operand(op, op->operands.count - 1);
    if (op->code == OP_ADD || op->code == OP_SUB)
        return accumulate(sum, x, factor, steps) &&
               accumulate(sum, y, op->code == OP_ADD ? factor : -factor, steps);
    if (op->code == OP_NEG)
        return accumulate(sum, x, -factor, steps);
    if (op->code == OP_MUL && ir_constant_int(y, &constant))
        return accumulate(sum, x, factor * (uint64_t)constant, steps);
    if (op->code == OP_MUL && ir_constant_int(x, &constant))
        return accumulate(sum, y, factor * (uint64_t)constant, steps);
    if (op->code == OP_SHL && ir_constant_int(y, &constant))
        return accumulate(sum, x, factor << (constant & 63), steps);
    return add_term(sum, value, factor);
}

Affine affine_of(const IrValue *value) {
    Affine sum = {0};
    int steps = 0;
    if (accumulate(&sum, value, 1, &steps))
        return sum;
    return (Affine){.n_terms = 1, .terms = {{value, 1}}};
}

int64_t affine_factor(const Affine *affine, const IrValue *value) {
    for (int i = 0; i < affine->n_terms; i++)
        if (affine->terms[i].value == value)
            return affine->terms[i].factor;
    return 0;
}

bool affine_difference(const IrValue *a, const IrValue *b, int64_t *ret_difference) {
    Affine left = affine_of(a), right = affine_of(b);
    if (left.n_terms != right.n_terms)
        return false;
    for (int i = 0; i < left.n_terms; i++)
        if (affine_factor(&right, left.terms[i].value) != left.terms[i].factor)
            return false;
    *ret_difference = (int64_t)((uint64_t)left.constant - (uint64_t)right.constant);
    return true;
}
