/* flow.h: structured control flow, variables and index arithmetic on an Emitter.
 * Everything here folds when its operands are constants. */
#pragma once
#include "compiler/llvm/emitter.h"

LLVMBasicBlockRef emit_new_block(Emitter *e);
/* Branches to a block and goes on there. */
void emit_fall_into(Emitter *e, LLVMBasicBlockRef block);

/* for (index = low; index < high; index += step), over i64 values that are far from overflow. */
typedef struct Loop {
    LLVMValueRef index, high;
    int64_t step;
    LLVMBasicBlockRef body, exit; /* NULL if the loop is known to make one trip */
} Loop;

Loop emit_loop(Emitter *e, LLVMValueRef low, LLVMValueRef high, int64_t step);
void emit_loop_end(Emitter *e, const Loop *loop);
/* Whether the bounds are constants that give no trip, so that the body need not be emitted. */
bool emit_range_is_empty(LLVMValueRef low, LLVMValueRef high);
/* Asks LLVM to unroll the loop whose back edge is `branch`. */
void emit_unroll_hint(Emitter *e, LLVMValueRef branch, int count);

/* Goes on in code that runs only if the condition holds, until emit_fall_into() the given block. */
LLVMBasicBlockRef emit_if(Emitter *e, LLVMValueRef condition);
/* Goes to `rare` if any lane of the i1s is set, which it tells LLVM not to expect. */
void emit_branch_if_any(Emitter *e, LLVMValueRef lanes, LLVMBasicBlockRef rare,
                        LLVMBasicBlockRef usual);

/* A local of the current function. The optimiser turns these into SSA values. */
LLVMValueRef emit_variable(Emitter *e, LLVMTypeRef type);
LLVMValueRef emit_variable_of(Emitter *e, LLVMValueRef first_value);
LLVMValueRef emit_get(Emitter *e, LLVMValueRef variable);
void emit_set(Emitter *e, LLVMValueRef variable, LLVMValueRef value);

/* Integers of one type, wrapping; comparisons are signed. */
LLVMValueRef emit_add(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_sub(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_mul(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_min(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_max(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_compare(Emitter *e, LLVMIntPredicate how, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_both(Emitter *e, LLVMValueRef a, LLVMValueRef b);
LLVMValueRef emit_choose(Emitter *e, LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b);
/* The address `count` items of `item_bytes` further on. It may lie outside any object. */
LLVMValueRef emit_offset(Emitter *e, LLVMValueRef address, LLVMValueRef count, int64_t item_bytes);
/* The value of a constant integer, or `otherwise`. */
int64_t emit_known(LLVMValueRef value, int64_t otherwise);

/* Lane i of the result is lane picks[i] of `a` followed by `b`. Both have the same lanes; one lane
 * is a scalar, in the result too. */
LLVMValueRef emit_shuffle(Emitter *e, LLVMValueRef a, LLVMValueRef b, const int *picks, int lanes);
/* `lanes` lanes from lane `first` on; those past the end of `value` are the scalar `filler`. */
LLVMValueRef emit_slice(Emitter *e, LLVMValueRef value, int first, int lanes, LLVMValueRef filler);
/* The lanes of `lower`, and then those of `upper`, which has as many. */
LLVMValueRef emit_join(Emitter *e, LLVMValueRef lower, LLVMValueRef upper);

enum { EMIT_MAX_LANES = 64 };
