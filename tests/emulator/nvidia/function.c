/* Modules, their functions, and occupancy. */
#include "tests/emulator/nvidia/function.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/driver/queue.h"

enum { MIN_REGISTERS = 16, MAX_REGISTERS = 255, REGISTER_STEP = 8, SCHEDULERS = 4 };
/* Each of a multiprocessor's schedulers has its own share of the registers, in rows of 32. */
enum { SCHEDULER_ROWS = SM_REGISTERS / LANES / SCHEDULERS };
enum { SHARED_STEP = 128, N_JIT_OPTIONS = 40 };

typedef struct LoadedModule {
    Object object;
    Module *module;
    Function functions[];
} LoadedModule;

static void destroy_module(void *object) {
    module_free(((LoadedModule *)object)->module);
    free(object);
}

/* Its module holds its memory. */
static void destroy_function(UNUSED void *object) {
}

Call function_call_begin(const Function *function) {
    Call call = call_begin();
    if (!call.error && !context_owns(call.context, function, destroy_function))
        call.error = CUDA_ERROR_INVALID_HANDLE;
    return call;
}

int function_declared_threads(const Function *function) {
    const Kernel *kernel = function->kernel;
    const uint32_t *sides = *kernel->max_threads ? kernel->max_threads : kernel->required_threads;
    return *sides ? MIN((uint64_t)sides[0] * sides[1] * sides[2], MAX_BLOCK_THREADS)
                  : MAX_BLOCK_THREADS;
}

static int warps_that_fit(const Function *function) {
    return SCHEDULER_ROWS / roundup(function->registers, REGISTER_STEP) * SCHEDULERS;
}

int function_max_threads(const Function *function) {
    return MIN(function_declared_threads(function), warps_that_fit(function) * LANES);
}

int function_occupancy(const Function *function, const Chip *chip, int threads,
                       size_t dynamic_shared_bytes) {
    if (threads > function_max_threads(function) ||
        dynamic_shared_bytes > (size_t)function->max_dynamic_shared_bytes)
        return 0;
    int warps = MIN(warps_that_fit(function), chip->threads_per_sm / LANES);
    int blocks = MIN(chip->blocks_per_sm, warps / howmany(threads, LANES));
    int shared = function->kernel->static_shared_bytes + dynamic_shared_bytes +
                 (chip->reserved_kib_per_block << 10);
    return MIN(blocks, (chip->shared_kib_per_sm << 10) / roundup(MAX(shared, 1), SHARED_STEP));
}

/* An assembler that is short of registers first reorders and recomputes, so only what is past twice
 * the limit counts as spilled. */
static void estimate_registers(Function *function, int asked) {
    const Kernel *kernel = function->kernel;
    int limit = MIN(kernel_register_limit(kernel) ?: MAX_REGISTERS, MAX_REGISTERS);
    if (asked && !kernel->max_registers)
        limit = MIN(limit, asked);
    int wanted = kernel->register_pressure + REGISTER_STEP;
    limit = MAX(limit, MIN_REGISTERS);
    function->registers = kernel->raised_registers ? limit : MAX(MIN(wanted, limit), MIN_REGISTERS);
    function->spilled_bytes = 4 * MAX(wanted - 2 * MAX(limit, kernel->raised_registers), 0);
}

static CUresult compile(Context *context, const char *text, Diag *diag, Module **ret_module) {
    if (starts_with(text, "\177ELF"))
        return diag_fail(diag, CUDA_ERROR_NO_BINARY_FOR_GPU, "only PTX is emulated, not a cubin");
    CLEANUP(module_freep) Module *module = NULL;
    int r = module_load(text, driver_ptx_version(), &context->memory, diag, &module);
    if (r < 0)
        return r == -ENOTSUP  ? CUDA_ERROR_UNSUPPORTED_PTX_VERSION
               : r == -ENOMEM ? CUDA_ERROR_OUT_OF_MEMORY
                              : CUDA_ERROR_INVALID_PTX;
    int sm = context->gpu->chip->sm;
    if (module->sm > sm || (module->sm_specific && module->sm != sm))
        return diag_fail(diag, CUDA_ERROR_INVALID_PTX, ".target sm_%d%s does not run on sm_%d",
                         module->sm, module->sm_specific ? "a" : "", sm);
    *ret_module = TAKE(module);
    return CUDA_SUCCESS;
}

static LoadedModule *adopt(Context *context, Module *module, int max_registers, Text *log) {
    LoadedModule *loaded = xmalloc(sizeof *loaded + module->kernels.count * sizeof(Function));
    loaded->module = module;
    context_adopt(context, &loaded->object, destroy_module);
    for (int i = 0; i < module->kernels.count; i++) {
        const Kernel *kernel = module->kernels.items[i];
        Function *function = &loaded->functions[i];
        int spare = MAX_STATIC_SHARED_BYTES - (int)kernel->static_shared_bytes;
        *function = (Function){.kernel = kernel, .max_dynamic_shared_bytes = MAX(spare, 0), -1};
        estimate_registers(function, max_registers);
        context_adopt(context, &function->object, destroy_function);
        text_printf(log,
                    "ptxas info    : Function properties for %s\n"
                    "ptxas         .     %d bytes stack frame, %d bytes spill stores, "
                    "%d bytes spill loads\n"
                    "ptxas info    : Used %d registers, %u bytes smem\n",
                    kernel->name, (int)kernel->local_bytes + function->spilled_bytes,
                    function->spilled_bytes, function->spilled_bytes, function->registers,
                    kernel->static_shared_bytes);
    }
    return loaded;
}

static unsigned option_number(void **const *slots, int option) {
    return slots[option] ? (uintptr_t)*slots[option] : 0;
}

/* The option after a log's buffer is its size, which becomes the length written. */
static void write_log(void **const *slots, int buffer, const char *text) {
    unsigned size = option_number(slots, buffer + 1);
    if (!slots[buffer] || !size)
        return;
    snprintf(*slots[buffer], size, "%s", text);
    *slots[buffer + 1] = (void *)strlen(*slots[buffer]);
}

CUresult cuModuleLoadDataEx(CUmodule *ret_module, const void *image, unsigned n_options,
                            const int *options, void **values) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !image)
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    void **slots[N_JIT_OPTIONS] = {0};
    for (unsigned i = 0; i < n_options; i++) {
        if (options[i] < 0 || options[i] >= N_JIT_OPTIONS)
            return CUDA_ERROR_INVALID_VALUE;
        slots[options[i]] = &values[i];
    }
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text log = {0};
    Module *module = NULL;
    CUresult error = compile(call.context, image, &diag, &module);
    write_log(slots, CU_JIT_ERROR_LOG_BUFFER, error ? diag_message(&diag) : "");
    if (error)
        return refuse(error, "cannot load the module: %s", diag_message(&diag));
    *ret_module = adopt(call.context, module, option_number(slots, CU_JIT_MAX_REGISTERS), &log);
    write_log(slots, CU_JIT_INFO_LOG_BUFFER,
              option_number(slots, CU_JIT_LOG_VERBOSE) ? text_string(&log) : "");
    return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule *ret_module, const void *image) {
    return cuModuleLoadDataEx(ret_module, image, 0, NULL, NULL);
}

CUresult cuModuleUnload(CUmodule module) {
    CLEANUP(call_end) Call call = call_begin();
    CUresult error = call.error ?: queue_finish_all(call.context);
    if (error || !context_owns(call.context, module, destroy_module))
        return error ?: CUDA_ERROR_INVALID_HANDLE;
    for (int i = 0; i < module->module->kernels.count; i++)
        context_destroy(call.context, &module->functions[i].object);
    context_destroy(call.context, &module->object);
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *ret_function, CUmodule module, const char *name) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !context_owns(call.context, module, destroy_module))
        return call.error ?: CUDA_ERROR_INVALID_HANDLE;
    for (int i = 0; i < module->module->kernels.count; i++) {
        if (streq(module->functions[i].kernel->name, name)) {
            *ret_function = &module->functions[i];
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *ret_address, size_t *ret_bytes, CUmodule module,
                              const char *name) {
    CLEANUP(call_end) Call call = call_begin();
    if (call.error || !context_owns(call.context, module, destroy_module))
        return call.error ?: CUDA_ERROR_INVALID_HANDLE;
    vec_each (variable, &module->module->exports) {
        if (!streq(variable->name, name))
            continue;
        if (ret_address)
            *ret_address = variable->address;
        if (ret_bytes)
            *ret_bytes = variable->bytes;
        return CUDA_SUCCESS;
    }
    return CUDA_ERROR_NOT_FOUND;
}

CUresult cuFuncGetAttribute(int *ret_value, int attribute, CUfunction function) {
    CLEANUP(call_end) Call call = function_call_begin(function);
    if (call.error)
        return call.error;
    const Kernel *kernel = function->kernel;
    const int values[] = {
        [CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = function_max_threads(function),
        [CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES] = kernel->static_shared_bytes,
        [CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES] = kernel->module->const_space.count,
        [CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES] = kernel->local_bytes + function->spilled_bytes,
        [CU_FUNC_ATTRIBUTE_NUM_REGS] = function->registers,
        [CU_FUNC_ATTRIBUTE_PTX_VERSION] = kernel->module->sm,
        [CU_FUNC_ATTRIBUTE_BINARY_VERSION] = call.context->gpu->chip->sm,
        [CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES] = function->max_dynamic_shared_bytes,
        [CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT] = function->carve_out,
    };
    if ((size_t)attribute >= COUNT_OF(values))
        return CUDA_ERROR_INVALID_VALUE;
    *ret_value = values[attribute];
    return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction function, int attribute, int value) {
    CLEANUP(call_end) Call call = function_call_begin(function);
    if (call.error)
        return call.error;
    int spare = max_block_shared_bytes(call.context->gpu->chip) -
                (int)function->kernel->static_shared_bytes;
    if (attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value >= 0 &&
        value <= spare)
        function->max_dynamic_shared_bytes = value;
    else if (attribute == CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT && value >= -1 &&
             value <= 100)
        function->carve_out = value;
    else
        return refuse(CUDA_ERROR_INVALID_VALUE, "attribute %d of %s cannot be %d", attribute,
                      function->kernel->name, value);
    return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int *ret_blocks, CUfunction function,
                                                     int threads, size_t dynamic_shared_bytes) {
    CLEANUP(call_end) Call call = function_call_begin(function);
    if (call.error || threads < 1)
        return call.error ?: CUDA_ERROR_INVALID_VALUE;
    *ret_blocks =
        function_occupancy(function, call.context->gpu->chip, threads, dynamic_shared_bytes);
    return CUDA_SUCCESS;
}
