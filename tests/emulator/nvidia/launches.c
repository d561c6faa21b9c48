/* Checks a launch against the driver's limits. */
#include <string.h>
#include <sys/param.h>

#include "tests/emulator/driver/dispatch.h"
#include "tests/emulator/nvidia/function.h"
#include "tests/emulator/ptx/profile.h"

static json_t *report(const Grid *grid) {
    return profile_report((const Launch *)grid);
}

static uint64_t work(const Grid *grid) {
    return profile_work((const Launch *)grid);
}

static char *line_of(const Grid *grid, int line) {
    return module_line(((const Launch *)grid)->kernel->module, line);
}

static void release(Grid *grid) {
    launch_free((Launch *)grid);
}

static const LaunchKind ptx_launches = {report, work, line_of, release};

static CUresult check_shape(const Function *function, const Shape *shape) {
    const char *name = function->kernel->name;
    const uint32_t *grid = shape->blocks, *block = shape->threads;
    const uint32_t *required = function->kernel->required_threads;
    int threads = block[0] * block[1] * block[2];
    if (!sides_within(grid, (uint32_t[]){INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ}))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot have a grid of (%u, %u, %u)", name,
                      grid[0], grid[1], grid[2]);
    if (!sides_within(block, (uint32_t[]){MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z}) ||
        threads > function_declared_threads(function) ||
        (*required && memcmp(block, required, sizeof shape->threads) != 0))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot have blocks of (%u, %u, %u)", name,
                      block[0], block[1], block[2]);
    if (shape->shared_bytes > (uint32_t)function->max_dynamic_shared_bytes)
        return refuse(CUDA_ERROR_INVALID_VALUE,
                      "%s asks for %u bytes of dynamic shared memory, but has opted in to %d", name,
                      shape->shared_bytes, function->max_dynamic_shared_bytes);
    if (threads > function_max_threads(function))
        return refuse(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
                      "%d threads of %s, with %d registers each, do not fit", threads, name,
                      function->registers);
    return CUDA_SUCCESS;
}

/* `asked` is NULL unless the launch has the attribute. */
static CUresult choose_cluster(const Context *context, const Kernel *kernel, const Shape *shape,
                               const uint32_t *asked, uint32_t ret_sides[3]) {
    enum { PORTABLE_BLOCKS = 8 };
    const uint32_t *required = *kernel->required_cluster ? kernel->required_cluster : NULL;
    const uint32_t *sides = asked ?: required ?: (const uint32_t[]){1, 1, 1};
    uint32_t most = context->gpu->chip->sm < 90
                        ? 1
                        : MIN(kernel->max_cluster_blocks ?: PORTABLE_BLOCKS, PORTABLE_BLOCKS);
    bool fits = sides_within(sides, (uint32_t[]){most, most, most}) &&
                sides[0] * sides[1] * sides[2] <= most &&
                (asked || required || !kernel->needs_cluster);
    for (int axis = 0; fits && axis < 3; axis++) {
        fits =
            shape->blocks[axis] % sides[axis] == 0 && (!required || required[axis] == sides[axis]);
        ret_sides[axis] = sides[axis];
    }
    if (fits)
        return CUDA_SUCCESS;
    return refuse(CUDA_ERROR_INVALID_CLUSTER_SIZE,
                  "%s cannot have clusters of (%u, %u, %u) in a grid of (%u, %u, %u)", kernel->name,
                  sides[0], sides[1], sides[2], shape->blocks[0], shape->blocks[1],
                  shape->blocks[2]);
}

static CUresult submit(Function *function, Shape shape, const uint32_t *asked_cluster,
                       CUstream stream, void **arguments) {
    uint32_t cluster[3];
    CLEANUP(call_end) Call call = function_call_begin(function);
    CUresult error = call.error ?: check_shape(function, &shape) ?: choose_cluster(call.context, function->kernel, &shape, asked_cluster, cluster);
    if (error || (!arguments && function->kernel->parameters.count))
        return error ?: CUDA_ERROR_INVALID_VALUE;
    Context *context = call.context;
    int threads = shape.threads[0] * shape.threads[1] * shape.threads[2];
    int resident = context->gpu->multiprocessors *
                   function_occupancy(function, context->gpu->chip, threads, shape.shared_bytes);
    uint64_t blocks = (uint64_t)shape.blocks[0] * shape.blocks[1] * shape.blocks[2];
    if (!resident || (shape.cooperative && blocks > (uint64_t)resident))
        return refuse(resident ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE : CUDA_ERROR_INVALID_VALUE,
                      "the device holds only %d blocks of %s at once", resident,
                      function->kernel->name);

    Launch *launch = launch_new(function->kernel, arguments, shape.shared_bytes);
    memcpy(launch->cluster, cluster, sizeof cluster);
    Dispatch dispatch = {&ptx_launches, &launch->grid, function->kernel->name,
                         function->kernel->module->text, resident};
    return dispatch_submit(context, stream, &shape, dispatch);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig *config, CUfunction function, void **arguments,
                          void **extra) {
    if (!config || (config->n_attributes && !config->attributes))
        return CUDA_ERROR_INVALID_VALUE;
    if (extra)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "arguments in one buffer are not emulated");
    Shape shape = {.shared_bytes = config->shared_bytes};
    memcpy(shape.blocks, config->blocks, sizeof shape.blocks);
    memcpy(shape.threads, config->threads, sizeof shape.threads);
    const uint32_t *cluster = NULL;
    for (unsigned i = 0; i < config->n_attributes; i++) {
        const CUlaunchAttribute *attribute = &config->attributes[i];
        if (attribute->id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE)
            shape.cooperative = attribute->value[0];
        else if (attribute->id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            cluster = attribute->value;
        else if (attribute->id != CU_LAUNCH_ATTRIBUTE_IGNORE &&
                 attribute->id != CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE)
            return refuse(CUDA_ERROR_NOT_SUPPORTED, "launch attribute %d is not emulated",
                          attribute->id);
    }
    return submit(function, shape, cluster, config->stream, arguments);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    CUlaunchConfig config = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, stream};
    return cuLaunchKernelEx(&config, function, arguments, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments) {
    Shape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, true};
    return submit(function, shape, NULL, stream, arguments);
}
