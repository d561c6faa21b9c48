#include "tuner/worker/serve.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/json.h"
#include "compiler/foreign/foreign.h"
#include "tuner/sandbox/sandbox.h"
#include "tuner/worker/bench.h"
#include "tuner/worker/single.h"

enum { BUILD_ID_BYTES = 8 };

int call_check_source(Call *call, Arena *arena, const Kernel **ret_kernel) {
    const Text *source = &call->request->source;
    Program *program;
    int r = program_read(arena, text_string(source), source->length,
                         json_object_get(call->json, "foreign"), &call->diag, &program);
    if (r < 0)
        return r;
    return program_check(arena, program, json_get_string(call->json, "name", NULL), &call->diag,
                         ret_kernel);
}

int call_parse_kernel(Call *call, Arena *arena, const Kernel **ret_kernel) {
    const Kernel *kernel;
    int r = call_check_source(call, arena, &kernel);
    if (r < 0)
        return r;
    return kernel_instantiate(arena, kernel, json_object_get(call->json, "types"), &call->diag,
                              ret_kernel);
}

static bool names_kernel(const Call *call, const Kernel *kernel) {
    json_auto_t *types = kernel_types_to_json(kernel);
    json_auto_t *foreign = kernel->foreign ? foreign_source_to_json(kernel->foreign) : NULL;
    const json_t *asked = json_object_get(call->json, "foreign");
    return (foreign == asked || json_equal(foreign, asked)) &&
           streq(kernel->name, json_get_string(call->json, "name", "")) &&
           (!types || json_equal(types, json_object_get(call->json, "types")));
}

int call_kernel(Call *call, const Kernel **ret_kernel) {
    Server *server = call->server;
    const Text *source = &call->request->source;
    if (!server->kernel || !names_kernel(call, server->kernel) ||
        server->source.length != source->length ||
        memcmp(text_string(&server->source), text_string(source), source->length) != 0) {
        arena_done(&server->kernel_arena);
        text_done(&server->source);
        server->kernel = NULL;
        int r = call_parse_kernel(call, &server->kernel_arena, &server->kernel);
        if (r < 0)
            return r;
        text_append(&server->source, text_string(source), source->length);
    }
    *ret_kernel = server->kernel;
    return 0;
}

int call_bindings(Call *call, const char *member, Bindings *ret_bindings) {
    *ret_bindings = (Bindings){0};
    return bindings_from_json(ret_bindings, &call->arena, json_object_get(call->json, member),
                              member, &call->diag);
}

void call_reply(Call *call, const char *member, json_t *value) {
    json_object_set_new(call->reply.json, member, value);
}

/* Devices. */

/* The linker's hash of this program, which holds the compiler and LLVM. */
static int print_build_id(struct dl_phdr_info *program, size_t size, void *out) {
    (void)size;
    for (const ElfW(Phdr) *part = program->dlpi_phdr;
         part < program->dlpi_phdr + program->dlpi_phnum; part++) {
        // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
        const char *at = (const char *)(program->dlpi_addr + part->p_vaddr);
        for (const char *end = at + part->p_memsz; part->p_type == PT_NOTE && at < end;) {
            const ElfW(Nhdr) *note = (const ElfW(Nhdr) *)at;
            const char *id = at + sizeof *note + (note->n_namesz + 3) / 4 * 4;
            for (unsigned i = 0;
                 note->n_type == NT_GNU_BUILD_ID && i < note->n_descsz && i < BUILD_ID_BYTES; i++)
                text_printf(out, "%02x", (unsigned char)id[i]);
            at = id + (note->n_descsz + 3) / 4 * 4;
        }
    }
    return 1;
}

static const Backend *find_backend(const Server *server, const json_t *json) {
    const Backend *const *backend = server->backends;
    while (*backend && !streq((*backend)->name, json_get_string(json, "backend", "")))
        backend++;
    return *backend;
}

/* Only the back end that is asked for loads its driver. */
static DeviceInfos list_devices(Server *server, const Backend *backend, Diag *absence) {
    CLEANUP(text_done) Text build = {0};
    DeviceInfos devices = {0};
    dl_iterate_phdr(print_build_id, &build);
    if (backend)
        backend->list(&server->arena, &devices, absence);
    vec_each (device, &devices)
        device->environment = arena_format(&server->arena, "tunerd %s build %s%s%s", TUNERD_VERSION,
                                           text_string(&build), *device->environment ? ", " : "",
                                           device->environment);
    return devices;
}

/* {} -> {backends} */
static int serve_backends(Call *call) {
    json_t *names = json_array();
    for (const Backend *const *backend = call->server->backends; *backend; backend++)
        json_array_append_new(names, json_string((*backend)->name));
    call_reply(call, "backends", names);
    return 0;
}

static void find_toolkit(Arena *arena, DeviceInfos *devices) {
    CLEANUP(text_done) Text toolkit = {0};
    CLEANUP(diag_done) Diag absence = {0};
    Language language;
    if (devices->count == 0 || !language_of_backend(devices->items->backend, &language))
        return;
    bool is_there = foreign_describe_toolkit(language, &absence, &toolkit) == 0;
    vec_each (device, devices)
        *(is_there ? &device->toolkit : &device->toolkit_absence) =
            arena_strdup(arena, is_there ? text_string(&toolkit) : diag_message(&absence));
}

/* {backend} -> {devices, absence} */
static int serve_devices(Call *call) {
    DeviceInfos found =
        list_devices(call->server, find_backend(call->server, call->json), &call->diag);
    find_toolkit(&call->arena, &found);
    json_t *devices = json_array();
    vec_each (device, &found)
        json_array_append_new(devices, device_to_json(device));
    call_reply(call, "devices", devices);
    call_reply(call, "absence", json_text(call->diag.message));
    return 0;
}

/* The daemon's description holds, so that all workers agree even if a limit has changed since. */
int call_device(Call *call, const DeviceInfo **ret_device, const Backend **ret_backend) {
    Server *server = call->server;
    const json_t *wanted = json_object_get(call->json, "device");
    const char *id = json_get_string(wanted, "id", ""), *uuid = json_get_string(wanted, "uuid", "");
    const Backend *backend = find_backend(server, wanted);
    if (server->devices.count == 0)
        server->devices = list_devices(server, backend, &call->diag);
    vec_each (device, &server->devices) {
        if (!streq(device->id, id) || (device->uuid && !streq(device->uuid, uuid)))
            continue;
        device->units = (int)json_get_int(wanted, "units", device->units);
        *ret_device = device;
        *ret_backend = backend;
        return 0;
    }
    return diag_fail(&call->diag, -ENODEV, "%s",
                     call->diag.message ? call->diag.message : "the device had gone");
}

/* {device, share}: opens a GPU, before anything else is done with it. */
static int serve_attach(Call *call) {
    const DeviceInfo *device;
    const Backend *backend;
    int r = call_device(call, &device, &backend);
    if (r < 0 || !backend->gpu)
        return r;
    if (!json_get_bool(call->json, "share", false) && backend->sense &&
        backend->sense(device, false, &call->diag) == DISTURBED_BY_SHARING)
        return -EBUSY;
    return backend->gpu->open(device, &call->diag);
}

/* The loop. */

static const struct {
    const char *op;
    Handler *handler;
    bool needs_bench;
    bool trims; /* it leaves much freed memory behind */
} handlers[] = {
    {"backends", serve_backends},
    {"devices", serve_devices},
    {"attach", serve_attach},
    {"compile", serve_compile, .trims = true},
    {"intrinsics", serve_intrinsics, .trims = true},
    {"interpret", serve_interpret, .trims = true},
    {"run", serve_run, .trims = true},
    {"open", bench_open},
    {"load", bench_load, true},
    {"check", bench_check, true},
    {"adopt", bench_adopt, true},
    {"elect", bench_elect, true},
    {"time", bench_time, true},
    {"close", bench_close, .trims = true},
};

static void call_done(Call *call) {
    message_done(&call->reply);
    diag_done(&call->diag);
    arena_done(&call->arena);
}

static int answer(Server *server, const Message *request) {
    CLEANUP(call_done)
    Call call = {.server = server, .json = request->json, .request = request, .reply = NO_MESSAGE};
    const char *op = json_get_string(request->json, "op", "");
    size_t i = 0;
    while (i < COUNT_OF(handlers) && !streq(handlers[i].op, op))
        i++;
    if (i == COUNT_OF(handlers) || (handlers[i].needs_bench && !server->bench))
        return -EBADMSG;

    call.reply.json = json_object();
    int r = handlers[i].handler(&call);
    if (r < 0) {
        message_done(&call.reply);
        call.reply.json = error_to_json(r, &call.diag);
    }
    /* Before the reply, since after it the processors may belong to a measurement. */
    arena_done(&call.arena);
    if (handlers[i].trims)
        malloc_trim(0);
    Outgoing reply = {.json = call.reply.json, .code = &call.reply.code, .fd = &call.reply.fd};
    return message_send(WORKER_SOCKET_FD, &reply, (Patience){0});
}

/* The daemon alone decides when a worker ends, unless memory runs out: then the worker goes first.
 * A daemon that died before this has closed the socket, so the loop ends at once. */
static void become_a_worker(void) {
    close(WORKER_PROGRAM_FD);
    fcntl(WORKER_SOCKET_FD, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "tunerd-worker");
    signal(SIGTERM, SIG_IGN);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    FILE *score = fopen("/proc/self/oom_score_adj", "we");
    if (score) {
        fputs("1000", score);
        fclose(score);
    }
}

static int enter_cell(void) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(message_done) Message orders = NO_MESSAGE;
    CLEANUP(message_done) Message greeting = NO_MESSAGE;
    int r = message_receive(WORKER_SOCKET_FD, (Patience){0}, &orders);
    if (r < 0)
        return r;
    Cell cell = cell_from_json(&arena, orders.json);
    greeting.json = sandbox_enter(&cell, &greeting.fd);
    return message_send(WORKER_SOCKET_FD, &(Outgoing){.json = greeting.json, .fd = &greeting.fd},
                        (Patience){0});
}

int worker_serve(const Backend *const *backends) {
    struct stat status;
    if (fstat(WORKER_SOCKET_FD, &status) < 0 || !S_ISSOCK(status.st_mode)) {
        fputs("tunerd-worker is started by tunerd, and is of no use alone\n", stderr);
        return 2;
    }
    become_a_worker();

    Server server = {.backends = backends};
    CLEANUP(message_done) Message request = NO_MESSAGE;
    int r = enter_cell();
    while (r == 0 && (r = message_receive(WORKER_SOCKET_FD, (Patience){0}, &request)) == 0)
        r = answer(&server, &request);

    bench_free(server.bench);
    text_done(&server.source);
    arena_done(&server.kernel_arena);
    arena_done(&server.arena);
    return r == -EPIPE ? 0 : 1;
}
