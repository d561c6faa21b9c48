/* Checks a launch against the driver's limits, and runs it when its turn comes. */
#include <fcntl.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "tests/emulator/nvidia/function.h"
#include "tests/emulator/nvidia/queue.h"
#include "tests/emulator/ptx/profile.h"

/* The model of time is within a few times of what emulating really costs, so that a program which
 * sizes its batches by event times stays near its budget. */
enum { START_NS = 2000, NS_PER_WORK = 50, INSTRUCTIONS_AT_A_TIME = 1 << 20 };

typedef struct Shape {
    uint32_t blocks[3], threads[3], shared_bytes;
    bool cooperative;
} Shape;

typedef struct LaunchTask {
    Task task;
    Launch *launch;
    int scripted_fault;
} LaunchTask;

static void append_report(const Launch *launch) {
    const char *path = script_text("EMULATED_REPORT");
    if (!path)
        return;
    json_auto_t *report = profile_report(launch);
    CLEANUP(freep) char *json = json_dumps(report, 0);
    CLEANUP(freep) char *line = xformat("%s\n", json);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0 || fd_write_all(fd, line, strlen(line)) < 0)
        script_refuse("EMULATED_REPORT", path);
}

static CUresult explain_fault(const Launch *launch) {
    const Grid *grid = &launch->grid;
    CLEANUP(freep) char *line = module_line(launch->kernel->module, grid->fault_line);
    return refuse(grid->fault == FAULT_STRAY        ? CUDA_ERROR_ILLEGAL_ADDRESS
                  : grid->fault == FAULT_MISALIGNED ? CUDA_ERROR_MISALIGNED_ADDRESS
                                                    : CUDA_ERROR_LAUNCH_FAILED,
                  "%s, line %d, %s\n    %s", launch->kernel->name, grid->fault_line,
                  diag_message(&grid->diag), line);
}

/* The program's own rounding and flushing of floats must not reach the kernel. */
static bool run_slice(Launch *launch) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    bool ended = grid_run(&launch->grid, INSTRUCTIONS_AT_A_TIME);
    fesetenv(&saved);
    return ended;
}

static Progress run_launch(Context *context, Task *task) {
    Launch *launch = ((LaunchTask *)task)->launch;
    int scripted = ((LaunchTask *)task)->scripted_fault;
    if (scripted == SCRIPT_HANG)
        return PROGRESS_STUCK;
    if (scripted) {
        context_ruin(refuse(scripted, "%s fails, as scripted", launch->kernel->name));
    } else if (!run_slice(launch)) {
        return PROGRESS_WORKING;
    } else if (launch->grid.fault) {
        context_ruin(explain_fault(launch));
    } else {
        bool slowed =
            script_file_exists("EMULATED_THROTTLED") || script_file_exists("EMULATED_BUSY");
        context->clock_ns += (START_NS + NS_PER_WORK * profile_work(launch)) << slowed;
        append_report(launch);
    }
    return PROGRESS_DONE;
}

static void release_launch(Task *task) {
    launch_free(((LaunchTask *)task)->launch);
}

static bool within(const uint32_t sides[3], const uint32_t limits[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (sides[axis] < 1 || sides[axis] > limits[axis])
            return false;
    return true;
}

static CUresult check_shape(const Function *function, const Shape *shape) {
    const char *name = function->kernel->name;
    const uint32_t *grid = shape->blocks, *block = shape->threads;
    const uint32_t *required = function->kernel->required_threads;
    int threads = block[0] * block[1] * block[2];
    if (!within(grid, (uint32_t[]){INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ}))
        return refuse(CUDA_ERROR_INVALID_VALUE, "%s cannot have a grid of (%u, %u, %u)", name,
                      grid[0], grid[1], grid[2]);
    if (!within(block, (uint32_t[]){MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_Z}) ||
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

static CUresult submit(Function *function, Shape shape, CUstream stream, void **arguments) {
    CLEANUP(call_end) Call call = function_call_begin(function);
    CUresult error = call.error ?: check_shape(function, &shape);
    if (error || (!arguments && function->kernel->parameters.count))
        return error ?: CUDA_ERROR_INVALID_VALUE;
    Context *context = call.context;
    int threads = shape.threads[0] * shape.threads[1] * shape.threads[2];
    int resident = context->gpu.multiprocessors *
                   function_occupancy(function, context->gpu.chip, threads, shape.shared_bytes);
    uint64_t blocks = (uint64_t)shape.blocks[0] * shape.blocks[1] * shape.blocks[2];
    if (!resident || (shape.cooperative && blocks > (uint64_t)resident))
        return refuse(resident ? CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE : CUDA_ERROR_INVALID_VALUE,
                      "the device holds only %d blocks of %s at once", resident,
                      function->kernel->name);

    Launch *launch = launch_new(function->kernel, arguments, shape.shared_bytes);
    memcpy(launch->grid.blocks, shape.blocks, sizeof shape.blocks);
    memcpy(launch->grid.threads, shape.threads, sizeof shape.threads);
    launch->grid.max_resident_blocks = resident;
    launch->grid.rng.state =
        (uint64_t)script_number("EMULATED_SEED", 0) << 32 | context->n_launches++;
    LaunchTask *task = xmalloc(sizeof *task);
    *task = (LaunchTask){
        {run_launch, release_launch}, launch, script_launch_fault(function->kernel->module->text)};
    error = queue_submit(context, stream, &task->task);
    bool blocks_host = script_number("CUDA_LAUNCH_BLOCKING", 0);
    return error || !blocks_host ? error : queue_finish_stream(context, stream, true);
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void **arguments, void **extra) {
    if (extra)
        return refuse(CUDA_ERROR_NOT_SUPPORTED, "arguments in one buffer are not emulated");
    Shape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes};
    return submit(function, shape, stream, arguments);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared_bytes, CUstream stream,
                                   void **arguments) {
    Shape shape = {{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared_bytes, true};
    return submit(function, shape, stream, arguments);
}
