/* arguments.h: what a kernel is called with, as a request gives it: the shape, the float
 * parameters, and where each tensor's data comes from. Messages name the member at fault. */
#pragma once
#include "compiler/front/front.h"
#include "tuner/tuner.h"

typedef enum DataKind { DATA_ABSENT, DATA_UNIFORM, DATA_FILL, DATA_BLOB } DataKind;

typedef struct DataSpec {
    DataKind kind;
    Scalar low, high; /* uniform in [low, high), or a fill with `low`; floats are not yet rounded */
    const char *blob; /* a SHA-256 */
} DataSpec;

/* The arrays have one element for each of the kernel's parameters. */
typedef struct Arguments {
    const Kernel *kernel; /* with the request's types */
    Arena *arena;
    Bindings shape; /* dimensions, integer and bool parameters, and constants that are extents */
    double *floats;
    DataSpec *inputs, *expected;
} Arguments;

/* Reads `shape`, `types`, `args`, `inputs` and `expect`; any may be absent. Integer and bool
 * parameters may stand in `shape` or in `args`. The shape may still be incomplete. */
int arguments_read(Arena *arena, const Kernel *kernel, const json_t *body, Diag *diag,
                   Arguments *ret_arguments);
/* Reads only `shape` and `types`, whose values may also be strings. */
int arguments_read_query(Arena *arena, const Kernel *kernel, const json_t *query, Diag *diag,
                         Arguments *ret_arguments);
/* Gives one name of the shape its value. -EINVAL if it has another already, or cannot have this. */
int arguments_bind(Arguments *arguments, const char *name, int64_t value, Diag *diag);
/* Reads `pin` or `config` into `constants`; those that are extents go into the shape instead. With
 * `listed_only`, each value must be one of @autotune's. */
int arguments_read_constants(Arguments *arguments, const json_t *object, const char *what,
                             bool listed_only, Diag *diag, Bindings *constants);
/* A value for each @autotune name, in their order: the given one, the shape's, or else its first.
 */
Bindings arguments_complete_config(const Arguments *arguments, const Bindings *given);
/* Gives an extent with one possible value that value; -EINVAL if any other name is missing. */
int arguments_complete(Arguments *arguments, Diag *diag);
/* -ENOMEM, with the sizes, unless the tensors fit when each that the kernel writes is held
 * `written_copies` times. For a GPU those copies are the host's, and half as many its own. */
int arguments_check_memory(const Arguments *arguments, int written_copies, const DeviceInfo *device,
                           Diag *diag);

json_t *arguments_shape_to_json(const Arguments *arguments);
/* {args, inputs, expect}, in one form for all requests that mean the same. */
json_t *arguments_data_to_json(const Arguments *arguments);
/* Both in one object, which arguments_read() takes back. */
json_t *arguments_to_json(const Arguments *arguments);
