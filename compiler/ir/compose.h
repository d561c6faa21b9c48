/* compose.h: builders for what takes several ops, or an entry in one of the kernel's lists.
 * As in build.h, nothing is checked, scalar operands are broadcast, and tiles have one shape. */
#pragma once
#include "compiler/ir/build.h"

/* Floats of one type, and any rounding but `round` and `odd`. */
IrValue *ir_fma(IrBuilder *b, IrValue *x, IrValue *y, IrValue *z, Rounding rounding);
IrValue *ir_sqrt(IrBuilder *b, IrValue *x, Rounding rounding);
/* Between any two types. From a float to an integer it always saturates; between integers the
 * rounding changes nothing; into a bool neither does. */
IrValue *ir_convert_rounded(IrBuilder *b, IrValue *x, ElemType elem, Rounding rounding,
                            bool saturate);

/* Gives `x`, an integer, with any promise but PROMISE_SAME. The bound has x's type. */
IrValue *ir_assume(IrBuilder *b, IrValue *x, Promise promise, IrValue *bound);
/* Gives the tile `x`. There is a positive box extent for each axis. */
IrValue *ir_assume_same(IrBuilder *b, IrValue *x, const int64_t *box);

/* A constant tile, from its elements in row-major order. One name is one table. ir_take() and
 * ir_extract() of an element read a rank-1 table where it lies. */
IrValue *ir_table(IrBuilder *b, const char *name, IrType type, const Scalar *elements);

/* Marks `expansion`, which the caller has built from `args`, as a call. There are fewer than
 * IR_MOST_INPUTS arguments, and one name is one callee. The strings are copied. */
IrValue *ir_call(IrBuilder *b, const IrCallee *callee, IrValue *const *args, int n_args,
                 IrValue *expansion);

/* A scalar or a tile; or if `value` is NULL, the window of a tensor that has these i64 origins and
 * extents. A NULL origin is 0, and a NULL extent the tensor's own. */
typedef struct IrShown {
    IrValue *value;
    int tensor;
    IrValue *origin[MAX_RANK], *extents[MAX_RANK];
} IrShown;

/* There is one item for each hole of the text: see journal_count_holes(). */
void ir_report_print(IrBuilder *b, const char *text, const IrShown *items, int n_items);
/* The condition is a bool, or a tile of them that must all be true. */
void ir_report_assert(IrBuilder *b, IrValue *condition, const char *text);

/* The elements of a tensor's window one by one, for ir_indexed_op(): masked stores and atomics on
 * slices. `mask` may be NULL. Back ends recognise the rows, and move them as vectors. */
IrIndexed ir_window_elements(IrBuilder *b, int tensor, IrWindow window, IrType shape,
                             IrValue *mask);
/* As ir_load(), but gives `pad` outside the bounds and where `mask`, if not NULL, is false. */
IrValue *ir_load_padded(IrBuilder *b, int tensor, IrWindow window, IrType shape, IrValue *pad,
                        IrValue *mask);
