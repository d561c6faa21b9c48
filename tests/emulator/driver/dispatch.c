#include "tests/emulator/driver/dispatch.h"

#include <fcntl.h>
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* The model of time is within a few times of what emulating really costs, so that a program which
 * sizes its batches by event times stays near its budget. */
enum { START_NS = 2000, NS_PER_WORK = 50, INSTRUCTIONS_AT_A_TIME = 1 << 20 };

typedef struct LaunchTask {
    Task task;
    Dispatch dispatch;
    int scripted_fault;
} LaunchTask;

static void append_report(const Dispatch *dispatch) {
    const char *path = script_text("EMULATED_REPORT");
    if (!path)
        return;
    json_auto_t *report = dispatch->kind->report(dispatch->grid);
    CLEANUP(freep) char *json = json_dumps(report, 0);
    CLEANUP(freep) char *line = xformat("%s\n", json);
    CLEANUP(closep) int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
    if (fd < 0 || fd_write_all(fd, line, strlen(line)) < 0)
        script_refuse("EMULATED_REPORT", path);
}

static void explain_fault(const Dispatch *dispatch) {
    const Grid *grid = dispatch->grid;
    CLEANUP(freep) char *line = dispatch->kind->line(grid, grid->fault_line);
    refuse(STATUS_OK, "%s, line %d, %s\n    %s", dispatch->kernel, grid->fault_line,
           diag_message(&grid->diag), line);
}

/* The program's own rounding and flushing of floats must not reach the kernel. */
static bool run_slice(Grid *grid) {
    fenv_t saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    bool ended = grid_run(grid, INSTRUCTIONS_AT_A_TIME);
    fesetenv(&saved);
    return ended;
}

static Progress run_launch(Context *context, Task *task) {
    const Dispatch *dispatch = &((LaunchTask *)task)->dispatch;
    int scripted = ((LaunchTask *)task)->scripted_fault;
    if (scripted == SCRIPT_HANG)
        return PROGRESS_STUCK;
    if (scripted) {
        refuse(scripted, "%s fails, as scripted", dispatch->kernel);
        context_ruin(scripted == STATUS_ILLEGAL_ADDRESS ? driver.fault_error(FAULT_STRAY)
                                                        : (Status)scripted);
    } else if (!run_slice(dispatch->grid)) {
        return PROGRESS_WORKING;
    } else if (dispatch->grid->fault) {
        explain_fault(dispatch);
        context_ruin(driver.fault_error(dispatch->grid->fault));
    } else {
        bool slowed =
            script_file_exists("EMULATED_THROTTLED") || script_file_exists("EMULATED_BUSY");
        context->clock_ns += (START_NS + NS_PER_WORK * dispatch->kind->work(dispatch->grid))
                             << slowed;
        append_report(dispatch);
    }
    return PROGRESS_DONE;
}

static void release_launch(Task *task) {
    const Dispatch *dispatch = &((LaunchTask *)task)->dispatch;
    dispatch->kind->free(dispatch->grid);
}

bool sides_within(const uint32_t sides[3], const uint32_t limits[3]) {
    for (int axis = 0; axis < 3; axis++)
        if (sides[axis] < 1 || sides[axis] > limits[axis])
            return false;
    return true;
}

Status dispatch_submit(Context *context, Stream *stream, const Shape *shape, Dispatch dispatch) {
    Grid *grid = dispatch.grid;
    memcpy(grid->blocks, shape->blocks, sizeof shape->blocks);
    memcpy(grid->threads, shape->threads, sizeof shape->threads);
    grid->max_resident_blocks = dispatch.resident_blocks;
    grid->rng.state = (uint64_t)script_number("EMULATED_SEED", 0) << 32 | context->n_launches++;
    LaunchTask *task = xmalloc(sizeof *task);
    *task =
        (LaunchTask){{run_launch, release_launch}, dispatch, script_launch_fault(dispatch.module)};
    Status error = queue_submit(context, stream, &task->task);
    bool blocks_host = script_number(driver.blocking_variable, 0);
    return error || !blocks_host ? error : queue_finish_stream(context, stream, true);
}
