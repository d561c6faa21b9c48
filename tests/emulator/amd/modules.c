#include "tests/emulator/amd/modules.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/emulator/driver/queue.h"

enum { VGPR_STEP = 8, LDS_STEP = 512 };

typedef struct HipModule {
    Object object;
    Image image;
    HipFunction *functions;
} HipModule;

static void destroy_module(void *module) {
    image_done(&((HipModule *)module)->image);
    free(module);
}

/* A function lies in its module's arena. */
static void destroy_function(void *function) {
    (void)function;
}

Call kernel_call_begin(const HipFunction *function) {
    Call call = call_begin();
    if (!call.error && !context_owns(call.context, function, destroy_function))
        call.error = hipErrorInvalidHandle;
    return call;
}

static Call module_call_begin(const HipModule *module) {
    Call call = call_begin();
    if (!call.error && !context_owns(call.context, module, destroy_module))
        call.error = hipErrorInvalidHandle;
    return call;
}

int kernel_occupancy(const LoadedKernel *kernel, const Processor *processor, int threads,
                     size_t dynamic_lds_bytes) {
    size_t lds_bytes = kernel->lds_bytes + dynamic_lds_bytes, most = processor->lds_kib << 10;
    if (threads > kernel->max_threads || dynamic_lds_bytes > most)
        return 0;
    int vgprs =
        roundup(MAX(kernel->vgprs, 1), VGPR_STEP) * kernel->program->lanes / processor->lanes;
    int waves = SIMDS * MIN(processor->simd_waves, processor->simd_vgprs / vgprs);
    return MIN(waves / howmany(threads, kernel->program->lanes),
               (int)(most / roundup(MAX(lds_bytes, 1), LDS_STEP)));
}

hipError_t hipModuleLoadData(hipModule_t *ret_module, const void *image) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !image)
        return call.error ?: hipErrorInvalidValue;
    CLEANUP(diag_done) Diag diag = {0};
    HipModule *module = xcalloc(1, sizeof *module);
    int r = image_load(&module->image, image, call.context->gpu, rocm_release(), &diag);
    if (r < 0) {
        destroy_module(module);
        return refuse(r == -ENOEXEC ? hipErrorNoBinaryForGpu : hipErrorInvalidImage,
                      "cannot load the code object: %s", diag_message(&diag));
    }
    context_adopt(call.context, &module->object, destroy_module);
    module->functions = arena_array(&module->image.arena, HipFunction, module->image.kernels.count);
    for (int i = 0; i < module->image.kernels.count; i++) {
        module->functions[i].kernel = &module->image.kernels.items[i];
        context_adopt(call.context, &module->functions[i].object, destroy_function);
    }
    *ret_module = module;
    return hipSuccess;
}

hipError_t hipModuleLoadDataEx(hipModule_t *ret_module, const void *image, unsigned n_options,
                               const int *options, void **values) {
    (void)n_options, (void)options, (void)values;
    return hipModuleLoadData(ret_module, image);
}

hipError_t hipModuleUnload(hipModule_t module) {
    CLEANUP(call_end) Call call = module_call_begin(module);
    Status error = call.error ?: queue_finish_all(call.context);
    if (error)
        return error;
    for (int i = 0; i < module->image.kernels.count; i++)
        context_destroy(call.context, &module->functions[i].object);
    context_destroy(call.context, &module->object);
    return hipSuccess;
}

hipError_t hipModuleGetFunction(hipFunction_t *ret_function, hipModule_t module, const char *name) {
    CLEANUP(call_end) Call call = module_call_begin(module);
    for (int i = 0; !call.error && i < module->image.kernels.count; i++) {
        if (streq(module->functions[i].kernel->program->name, name)) {
            *ret_function = &module->functions[i];
            return hipSuccess;
        }
    }
    return call.error ?: hipErrorNotFound;
}

hipError_t hipModuleGetGlobal(void **ret_address, size_t *ret_bytes, hipModule_t module,
                              const char *name) {
    CLEANUP(call_end) Call call = module_call_begin(module);
    *ret_address = NULL;
    *ret_bytes = 0;
    return call.error
               ?: refuse(hipErrorNotFound, "a module's variables, such as %s, are not emulated",
                         name);
}

hipError_t hipFuncGetAttribute(int *ret_value, int attribute, hipFunction_t function) {
    CLEANUP(call_end) Call call = kernel_call_begin(function);
    if (call.error)
        return call.error;
    const LoadedKernel *kernel = function->kernel;
    const int values[] = {
        [HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = kernel->max_threads,
        [HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = kernel->lds_bytes,
        [HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = kernel->private_bytes,
        [HIP_FUNC_ATTRIBUTE_NUM_REGS] = kernel->vgprs,
        [HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] =
            (call.context->gpu->processor->lds_kib << 10) - kernel->lds_bytes,
    };
    if ((size_t)attribute >= COUNT_OF(values))
        return hipErrorInvalidValue;
    *ret_value = values[attribute];
    return hipSuccess;
}

hipError_t hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int *ret_blocks,
                                                              hipFunction_t function, int threads,
                                                              size_t dynamic_lds_bytes) {
    CLEANUP(call_end) Call call = kernel_call_begin(function);
    if (call.error || threads < 1)
        return call.error ?: hipErrorInvalidValue;
    *ret_blocks = kernel_occupancy(function->kernel, call.context->gpu->processor, threads,
                                   dynamic_lds_bytes);
    return hipSuccess;
}
