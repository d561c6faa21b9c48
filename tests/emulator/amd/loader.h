/* loader.h: holds a code object to what ROCm's loader and the hardware need of it, and decodes the
 * bitcode that it carries. The machine code is found, but never read. */
#pragma once
#include "tests/emulator/amd/gpus.h"

/* A kernel, with the figures of its metadata. */
typedef struct LoadedKernel {
    Program *program;
    const json_t *arguments; /* the metadata's .args, or NULL */
    int argument_bytes, lds_bytes, private_bytes, vgprs, max_threads;
    uint32_t required_threads[3]; /* or zeros */
} LoadedKernel;

typedef struct Image {
    Arena arena;
    json_t *metadata;
    VEC(LoadedKernel) kernels;
} Image;

/* Copies what it needs, and learns the object's size from its header, as HIP does. `image` is
 * zeroed at first, and needs image_done() whatever happens. -ENOEXEC if the object is for another
 * device or a later runtime, and -EBADMSG if it is malformed. */
int image_load(Image *image, const void *object, const Gpu *gpu, int release, Diag *diag);
void image_done(Image *image);

/* A member of a map of the metadata, or 0. */
static inline int metadata_number(const json_t *map, const char *key) {
    return json_integer_value(json_object_get(map, key));
}

/* Likewise, or "". */
static inline const char *metadata_text(const json_t *map, const char *key) {
    return json_string_value(json_object_get(map, key)) ?: "";
}
