/* Checks a launch against the runtime's limits, and fills its kernarg segment. */
#include <string.h>

#include "tests/emulator/amd/modules.h"
#include "tests/emulator/driver/dispatch.h"

static json_t *report(const Grid *grid) {
    Profile profile = wave_launch_profile((const WaveLaunch *)grid);
    return profile_to_json(&profile);
}

static uint64_t work(const Grid *grid) {
    Profile profile = wave_launch_profile((const WaveLaunch *)grid);
    return profile_cost(&profile);
}

static char *line_of(const Grid *grid, int line) {
    return program_line(((const WaveLaunch *)grid)->program, line);
}

static void release(Grid *grid) {
    wave_launch_free((WaveLaunch *)grid);
}

static const LaunchKind wave_launches = {report, work, line_of, release};

static Status check_shape(const LoadedKernel *kernel, const Processor *processor,
                          const Shape *shape) {
    const char *name = kernel->program->name;
    const uint32_t *grid = shape->blocks, *block = shape->threads,
                   *required = kernel->required_threads;
    uint32_t threads = block[0] * block[1] * block[2];
    if (!sides_within(block,
                      (uint32_t[]){MAX_GROUP_THREADS, MAX_GROUP_THREADS, MAX_GROUP_THREADS}) ||
        threads > MAX_GROUP_THREADS)
        return refuse(hipErrorInvalidValue, "no kernel can have work-groups of (%u, %u, %u)",
                      block[0], block[1], block[2]);
    if (!sides_within(grid, (uint32_t[]){INT32_MAX, MAX_GRID_YZ, MAX_GRID_YZ}))
        return refuse(hipErrorInvalidValue, "%s cannot have a grid of (%u, %u, %u) work-groups",
                      name, grid[0], grid[1], grid[2]);
    /* A dispatch packet counts a side in threads, in 32 bits. */
    if (grid[0] > UINT32_MAX / block[0])
        return refuse(hipErrorInvalidConfiguration, "%s has too many threads along x", name);
    if (threads > (uint32_t)kernel->max_threads || threads < kernel->program->least_threads ||
        (*required && memcmp(block, required, sizeof shape->threads) != 0))
        return refuse(hipErrorLaunchFailure, "%s is not compiled for work-groups of (%u, %u, %u)",
                      name, block[0], block[1], block[2]);
    if (shape->shared_bytes > (uint32_t)(processor->lds_kib << 10) - kernel->lds_bytes)
        return refuse(hipErrorInvalidValue, "%s has %d bytes of LDS, and cannot have %u more", name,
                      kernel->lds_bytes, shape->shared_bytes);
    return hipSuccess;
}

/* Those that are not listed, such as the remainders and the offsets, are 0. */
static uint64_t hidden_value(const char *kind, const Shape *shape) {
    int axis = strrchr(kind, '_')[1] - 'x';
    bool has_axis = axis >= 0 && axis < 3;
    if (has_axis && starts_with(kind, "hidden_block_count_"))
        return shape->blocks[axis];
    if (has_axis && starts_with(kind, "hidden_group_size_"))
        return shape->threads[axis];
    if (streq(kind, "hidden_grid_dims"))
        return 3;
    return streq(kind, "hidden_dynamic_lds_size") ? shape->shared_bytes : 0;
}

/* The kernel's own come from `arguments`, or else lie in `buffer` as they will in the segment. */
static void fill_arguments(const LoadedKernel *kernel, const Shape *shape, void *const *arguments,
                           const char *buffer, uint8_t *segment) {
    for (size_t i = 0; i < json_array_size(kernel->arguments); i++) {
        const json_t *argument = json_array_get(kernel->arguments, i);
        const char *kind = metadata_text(argument, ".value_kind");
        size_t offset = metadata_number(argument, ".offset"),
               bytes = metadata_number(argument, ".size");
        if (!starts_with(kind, "hidden_"))
            memcpy(segment + offset, arguments ? *arguments++ : buffer + offset, bytes);
        else if (bytes <= sizeof(uint64_t))
            memcpy(segment + offset, &(uint64_t){hidden_value(kind, shape)}, bytes);
    }
}

/* The start of an hsa_kernel_dispatch_packet_t. */
typedef struct Packet {
    uint16_t header, setup, block[3], reserved;
    uint32_t grid_threads[3];
} Packet;

static void fill_packet(const Shape *shape, uint8_t *at) {
    Packet packet = {0};
    for (int axis = 0; axis < 3; axis++) {
        packet.block[axis] = shape->threads[axis];
        packet.grid_threads[axis] = shape->blocks[axis] * shape->threads[axis];
    }
    memcpy(at, &packet, sizeof packet);
}

static bool holds_arguments(void *const *extra, const Program *program) {
    return (uintptr_t)extra[0] == HIP_LAUNCH_PARAM_BUFFER_POINTER &&
           (uintptr_t)extra[2] == HIP_LAUNCH_PARAM_BUFFER_SIZE &&
           (uintptr_t)extra[4] == HIP_LAUNCH_PARAM_END &&
           *(size_t *)extra[3] >= program->argument_bytes;
}

static Status submit(const HipFunction *function, Shape shape, Stream *stream, void **arguments,
                     void **extra) {
    CLEANUP(call_end) Call call = kernel_call_begin(function);
    if (call.error)
        return call.error;
    const Gpu *gpu = call.context->gpu;
    const LoadedKernel *kernel = function->kernel;
    const Program *program = kernel->program;
    if (extra ? arguments || !holds_arguments(extra, program)
              : !arguments && program->arguments.count)
        return refuse(hipErrorInvalidValue, "%s needs its arguments, in one of the two ways",
                      program->name);
    Status error = check_shape(kernel, gpu->processor, &shape);
    if (error)
        return error;
    int threads = shape.threads[0] * shape.threads[1] * shape.threads[2];
    int resident = gpu->multiprocessors *
                   kernel_occupancy(kernel, gpu->processor, threads, shape.shared_bytes);
    double blocks = (double)shape.blocks[0] * shape.blocks[1] * shape.blocks[2];
    if (!resident || (shape.cooperative && blocks > resident))
        return refuse(resident ? hipErrorCooperativeLaunchTooLarge : hipErrorLaunchOutOfResources,
                      "the device holds only %d work-groups of %s at once", resident,
                      program->name);

    uint32_t bytes =
        program->packet_at ? program->packet_at + sizeof(Packet) : (size_t)kernel->argument_bytes;
    WaveLaunch *launch = wave_launch_new(program, &call.context->memory, bytes, shape.shared_bytes);
    launch->traits = gpu->processor->traits;
    fill_arguments(kernel, &shape, arguments, extra ? extra[1] : "", launch->arguments);
    if (program->packet_at)
        fill_packet(&shape, launch->arguments + program->packet_at);
    return dispatch_submit(
        call.context, stream, &shape,
        (Dispatch){&wave_launches, &launch->grid, program->name, program->functions, resident});
}

hipError_t hipModuleLaunchKernel(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                 unsigned grid_z, unsigned block_x, unsigned block_y,
                                 unsigned block_z, unsigned lds_bytes, hipStream_t stream,
                                 void **arguments, void **extra) {
    return submit(function,
                  (Shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds_bytes}, stream,
                  arguments, extra);
}

static hipError_t launch_cooperatively(hipFunction_t function, unsigned grid_x, unsigned grid_y,
                                       unsigned grid_z, unsigned block_x, unsigned block_y,
                                       unsigned block_z, unsigned lds_bytes, hipStream_t stream,
                                       void **arguments) {
    return submit(function,
                  (Shape){{grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, lds_bytes, true},
                  stream, arguments, NULL);
}

/* The dynamic linker asks this for the function's address. */
static __typeof__(launch_cooperatively) *find_cooperative_launch(void) {
    return rocm_release() >= 505 ? launch_cooperatively : NULL;
}

__typeof__(launch_cooperatively) hipModuleLaunchCooperativeKernel
    __attribute__((ifunc("find_cooperative_launch")));
