/* plan.h: how to launch one compiled variant, for any shape that it serves.
 * An artifact is code plus this plan. Workers and exported libraries follow the same plan, which is
 * why it lives here, below both the compiler and the client.
 *
 * Formulas may name the dimensions, the integer and bool parameters, and PLAN_UNITS. A launcher
 * checks the assumptions, evaluates the grid and the scratch size, and calls the code. */
#pragma once
#include "base/formula.h"
#include "base/journal.h"
#include "base/tensor_map.h"

/* How many blocks the device holds at once: the thread count on a CPU. */
#define PLAN_UNITS "$units"

/* The entry point of CPU code. It runs the whole grid on at most `threads` OpenMP threads.
 * args[i] is the data of tensor i, or points at the value of scalar or dimension i.
 * `scratch` is aligned to 64 bytes. Its contents do not matter, and one call at a time uses it.
 * The code needs libc, libm and an OpenMP runtime with GNU's entry points. */
typedef void CpuEntry(void *const *args, const int64_t grid[3], void *scratch, int32_t threads);

typedef enum ParamKind { PARAM_TENSOR, PARAM_SCALAR, PARAM_DIM } ParamKind;

typedef struct Param {
    const char *name;
    ParamKind kind;
    ElemType type; /* i64 for a dimension */
    int rank;      /* 0 unless a tensor */
    const Formula *extents[MAX_RANK];
    bool read, written;               /* what the code may do to a tensor */
    const Formula *strides[MAX_RANK]; /* in elements; all NULL if it is dense and row-major */
} Param;

/* The kernel's parameters, then its dimensions in order of first appearance. */
typedef VEC(Param) Params;

/* __constant__ data that a tensor is copied to before a launch. */
typedef struct PlanConstant {
    const char *symbol;
    int param;
    bool is_argument; /* the code takes the tensor's address as well */
} PlanConstant;

typedef VEC(PlanConstant) PlanConstants;

typedef struct LaunchPlan {
    const char *symbol;
    const char *target;         /* the name of the target that the code is for */
    VEC(const char *) features; /* CPU features that it needs, as __builtin_cpu_supports has them */
    Params params;
    Conditions assumptions; /* @aligned, @require and specialised dimensions */
    const Formula *grid[3];
    const Formula *scratch_bytes;
    bool cooperative;     /* all blocks must be resident at once */
    int threads;          /* per block */
    int block[3];         /* those threads along each axis; zeros if they all lie along x */
    int64_t shared_bytes; /* per block */
    bool dynamic_shared;  /* the launch asks for those bytes; else the code has them built in */
    JournalMessages
        messages; /* if there are any, an artifact's parameters end with the journal's */
    TensorMaps maps;
    PlanConstants constants;
    /* From the target's record, for whoever launches it. They mean nothing to us. */
    const char *contract_set_key;
    int64_t contract_feature_bits;
} LaunchPlan;

/* Adds an assumption, unless it is there or always holds. A copy of the plan keeps its own. */
void plan_assume(Arena *arena, LaunchPlan *plan, const Formula *holds, const char *why);

static inline int plan_threads_along(const LaunchPlan *plan, int axis) {
    return plan->block[axis] ? plan->block[axis] : axis == 0 ? plan->threads : 1;
}

/* False for a tensor that reaches the code only as __constant__ data. */
bool plan_passes(const LaunchPlan *plan, int param);

/* A plan's formulas, evaluated for one shape. */
typedef struct Launch {
    int64_t grid[3];
    int64_t scratch_bytes;
} Launch;

/* -EINVAL if the shape breaks an assumption or gives a grid that cannot be launched. */
int plan_resolve(const LaunchPlan *plan, const Bindings *shape, int units, Diag *diag,
                 Launch *ret_launch);

json_t *plan_to_json(const LaunchPlan *plan);
/* -EBADMSG if the JSON is not a plan. */
int plan_from_json(Arena *arena, const json_t *json, Diag *diag, LaunchPlan *ret_plan);
/* The `launch` member of a result: {symbol, grid, threads, shared_bytes, params}. */
json_t *launch_to_json(const LaunchPlan *plan, const Launch *launch);

/* The index of the parameter with that name, or -1. */
int params_find(const Params *params, const char *name);
/* [{name, kind, type, written}], with `read` and `extents` too for a tensor. */
json_t *params_to_json(const Params *params);
/* Whether the elements along a tensor's last axis are neighbours in memory, under every shape. */
static inline bool param_has_dense_rows(const Param *param) {
    const Formula *last = param->strides[param->rank - 1];
    return !last || (last->kind == FORMULA_INT && last->value == 1);
}

/* The distances along each of a tensor's axes under a shape, in elements. -EINVAL for a negative
 * one, and if two elements of a tensor that is written could have the same place. */
int param_strides(const Param *param, const Bindings *shape, const int64_t *extents, Diag *diag,
                  int64_t ret_strides[MAX_RANK]);
/* A tensor's extents under a shape, and the bytes from its first element to the end of its last;
 * -ENOMEM if that overflows. */
int param_measure(const Param *param, const Bindings *shape, Diag *diag,
                  int64_t ret_extents[MAX_RANK], int64_t *ret_bytes);
