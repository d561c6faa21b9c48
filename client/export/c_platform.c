#include "client/export/c_platform.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "client/export/c_names.h"

/* A symbol ends in a hash of its code. */
static const char *name_object(Arena *arena, const Variant *variant) {
    (void)arena;
    return variant->plan.symbol;
}

static void declare_object(const Variant *variant, const char *name, Text *out) {
    (void)variant;
    text_printf(out, "__attribute__((visibility(\"hidden\"))) " C_OBJECT_DECLARATION "\n", name);
}

static const CPlatform cpu = {
    .contract = "/* Runs the variant tuned for the nearest legal shape on OpenMP's threads, and "
                "returns 0.\n"
                " * Otherwise nothing is written, and it returns:\n"
                " *    1  no variant is legal for this shape on this processor\n"
                " *    2  there is no memory\n",
    .includes = "#include <stdlib.h>\n#include <sys/mman.h>\n",
    .runtime =
#include "cpu.c.quoted"
        ,
    .compiler_flags = "-fopenmp",
    .libraries = "-lm",
    .name_code = name_object,
    .declare_code = declare_object,
};

static const char *name_embedded(Arena *arena, const Variant *variant) {
    return arena_format(arena, "tunerd_code_%.16s", variant->artifact);
}

/* The members that both makers' code has, and the end of its definition. */
static void write_launch_members(const LaunchPlan *plan, Text *out) {
    text_printf(out,
                "    .symbol = \"%s\",\n"
                "    .threads = %d, .block = {%d, %d, %d}, .dynamic_bytes = %" PRId64 ",\n"
                "    .cooperative = %s, .n_constants = %d};\n",
                plan->symbol, plan->threads, plan_threads_along(plan, 0),
                plan_threads_along(plan, 1), plan_threads_along(plan, 2),
                plan->dynamic_shared ? plan->shared_bytes : 0, plan->cooperative ? "true" : "false",
                plan->constants.count);
}

static void declare_ptx(const Variant *variant, const char *name, Text *out) {
    const LaunchPlan *plan = &variant->plan;
    text_printf(out,
                "static const char %s_ptx[%zu];\n"
                "static tunerd_code %s = {\n"
                "    .ptx = %s_ptx, .capability = %d, .last_capability = %d,\n"
                "    .n_params = %d, .n_maps = %d,\n",
                name, variant->code_bytes + 1, name, name, variant->capability,
                strchr(plan->target, 'a') ? variant->capability : INT32_MAX, variant->n_arguments,
                plan->maps.count);
    write_launch_members(plan, out);
}

static void embed_ptx(const Variant *variant, const char *name, Text *out) {
    text_printf(out, "\nstatic const char %s_ptx[%zu] =\n", name, variant->code_bytes + 1);
    c_append_string(variant->code, variant->code_bytes, out);
    text_puts(out, ";\n");
}

#define GPU_INCLUDES                                                  \
    "#include <dlfcn.h>\n#include <pthread.h>\n#include <stdlib.h>\n" \
    "#include <string.h>\n\n#pragma GCC diagnostic ignored \"-Woverlength-strings\"\n"

static const CPlatform cuda = {
    .contract =
        "/* Queues the variant tuned for the nearest legal shape on a stream of the calling "
        "thread's\n"
        " * current CUDA context, and returns 0 without waiting for it. Tensors are addresses on "
        "the\n"
        " * device. Otherwise nothing is queued, and it returns:\n"
        " *    1  no variant is legal for this shape\n"
        " *    2  there is no memory\n"
        " *    3  a tensor does not start at a multiple of 16 bytes\n"
        " *    4  there is no CUDA driver, or this thread has no current context\n"
        " *    5  the device or its driver is too old for the code, or it has too little room\n"
        " *   -N  the driver failed with the CUresult N\n",
    .includes = GPU_INCLUDES,
    .runtime =
#include "cuda.c.quoted"
        ,
    .compiler_flags = "-pthread",
    .libraries = "-ldl",
    .is_gpu = true,
    .stream = "a CUstream or cudaStream_t; NULL is the default stream",
    .name_code = name_embedded,
    .declare_code = declare_ptx,
    .embed_code = embed_ptx,
};

static void declare_code_object(const Variant *variant, const char *name, Text *out) {
    text_printf(out,
                "static const char %s_image[%zu] __attribute__((aligned(16)));\n"
                "static tunerd_code %s = {\n    .image = %s_image,\n",
                name, variant->code_bytes + 1, name, name);
    write_launch_members(&variant->plan, out);
}

static void embed_code_object(const Variant *variant, const char *name, Text *out) {
    enum { LINE_BYTES = 24 };
    text_printf(out, "\nstatic const char %s_image[%zu] =", name, variant->code_bytes + 1);
    for (size_t at = 0; at == 0 || at < variant->code_bytes; at += LINE_BYTES) {
        text_puts(out, "\n");
        c_append_string(variant->code + at, MIN(LINE_BYTES, variant->code_bytes - at), out);
    }
    text_puts(out, ";\n");
}

static const CPlatform hip = {
    .contract =
        "/* Queues the variant tuned for the nearest legal shape on a stream of the calling "
        "thread's\n"
        " * current HIP device, and returns 0 without waiting for it. Tensors are addresses on "
        "the\n"
        " * device. Otherwise nothing is queued, and it returns:\n"
        " *    1  no variant is legal for this shape\n"
        " *    2  there is no memory\n"
        " *    3  a tensor does not start at a multiple of 16 bytes\n"
        " *    4  there is no HIP runtime, or it has no device\n"
        " *    5  the code is for another processor or a newer ROCm, or the device has too little "
        "room\n"
        " *   -N  the runtime failed with the hipError_t N\n",
    .includes = GPU_INCLUDES,
    .runtime =
#include "hip.c.quoted"
        ,
    .compiler_flags = "-pthread",
    .libraries = "-ldl",
    .is_gpu = true,
    .stream = "a hipStream_t; NULL is the default stream",
    .name_code = name_embedded,
    .declare_code = declare_code_object,
    .embed_code = embed_code_object,
};

const CPlatform *c_platform_of(const Variants *variants) {
    static const CPlatform *const platforms[] = {
        [VENDOR_NONE] = &cpu, [VENDOR_NVIDIA] = &cuda, [VENDOR_AMD] = &hip};
    return platforms[variants->all.items->vendor];
}
