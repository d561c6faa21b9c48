/* judge.h: whether a variant's answer is the wanted one.
 * Tensors are compared within a tolerance. A difference is then forgiven if the kernel itself
 * leaves it open: if the tensor depends on the order of the blocks, or if rounding explains it.
 * The further apart two floats are, and the more of them, the less rounding may explain. Nothing
 * is forgiven a foreign kernel, whose work no interpreter can follow. */
#pragma once
#include "tuner/request.h"
#include "tuner/verify/compare.h"
#include "tuner/verify/subject.h"

/* Who gave the wanted answer, from the least telling to the most. */
typedef enum Source { SOURCE_NONE, SOURCE_INTERPRETER, SOURCE_VARIANT, SOURCE_EXPECT } Source;

/* What rounding was allowed to explain in one tensor. */
typedef struct Pardon {
    int64_t count;
    double distance; /* the largest */
    bool is_gross;   /* so much is noise that the tensor verifies nothing */
} Pardon;

typedef struct Hearing {
    Source source;
    Subject *subject;        /* that gave `got` */
    Subject *rival;          /* that gave `wanted`, if that is another variant */
    const Tensors *got;      /* a fork */
    const Tensors *wanted;   /* tensors without data are not compared */
    const Tensors *except;   /* NULL, or has data for more tensors that are not compared */
    uint8_t *const *only;    /* NULL, or marks of the elements to compare */
    const OutputRule *rules; /* NULL, or one for each parameter */
    Tolerance tolerance;     /* with a user's own, rounding is no excuse */
    Pardon *pardons;         /* for each parameter; judge() fills them in */
} Hearing;

/* "expect", "the reference" or "the interpreter". */
const char *source_name(Source source);
/* Gives 1 if the answers agree, or 0 with the reason appended. It fails only for lack of memory. */
int judge(const Hearing *hearing, Diag *diag, Text *reason);
/* Whether the hearing compares that tensor, as far as is known of it now. */
bool hearing_covers(const Hearing *hearing, int index);
/* Whether `got` agrees with `wanted` wherever that was written, and has more. With `wholly`, a
 * tensor of which it has more must lack nothing. */
bool hearing_finds_more(const Hearing *hearing, bool wholly);
