/* subject.h: a kernel under one configuration, as the checks see it: its IR, what kind of program
 * that is, and the interpreter to run it. */
#pragma once
#include "compiler/front/front.h"
#include "compiler/interp/interp.h"
#include "compiler/target/target.h"
#include "tuner/verify/tensors.h"

/* What all subjects of a job share. */
typedef struct Setting {
    const Kernel *kernel;
    const Bindings *shape;
    const Target *target;
    int units;
} Setting;

/* Zeroed, it is empty. It must not move. */
typedef struct Subject {
    Arena arena;
    const Setting *setting;
    Bindings config;
    const IrKernel *ir;
    int units; /* PLAN_UNITS: the setting's, until a loaded binary says more */

    int bits; /* of precision in the narrowest float that it rounds to on the way */
    bool has_dot;
    bool has_maths;   /* it divides, or calls a function such as exp */
    bool interacts;   /* its blocks see one another, so a sample of them means nothing */
    bool may_collide; /* data decides where blocks write, so their order may matter */
    bool branches;    /* what it finds in memory may decide how much work it does */
    /* For each parameter. */
    int64_t *tiles;     /* the widest tile along a dimension, or 0 */
    int64_t *steps;     /* the longest step, unrolled, of a loop up to a dimension, or 0 */
    bool *synchronises; /* an integer tensor that is a counter, a lock, a flag or a barrier */
    bool *deals;        /* a counter whose tickets share out the work, however it is cut up */
    bool *unordered;    /* it was seen to depend on the order of the blocks */
} Subject;

int subject_init(Subject *subject, const Setting *setting, const Bindings *config, Diag *diag);
void subject_done(Subject *subject);
/* The same IR again, for a caller that will change it. */
int subject_lower(const Subject *subject, Arena *arena, Diag *diag, IrKernel **ret_ir);
/* -EINVAL if the shape is not legal for it. */
int subject_grid(const Subject *subject, const Bindings *shape, Diag *diag, int64_t ret_grid[3]);
/* How many blocks it has under a legal shape. */
int64_t subject_blocks(const Subject *subject, const Bindings *shape);
/* The share of its tiles that lies inside the tensors, under the job's shape. */
double subject_occupancy(const Subject *subject);
/* Runs `ir`, which is its own or a changed copy. The arguments and the grid come from `tensors`. */
int subject_interpret(const Subject *subject, const IrKernel *ir, Tensors *tensors, InterpRun run,
                      Diag *diag);
/* Zeros for InterpRun.written: a byte for each element of each output, in `arena`. */
uint8_t **marks_new(Arena *arena, const Tensors *tensors);

/* Whether the op is a dot of floats that a GPU's matrix units may do. They round f32 factors, and
 * their sums are less exact than FMA's. */
bool subject_uses_matrix_units(const Subject *subject, const IrOp *op);
/* For an op that rounds: the type whose precision its result has, which is narrower there. */
ElemType subject_coarsest_type(const Subject *subject, const IrOp *op);
/* Whether the op's result is a float that two correct back ends may round differently. */
bool op_rounds(const IrOp *op);
