/* c_platform.h: what differs between a library for a CPU and one for a GPU.
 *
 * A generated source is the files of runtime/ with generated parts between them, in this order:
 *     tunerd_shape          the arguments that choose a variant
 *     common.c.in           statuses, and the type of a plan
 *     cpu.c.in              tunerd_code, tunerd_call, and tunerd_run(), which launches one variant;
 *                           for a GPU: gpu.c.in, then cuda.c.in or hip.c.in, then modules.c.in
 *     tunerd_variants       each one's code, its assumptions and its plan; tunerd_distance()
 *     dispatch.c.in         chooses among them
 *     the function, and then any code that the source embeds */
#pragma once
#include "client/export/variants.h"

/* How a source declares the symbol of an object file that it needs. */
#define C_OBJECT_DECLARATION "tunerd_code %s;"

typedef struct CPlatform {
    const char *contract; /* the opening lines of the function's comment */
    const char *includes, *runtime;
    const char *compiler_flags, *libraries;
    /* The function takes a stream last, and tensors at addresses on the device. */
    bool is_gpu;
    const char *stream; /* the comment on that argument */
    /* The C name of a variant's tunerd_code, which variants with the same code share. */
    const char *(*name_code)(Arena *arena, const Variant *variant);
    void (*declare_code)(const Variant *variant, const char *name, Text *out);
    /* NULL if the code is an object file, NAME.o. */
    void (*embed_code)(const Variant *variant, const char *name, Text *out);
} CPlatform;

const CPlatform *c_platform_of(const Variants *variants);
