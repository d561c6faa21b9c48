#include "compiler/gpu/registers.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "compiler/gpu/launch.h"
#include "compiler/ir/print.h"

/* Far past what a thread has, so the rest spills; beyond this, compiling takes minutes. */
enum { MOST_ELEMENTS_PER_THREAD_BITS = 9, RESERVED_REGISTERS = 16 };

typedef struct Limits {
    const Gpu *g;
    Diag *diag;
    int registers; /* that a thread may use */
    int error;
} Limits;

static void check_tile(Limits *limits, const IrValue *value) {
    const Gpu *g = limits->g;
    const Layout *layout = gpu_layout(g, value);
    int64_t elements = INT64_C(1) << layout->n_bits[LEVEL_REGISTER];
    int64_t words = elements * howmany(elem_bytes(value->type.elem), 2) / 2;
    bool too_large = layout->n_bits[LEVEL_REGISTER] > MOST_ELEMENTS_PER_THREAD_BITS;
    if (limits->error ||
        (!too_large && !(value->pinned_as && words > limits->registers - RESERVED_REGISTERS)))
        return;
    CLEANUP(text_done) Text type = {0};
    ir_print_type(&value->type, &type);
    if (too_large)
        limits->error =
            diag_fail(limits->diag, -ENOSPC,
                      "the %s tile on line %d gives each of %d threads %" PRId64
                      " elements, and the limit is %d; use a smaller tile or a larger @launch",
                      type.data, value->op->pos.line, g->kernel->hints.threads, elements,
                      1 << MOST_ELEMENTS_PER_THREAD_BITS);
    else
        limits->error = diag_fail(limits->diag, -ENOSPC,
                                  "@registers(%s): the %s tile takes %" PRId64
                                  " of each thread's %d registers, which leaves too few",
                                  value->pinned_as, type.data, words, limits->registers);
}

static void check_op(IrOp *op, void *context) {
    vec_each (result, &op->results)
        check_tile(context, *result);
}

int registers_allowed(const Gpu *g, int threads) {
    const IrHints *hints = &g->kernel->hints;
    const Target *target = g->e->target;
    int registers = MIN(target->thread_registers,
                        target->block_registers / threads / MAX(hints->min_blocks, 1));
    return hints->max_registers ? MIN(registers, hints->max_registers) : registers;
}

int registers_check(const Gpu *g, Diag *diag) {
    Limits limits = {g, diag,
                     registers_allowed(g, launch_threads(&g->kernel->hints, g->e->target))};
    ir_walk(g->kernel->body, check_op, &limits);
    return limits.error;
}
