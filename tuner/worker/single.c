#include "tuner/worker/single.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/json.h"
#include "compiler/foreign/foreign.h"
#include "compiler/target/narrow.h"
#include "tuner/verify/data.h"
#include "tuner/verify/subject.h"
#include "tuner/worker/launcher.h"

/* A @persistent kernel is interpreted with a grid of this many blocks on every machine. */
enum { INTERPRETER_UNITS = 4 };
enum { MOST_TYPINGS = 64 };

static int read_emit(Call *call, EmitKind *ret_emit) {
    static const char *const names[] = {
        [EMIT_IR] = "ir", [EMIT_LLVM] = "llvm", [EMIT_ASM] = "asm", [EMIT_BIN] = "bin"};
    const char *name = json_get_string(call->json, "emit", "");
    for (*ret_emit = 0; *ret_emit < COUNT_OF(names); ++*ret_emit)
        if (streq(names[*ret_emit], name))
            return 0;
    return diag_fail(&call->diag, -EINVAL, "emit must be ir, llvm, asm or bin, not \"%.100s\"",
                     name);
}

int serve_compile(Call *call) {
    Bindings config, schedule, shape;
    CompileOptions options = {.schedule = &schedule,
                              .shape = &shape,
                              .line_info = json_get_bool(call->json, "line_info", false)};
    const Kernel *kernel;
    Target *target;
    int r = read_emit(call, &options.emit);
    if (r < 0 || (r = call_kernel(call, &kernel)) < 0 ||
        (r = call_bindings(call, "config", &config)) < 0 ||
        (r = call_bindings(call, "schedule", &schedule)) < 0 ||
        (r = call_bindings(call, "shape", &shape)) < 0 ||
        (r = target_from_json(&call->arena, json_object_get(call->json, "target"), &call->diag,
                              &target)) < 0)
        return r;
    options.target = target;

    IrKernel *ir;
    Artifact artifact;
    Specialisation how = {&config, &shape, options.target->warp_lanes, options.target};
    if ((r = kernel_lower(&call->arena, kernel, &how, &call->diag, &ir)) < 0 ||
        (r = kernel->foreign
                 ? foreign_compile(kernel, &config, ir, &options, &call->diag, &artifact)
                 : compile_kernel(ir, &options, &call->diag, &artifact)) < 0)
        return r;
    call_reply(call, "plan", plan_to_json(&artifact.plan));
    if (artifact.note)
        call_reply(call, "note", json_text(artifact.note));
    text_append(&call->reply.code, artifact.code, artifact.code_bytes);
    return 0;
}

/* The index-th way to choose the kernel's types, or NULL past the last. */
static json_t *choose_types(const Kernel *kernel, int index) {
    json_auto_t *types = json_object();
    vec_each (choice, &kernel->types) {
        ElemType type = choice->allowed.items[index % choice->allowed.count];
        json_object_set_new(types, choice->name, json_string(elem_name(type)));
        index /= choice->allowed.count;
    }
    return index == 0 ? TAKE(types) : NULL;
}

/* What does not lower, perhaps only for this shape, neither passes nor has a fault. */
static bool intrinsics_pass(const Call *call, const Kernel *kernel, const json_t *types,
                            const Bindings *shape, json_t **first_fault) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag unused = {0};
    const json_t *configs = json_object_get(call->json, "configs");
    if (kernel_instantiate(&arena, kernel, types, &unused, &kernel) < 0)
        return false;
    for (size_t i = 0; i < json_array_size(configs); i++) {
        CLEANUP(diag_done) Diag diag = {0};
        Bindings config = {0};
        Specialisation how = {&config, shape, target_host()->warp_lanes};
        IrKernel *ir;
        if (bindings_from_json(&config, &arena, json_array_get(configs, i), "config", &diag) < 0 ||
            kernel_lower(&arena, kernel, &how, &diag, &ir) < 0)
            continue;
        int r = compile_check(ir, &diag);
        if (r == 0)
            return true;
        if (!*first_fault)
            *first_fault = error_to_json(r, &diag);
    }
    return false;
}

int serve_intrinsics(Call *call) {
    const Kernel *kernel;
    Bindings shape;
    int r = call_check_source(call, &call->arena, &kernel);
    if (r < 0 || (r = call_bindings(call, "shape", &shape)) < 0)
        return r;
    json_auto_t *fault = NULL;
    for (int i = 0;; i++) {
        json_auto_t *types = choose_types(kernel, i);
        if (!types)
            return error_from_json(fault, &call->diag);
        /* Types that are not tried may be the ones that suit. */
        if (i == MOST_TYPINGS || intrinsics_pass(call, kernel, types, &shape, &fault))
            return 0;
    }
}

static int load_tensors(Call *call, Tensors *tensors) {
    const Kernel *kernel;
    Arguments arguments;
    Blobs blobs = {call->request->fd, json_object_get(call->json, "blobs")};
    int r = call_kernel(call, &kernel);
    if (r < 0 || (r = arguments_read(&call->arena, kernel, json_object_get(call->json, "arguments"),
                                     &call->diag, &arguments)) < 0)
        return r;
    r = tensors_init(tensors, &kernel->params, &arguments.shape, arguments.floats, &call->diag);
    for (int i = 0; r == 0 && i < kernel->params.count; i++)
        if (kernel->params.items[i].kind == PARAM_TENSOR)
            r = data_load(tensors, i, &arguments.inputs[i], &blobs, 0, &call->diag);
    return r;
}

/* Appends a .npy file to the reply's memory file, on a page of its own. */
static int write_output(Call *call, const Tensor *tensor, json_t *places, int64_t *offset) {
    const Param *param = tensor->param;
    size_t length = npy_file_bytes(param->type, param->rank, tensor->extents);
    void *file = MAP_FAILED;
    if (fallocate(call->reply.fd, 0, *offset, length) == 0)
        file = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, call->reply.fd, *offset);
    if (file == MAP_FAILED)
        return diag_fail(&call->diag, -ENOMEM, "there is no memory for the %zu bytes of output %s",
                         length, param->name);
    CLEANUP(buffer_done) Buffer spare = {0};
    Tensor dense = tensor_as_dense(tensor, tensor->data);
    int r = param->strides[0] ? buffer_resize(&spare, dense.bytes, param->name, &call->diag) : 0;
    if (spare.data) {
        dense.data = spare.data;
        tensor_assign(&dense, tensor);
    }
    if (r == 0)
        npy_write(param->type, param->rank, tensor->extents, dense.data, file);
    munmap(file, length);
    json_object_set_new(places, param->name,
                        json_pack("[I, I]", (json_int_t)*offset, (json_int_t)length));
    *offset += (int64_t)(length | 0xffff) + 1;
    return r;
}

static int reply_with_outputs(Call *call, const Tensors *tensors, int64_t ns) {
    json_t *places = json_object();
    call_reply(call, "time_ms", json_real((double)ns * 1e-6));
    call_reply(call, "outputs", places);
    if ((call->reply.fd = memfd_create("tunerd-outputs", MFD_CLOEXEC)) < 0)
        return diag_fail(&call->diag, -EAGAIN, "cannot create a memory file: %m");
    int r = 0;
    int64_t offset = 0;
    for (int i = 0; r == 0 && i < tensors->count; i++)
        if (json_object_get(json_object_get(call->json, "outputs"), tensors->items[i].param->name))
            r = write_output(call, &tensors->items[i], places, &offset);
    return r;
}

/* What a kernel printed before it failed is wanted most of all, so a failure is a reply too. */
static void reply_with_journal(Call *call, const JournalMessages *messages, const uint64_t *journal,
                               const char *failure) {
    CLEANUP(text_done) Text printed = {0};
    if (messages->count > 0)
        journal_render(messages, journal, &printed);
    call_reply(call, "printed", json_text(text_string(&printed)));
    if (failure)
        call_reply(call, "failure", json_text(failure));
}

int serve_interpret(Call *call) {
    CLEANUP(tensors_done) Tensors tensors = {0};
    CLEANUP(subject_done) Subject subject = {0};
    Setting setting = {
        .shape = &tensors.shape, .target = target_host(), .units = INTERPRETER_UNITS};
    Bindings config;
    int r = load_tensors(call, &tensors);
    if (r < 0 || (r = call_kernel(call, &setting.kernel)) < 0 ||
        (r = call_bindings(call, "config", &config)) < 0 ||
        (r = subject_init(&subject, &setting, &config, &call->diag)) < 0 ||
        (r = compile_check(subject.ir, &call->diag)) < 0)
        return r;

    int64_t began_ns = clock_now_ns();
    InterpRun run = {.deadline_ns = clock_deadline_ns(json_get_number(call->json, "seconds", 0)),
                     .journal = arena_array(&call->arena, uint64_t, JOURNAL_WORDS)};
    if ((r = subject_interpret(&subject, subject.ir, &tensors, run, &call->diag)) < 0 && r != -EDOM)
        return r;
    reply_with_journal(call, &subject.ir->plan.messages, run.journal,
                       r < 0 ? diag_message(&call->diag) : NULL);
    return r < 0 ? 0 : reply_with_outputs(call, &tensors, clock_now_ns() - began_ns);
}

int serve_run(Call *call) {
    CLEANUP(tensors_done) Tensors tensors = {0};
    CLEANUP(runway_done)
    Runway runway = {.keeps_text = true, .seconds = json_get_number(call->json, "seconds", 0)};
    CLEANUP(launcher_done) Launcher launcher = {0};
    CLEANUP(placement_done) Placement placement = {0};
    CLEANUP(text_done) Text fault = {0};
    int64_t ns;
    int r = call_device(call, &runway.device, &runway.backend);
    if (r < 0 || (r = launcher_load(&launcher, &runway, call)) < 0 ||
        (r = load_tensors(call, &tensors)) < 0 ||
        (r = placement_init(&placement, runway.backend, &tensors, &call->diag)) < 0 ||
        (r = launcher_aim(&launcher, &placement, &call->diag)) < 0 ||
        (r = launcher_launch(&launcher, 1, &call->diag, &ns)) < 0 ||
        (r = placement_fetch(&placement, &call->diag)) < 0 ||
        (r = launcher_kept_in_bounds(&launcher, &call->diag, &fault)) < 0)
        return r;
    if (r == 0)
        return diag_fail(&call->diag, -ECHILD, "%s", text_string(&fault));
    if ((r = launcher_kept_asserts(&launcher, &call->diag, &fault)) < 0)
        return r;
    reply_with_journal(call, &launcher.plan.messages, launcher.logbook.words, fault.data);
    return r == 0 ? 0 : reply_with_outputs(call, &tensors, ns);
}
