/* workload.h: a kernel, data to run it on, and what that data should become.
 *
 *     workload_parse(w, "@grid(1) kernel k(X: tensor<f32>[N]) { X[0 :+ 8] *= 2 }");
 *     workload_scenario(w, "N=5");
 *     Data *x = named(w, "X");
 *     each_index (i, 8)
 *         put(x, 2 * get(x, i), i);
 *
 * A test plays the kernel's part in plain C, with get() and put(). Whatever it leaves alone must
 * come out of a run unchanged. */
#pragma once
#include "compiler/ir/build.h"

// NOLINTNEXTLINE(bugprone-macro-parentheses): `i` is a declarator
#define each_index(i, count) for (int64_t i = 0; i < (count); i++)

/* Holds every value of every element type exactly. */
typedef long double Real;

/* A tensor, or a scalar with one element. */
typedef struct Data {
    const Param *param;
    int64_t extents[MAX_RANK], strides[MAX_RANK], count, bytes;
    char *initial, *expected;
    double *slack;     /* how far each element may be from the expected one */
    bool signed_zeros; /* whether 0.0 and -0.0 differ, where there is no slack */
} Data;

typedef struct Scenario {
    Bindings shape;
    Data *data;          /* by parameter number */
    bool needs_order;    /* elements of one op have the same place, and a GPU gives them no order */
    const char *printed; /* NULL for nothing */
    const char *failure; /* NULL, or the message of the assert that must fail; data is then free */
} Scenario;

typedef struct Workload {
    Arena arena;
    const char *source;
    IrKernel *kernel;
    VEC(Scenario) scenarios;
    Bindings tuned_shape; /* what a CPU's code is told that it is tuned for */
    int least_units;      /* for a cooperative kernel with a grid of its own */
} Workload;

/* These two start afresh. The second keeps only the kernel's parameters and grid: the test builds
 * the body, and then calls workload_finish(). */
void workload_parse(Workload *w, const char *format, ...) PRINTF(2, 3);
IrBuilder workload_build(Workload *w, const char *format, ...) PRINTF(2, 3);
void workload_finish(Workload *w);
void workload_done(Workload *w);
/* The number of a parameter. */
int workload_param(const Workload *w, const char *name);

/* Adds a scenario from a text such as "M=5 offset=-1". Whatever that does not name is filled with
 * whole numbers of at most SMALL in magnitude, on which float arithmetic is exact. */
enum { SMALL = 4 };
void workload_scenario(Workload *w, const char *format, ...) PRINTF(2, 3);
/* A parameter's data in the newest scenario. */
Data *named(const Workload *w, const char *format, ...) PRINTF(2, 3);

/* Elements of the expected data, by their indices. Outside a tensor, get() gives 0 and put() does
 * nothing. put() wraps integers and rounds floats, and give() sets the initial value too. */
#define get(data, ...) data_get(data, (int64_t[MAX_RANK]){__VA_ARGS__})
#define put(data, value, ...) data_put(data, value, 0, (int64_t[MAX_RANK]){__VA_ARGS__})
#define put_near(data, value, slack, ...) \
    data_put(data, value, slack, (int64_t[MAX_RANK]){__VA_ARGS__})
#define give(data, value, ...) data_give(data, value, (int64_t[MAX_RANK]){__VA_ARGS__})
/* Expects these values, in row-major order. */
#define put_all(data, ...) \
    data_put_all(data, (Real[]){__VA_ARGS__}, sizeof((Real[]){__VA_ARGS__}) / sizeof(Real))

Real data_get(const Data *data, const int64_t *at);
void data_put(Data *data, Real value, double slack, const int64_t *at);
void data_give(Data *data, Real value, const int64_t *at);
void data_put_all(Data *data, const Real *values, int64_t count);

/* NULL if `actual` is as expected, or else the first difference. */
const char *data_compare(Arena *arena, const Data *data, const void *actual);

Real real_load(const void *array, int64_t index, ElemType elem);
/* The value that an element holds after put(). */
Real real_fit(Real value, ElemType elem);
/* The gap between neighbouring floats of a type around a finite value. */
Real real_ulp(Real value, ElemType elem);
