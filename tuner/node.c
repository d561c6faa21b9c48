#include "tuner/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/json.h"
#include "compiler/front/front.h"
#include "compiler/target/narrow.h"

enum { MOST_HELPERS = MOST_AWAITED_WORKERS, LISTING_SECONDS = 60 };

json_t *device_to_json(const DeviceInfo *device) {
    json_t *json = json_pack(
        "{s:s, s:s, s:s, s:o, s:s, s:s?, s:s, s:I, s:I, s:I, s:i, s:b, s:b, s:s}", "id", device->id,
        "class", device->class_slug, "backend", device->backend, "name", json_text(device->name),
        "arch", device->arch, "uuid", device->uuid, "environment", device->environment,
        "memory_bytes", (json_int_t)device->memory_bytes, "cache_bytes",
        (json_int_t)device->cache_bytes, "flush_bytes", (json_int_t)device->flush_bytes, "units",
        device->units, "gpu", device->is_gpu, "emulated", device->is_emulated, "default_cache",
        device->is_gpu ? "cold" : "warm");
    if (device->host_memory_bytes)
        json_object_set_new(json, "host_memory_bytes", json_integer(device->host_memory_bytes));
    if (device->code_object_version)
        json_object_set_new(json, "code_object_version", json_integer(device->code_object_version));
    if (device->toolkit)
        json_object_set_new(json, "toolkit", json_text(device->toolkit));
    if (device->toolkit_absence)
        json_object_set_new(json, "toolkit_absence", json_text(device->toolkit_absence));
    return json;
}

int device_target(Arena *arena, const DeviceInfo *device, Diag *diag, const Target **ret_target) {
    Target *target = NULL;
    int r = target_select(arena, device->arch, diag, &target);
    if (r == 0 && device->code_object_version)
        r = target_set_code_object_version(target, device->code_object_version, diag);
    if (r == 0)
        *ret_target = target;
    return r;
}

static const char *copy_given(Arena *arena, const json_t *json, const char *key) {
    const char *text = json_get_string(json, key, NULL);
    return text ? arena_strdup(arena, text) : NULL;
}

DeviceInfo device_from_json(Arena *arena, const json_t *json) {
    const char *toolkit = copy_given(arena, json, "toolkit");
    return (DeviceInfo){
        .id = arena_strdup(arena, json_get_string(json, "id", "")),
        .class_slug = arena_strdup(arena, json_get_string(json, "class", "")),
        .backend = arena_strdup(arena, json_get_string(json, "backend", "")),
        .name = arena_strdup(arena, json_get_string(json, "name", "")),
        .arch = arena_strdup(arena, json_get_string(json, "arch", "")),
        .uuid = copy_given(arena, json, "uuid"),
        .environment = arena_strdup(arena, json_get_string(json, "environment", "")),
        .toolkit = toolkit,
        .toolkit_absence = copy_given(arena, json, "toolkit_absence"),
        .foreign_environment = arena_format(
            arena, "%s, %s", json_get_string(json, "environment", ""), toolkit ?: "no toolkit"),
        .memory_bytes = json_get_int(json, "memory_bytes", 0),
        .host_memory_bytes = json_get_int(json, "host_memory_bytes", 0),
        .cache_bytes = json_get_int(json, "cache_bytes", 0),
        .flush_bytes = json_get_int(json, "flush_bytes", 0),
        .units = (int)json_get_int(json, "units", 1),
        .code_object_version = (int)json_get_int(json, "code_object_version", 0),
        .is_gpu = json_get_bool(json, "gpu", false),
        .is_emulated = json_get_bool(json, "emulated", false),
    };
}

/* Takes over the request. */
static int ask(Tuner *tuner, Worker *worker, json_t *request, Diag *diag, Message *reply) {
    json_auto_t *owned = request;
    int r = worker_start(worker, tuner->spawner, (Post){DUTY_LIST}, NULL, diag);
    if (r < 0)
        return r;
    r = worker_call(worker, &(Outgoing){.json = owned},
                    (Patience){.deadline_ns = clock_deadline_ns(LISTING_SECONDS)}, diag, reply);
    return r < 0 ? diag_fail(diag, r, "listing the devices %s", diag_message(diag)) : 0;
}

/* A driver that crashes or hangs costs only its own devices. */
static void list_backend(Tuner *tuner, Worker *worker, const char *backend) {
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    CLEANUP(diag_done) Diag diag = {0};
    int r = ask(tuner, worker, json_pack("{s:s, s:s}", "op", "devices", "backend", backend), &diag,
                &reply);
    const char *reason = r < 0 ? diag_message(&diag) : json_get_string(reply.json, "absence", NULL);
    if (reason) {
        Absence absence = {arena_strdup(&tuner->arena, backend),
                           arena_strdup(&tuner->arena, reason)};
        vec_push(&tuner->arena, &tuner->absences, absence);
    }
    size_t i;
    json_t *item;
    json_array_foreach (json_object_get(reply.json, "devices"), i, item) {
        Device *device = arena_new(&tuner->arena, Device);
        device->info = device_from_json(&tuner->arena, item);
        gate_init(&device->jobs, 1);
        gate_init(&device->turns, 1);
        vec_push(&tuner->arena, &tuner->devices, device);
    }
}

/* Starting a driver can take seconds, which a daemon that is to use no GPU is spared. */
static int list_devices(Tuner *tuner, const char *wanted, Diag *diag) {
    CLEANUP(worker_stop) Worker worker = {0};
    CLEANUP(message_done) Message reply = NO_MESSAGE;
    bool only_cpu = wanted && (streq(wanted, "none") || streq(wanted, "cpu"));
    int r = ask(tuner, &worker, json_pack("{s:s}", "op", "backends"), diag, &reply);
    size_t i;
    json_t *backend;
    json_array_foreach (json_object_get(reply.json, "backends"), i, backend)
        if (!only_cpu || streq(json_string_value(backend), "cpu"))
            list_backend(tuner, &worker, json_string_value(backend));
    return r;
}

json_t *tuner_absences(const Tuner *tuner) {
    json_t *list = json_array();
    vec_each (absence, &tuner->absences)
        json_array_append_new(list, json_pack("{s:s, s:o}", "backend", absence->backend, "reason",
                                              json_text(absence->reason)));
    return list;
}

json_t *tuner_sandbox(const Tuner *tuner) {
    return tuner->sandbox;
}

static bool is_called(const DeviceInfo *info, const char *name) {
    return streq(name, info->id) || streq(name, info->class_slug) || streq(name, info->backend);
}

static int fail_as_absent(const Tuner *tuner, const char *name, Diag *diag) {
    CLEANUP(text_done) Text known = {0};
    vec_each (device, &tuner->devices)
        text_printf(&known, "%s%s (%s)", known.length ? ", " : "", (*device)->info.id,
                    (*device)->info.class_slug);
    if (known.length == 0)
        text_puts(&known, "none");
    vec_each (absence, &tuner->absences)
        if (name && (starts_with(name, absence->backend) || streq(name, "gpu")))
            text_printf(&known, "; %s", absence->reason);
    return diag_fail(diag, -ENOENT, "there is no device %.100s; this node has %s",
                     name ? name : "to use", text_string(&known));
}

/* A class, a back end or "gpu" stands for all such devices, of which there must be one. */
static int narrow_devices(Tuner *tuner, const char *list, Diag *diag) {
    bool *wanted = arena_array(&tuner->arena, bool, tuner->devices.count);
    char *rest = streq(list, "none") ? NULL : arena_strdup(&tuner->arena, list);
    for (const char *name; (name = strsep(&rest, ", "));) {
        bool is_found = !*name;
        for (int i = 0; i < tuner->devices.count; i++) {
            const DeviceInfo *info = &tuner->devices.items[i]->info;
            if (is_called(info, name) || (info->is_gpu && streq(name, "gpu")))
                wanted[i] = is_found = true;
        }
        if (!is_found) {
            fail_as_absent(tuner, name, diag);
            return -EINVAL;
        }
    }
    int kept = 0;
    for (int i = 0; i < tuner->devices.count; i++)
        if (wanted[i])
            tuner->devices.items[kept++] = tuner->devices.items[i];
    tuner->devices.count = kept;
    return 0;
}

/* One for each thread of the CPU, and one more so that a job leaves room for a single request. */
static int count_helpers(const Tuner *tuner) {
    int threads = tuner->cpu->units;
    return (threads < MOST_HELPERS ? threads : MOST_HELPERS) + 1;
}

int tuner_new(const TunerOptions *options, Diag *diag, Tuner **ret_tuner) {
    CLEANUP(tuner_freep) Tuner *tuner = xcalloc(1, sizeof *tuner);
    CLEANUP(freep) char *beside = file_beside_program("tunerd-worker");
    pthread_mutex_init(&tuner->lock, NULL);
    int r = spawner_new(options->worker_path ? options->worker_path : beside, &options->sandbox,
                        diag, &tuner->spawner);
    if (r < 0 || (r = worker_try_sandbox(tuner->spawner, diag, &tuner->sandbox)) < 0 ||
        (r = list_devices(tuner, options->devices, diag)) < 0 ||
        (r = tuner_find_device(tuner, "cpu", diag, &tuner->cpu)) < 0)
        return r;
    tuner->shares_gpus = options->shares_gpus;
    vec_each (device, &tuner->devices)
        (*device)->info.host_memory_bytes = (*device)->info.is_gpu ? tuner->cpu->memory_bytes : 0;
    gate_init(&tuner->run_workers, tuner->devices.count);
    gate_init(&tuner->processors, count_helpers(tuner));
    tuner->helpers = arena_array(&tuner->arena, Helper, tuner->processors.capacity);
    if (options->devices && (r = narrow_devices(tuner, options->devices, diag)) < 0)
        return r;
    *ret_tuner = TAKE(tuner);
    return 0;
}

void tuner_free(Tuner *tuner) {
    if (!tuner)
        return;
    vec_each (device, &tuner->devices) {
        worker_stop(&(*device)->worker);
        text_done(&(*device)->reason);
    }
    for (int i = 0; i < tuner->processors.capacity; i++)
        worker_stop(&tuner->helpers[i].worker);
    spawner_free(tuner->spawner);
    json_decref(tuner->sandbox);
    arena_done(&tuner->arena);
    free(tuner);
}

const DeviceInfo *tuner_device_at(const Tuner *tuner, int index) {
    return index >= 0 && index < tuner->devices.count ? &tuner->devices.items[index]->info : NULL;
}

/* Workers list the CPU last, so the default is of the first device's kind. It stays so when all of
 * those have failed: an answer for the CPU is of no use to one who expects a GPU's. */
int tuner_find_device(const Tuner *tuner, const char *name, Diag *diag,
                      const DeviceInfo **ret_device) {
    const Device *found = NULL;
    vec_each (device, &tuner->devices) {
        const DeviceInfo *info = &(*device)->info;
        bool matches = name ? is_called(info, name)
                            : streq(info->backend, tuner->devices.items[0]->info.backend);
        if (matches && (!found || (found->state == DEVICE_OUT_OF_SERVICE &&
                                   (*device)->state != DEVICE_OUT_OF_SERVICE)))
            found = *device;
    }
    if (!found)
        return fail_as_absent(tuner, name, diag);
    *ret_device = &found->info;
    return 0;
}

Device *node_device(const Tuner *tuner, const DeviceInfo *info) {
    Device **device = tuner->devices.items;
    while (&(*device)->info != info)
        device++;
    return *device;
}

/* Errands. */

Errand errand_make(json_t *request) {
    return (Errand){.request = request, .reply = NO_MESSAGE};
}

void errand_done(Errand *errand) {
    json_decref(TAKE(errand->request));
    diag_done(&errand->diag);
    message_done(&errand->reply);
}

json_t *variant_request(const char *op, const KernelSource *source, const Bindings *config,
                        const Bindings *schedule) {
    const ForeignSource *foreign = source->kernel->foreign;
    return json_pack("{s:s, s:s, s:o*, s:o*, s:o, s:o}", "op", op, "name", source->kernel->name,
                     "foreign", foreign ? foreign_source_to_json(foreign) : NULL, "types",
                     kernel_types_to_json(source->kernel), "config", bindings_to_json(config),
                     "schedule", bindings_to_json(schedule));
}

Errand compile_errand(const KernelSource *source, const Bindings *config, const Bindings *schedule,
                      const Bindings *shape, const Target *target, const char *emit) {
    json_t *request = variant_request("compile", source, config, schedule);
    json_object_update_new(request, json_pack("{s:o, s:o, s:s}", "shape", bindings_to_json(shape),
                                              "target", target_to_json(target), "emit", emit));
    return errand_make(request);
}

typedef struct Lane {
    Helper *helper;
    Errand *errand; /* NULL while it is free */
    Patience patience;
} Lane;

typedef struct Crew {
    Tuner *tuner;
    Pass pass;
    int n_lanes;
    Lane lanes[MOST_HELPERS];
} Crew;

int node_width(const Tuner *tuner) {
    return tuner->processors.capacity - 1;
}

/* The pass vouches that there are enough. */
static void crew_hire(Crew *crew) {
    pthread_mutex_lock(&crew->tuner->lock);
    for (Helper *helper = crew->tuner->helpers; crew->n_lanes < crew->pass.share; helper++) {
        if (!helper->busy)
            crew->lanes[crew->n_lanes++].helper = helper;
        helper->busy = true;
    }
    pthread_mutex_unlock(&crew->tuner->lock);
}

static void crew_done(Crew *crew) {
    for (int i = 0; i < crew->n_lanes; i++)
        if (crew->lanes[i].errand)
            worker_stop(&crew->lanes[i].helper->worker);
    pthread_mutex_lock(&crew->tuner->lock);
    for (int i = 0; i < crew->n_lanes; i++)
        crew->lanes[i].helper->busy = false;
    pthread_mutex_unlock(&crew->tuner->lock);
    gate_leave(&crew->pass);
}

static void lane_begin(Lane *lane, Errand *errand, const KernelSource *source, Patience patience) {
    Outgoing request = {.json = errand->request, .source = source, .fd = errand->fd};
    errand->error = worker_send(&lane->helper->worker, &request, patience, &errand->diag);
    lane->errand = errand->error == 0 ? errand : NULL;
    lane->patience = patience;
    errand->has_ended = !lane->errand;
}

/* Waits a moment, and ends the errands that are answered or late. Gives how many go on. */
static int crew_collect(Crew *crew) {
    Worker *workers[MOST_HELPERS];
    bool has_spoken[MOST_HELPERS] = {0};
    int n_busy = 0;
    for (int i = 0; i < crew->n_lanes; i++) {
        const Lane *lane = &crew->lanes[i];
        workers[i] = lane->errand ? &lane->helper->worker : NULL;
        n_busy += lane->errand != NULL;
    }
    if (n_busy > 0)
        workers_await(workers, crew->n_lanes, has_spoken);
    for (int i = 0; i < crew->n_lanes; i++) {
        Lane *lane = &crew->lanes[i];
        if (!lane->errand || (!has_spoken[i] && clock_now_ns() < lane->patience.deadline_ns))
            continue;
        Errand *errand = TAKE(lane->errand);
        errand->error =
            worker_receive(&lane->helper->worker, lane->patience, &errand->diag, &errand->reply);
        errand->has_ended = true;
        n_busy--;
    }
    return n_busy;
}

/* A helper gets only the kernel's own text, so all who have that kernel can share it. */
static Post helpers_post(const Kernel *kernel) {
    char start[17] = {0};
    memcpy(start, kernel->id.hex, sizeof start - 1);
    return (Post){DUTY_COMPILE, kernel->unsafe ? strtoull(start, NULL, 16) | 1 : 0};
}

int node_run_errands(Tuner *tuner, Errand *errands, int count, const KernelSource *source,
                     double seconds, const Host *host, Diag *diag) {
    CLEANUP(crew_done) Crew crew = {.tuner = tuner};
    int width = count < node_width(tuner) ? count : node_width(tuner);
    int r = gate_enter(&tuner->processors, width, host, diag, &crew.pass);
    if (r < 0)
        return r;
    crew_hire(&crew);
    Post post = helpers_post(source->kernel);

    for (int next = 0, n_busy = 0; next < count || n_busy > 0;) {
        for (Lane *lane = crew.lanes; lane < crew.lanes + crew.n_lanes && next < count; lane++) {
            if (lane->errand)
                continue;
            if ((r = worker_start(&lane->helper->worker, tuner->spawner, post, host, diag)) < 0)
                return r;
            lane_begin(lane, &errands[next++], source,
                       (Patience){clock_deadline_ns(seconds), host});
        }
        n_busy = crew_collect(&crew);
        if (host_wants_stop(host))
            return diag_fail(diag, -ECANCELED, "it was told to stop");
    }
    return 0;
}
