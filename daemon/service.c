#include "daemon/service.h"

#include <libgen.h>

#include "base/file.h"
#include "base/json.h"
#include "base/log.h"
#include "daemon/catalog.h"
#include "daemon/confinement.h"
#include "daemon/index/shortcuts.h"

#define AS_INFO(id, ...) [LANE_##id] = {__VA_ARGS__},
static const struct {
    const char *name;
    int threads;
} lanes[LANE_COUNT] = {LANES(AS_INFO)};

static void pass_on_change(void *context, const Change *change) {
    Service *service = context;
    scheduler_notify(service->scheduler, change);
    member_notify(service->member, change);
    watcher_notify(service->watcher, change);
    if (change->kind == CHANGE_ENDED)
        sessions_forget(service->sessions, change->subject);
}

static void pass_on_classes(void *context, const Change *change) {
    Service *service = context;
    index_notify(service->index, change);
    watcher_notify(service->watcher, change);
}

static void pass_on_misses(void *context) {
    Service *service = context;
    if (service->settings->tunes_misses)
        scheduler_rouse(service->scheduler);
}

static int open_store(Service *service, Diag *diag) {
    const char *path = service->settings->store;
    if (service->settings->store_is_default) {
        CLEANUP(freep) char *copy = xstrdup(path);
        int r = file_make_folders(dirname(copy), 0700, diag);
        if (r < 0)
            return r;
    }
    return store_open(path, diag, &service->store);
}

static void log_devices(const Tuner *tuner) {
    json_auto_t *absences = tuner_absences(tuner);
    size_t i;
    json_t *absence;
    json_array_foreach (absences, i, absence)
        log_at(LOG_INFO, "%s: %s", json_get_string(absence, "backend", ""),
               json_get_string(absence, "reason", ""));
    const DeviceInfo *device;
    for (int index = 0; (device = tuner_device_at(tuner, index)); index++)
        log_at(LOG_INFO, "%s: %s, of class %s, with code for %s", device->id, device->name,
               device->class_slug, device->arch);
}

int service_start(Service *service, const Settings *settings, bool on_unix_socket, Diag *diag) {
    service->settings = settings;
    service->on_unix_socket = on_unix_socket;
    TunerOptions options = {.devices = settings->devices,
                            .shares_gpus = settings->shares_gpus,
                            .sandbox = settings->sandbox};
    int r = tuner_new(&options, diag, &service->tuner);
    if (r == 0)
        r = open_store(service, diag);
    if (r == 0)
        r = keyring_new(service->store, settings->admin_token, settings->trust_tokens_seconds, diag,
                        &service->keyring);
    if (r == 0 && settings->tls_cert)
        r = tls_new(settings->tls_cert, settings->tls_key, diag, &service->tls);
    if (r == 0)
        r = index_new(settings->lookup_memory_bytes, diag, &service->index);
    if (r == 0)
        r = watcher_new(diag, &service->watcher);
    for (Lane lane = LANE_HTTP + 1; r == 0 && lane < LANE_COUNT; lane++)
        r = pool_new(lanes[lane].name, lanes[lane].threads, diag, &service->pools[lane]);
    if (r < 0)
        return r;

    log_devices(service->tuner);
    confinement_log(settings, service->tuner);
    Identity *identity = &service->identity;
    identity_init(identity, settings, service->store);
    service->roster =
        roster_new(service->store, service->tuner, identity, pass_on_classes, service);
    service->scheduler =
        scheduler_new(service->store, service->tuner, service->roster, identity, settings);
    service->member = member_new(service->store, service->tuner, service->scheduler,
                                 service->roster, identity, settings);
    service->catalog = catalog_new();
    service->shortcuts = shortcuts_new();
    service->sessions = sessions_new();
    /* The index hears first, so that whoever hears that a job has ended finds its result. */
    store_observe(service->store, index_notify, service->index);
    store_observe(service->store, pass_on_change, service);
    r = tally_new(service->store, pass_on_misses, service, diag, &service->tally);
    return r < 0 ? r : janitor_new(service->store, settings->retention, diag, &service->janitor);
}

int service_begin(Service *service, const char *address, Diag *diag) {
    service->address = address;
    return member_start(service->member, address, diag)
               ?: scheduler_start(service->scheduler, diag);
}

void service_stop(Service *service) {
    service->stopping = true;
    /* The scheduler is first, so that those who wait for a job hear that it is queued again. */
    scheduler_stop(service->scheduler);
    member_stop(service->member);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        pool_stop(service->pools[lane]);
    watcher_stop(service->watcher);
}

void service_done(Service *service) {
    service_stop(service);
    store_unobserve(service->store);
    for (Lane lane = 0; lane < LANE_COUNT; lane++)
        pool_free(service->pools[lane]);
    janitor_free(service->janitor);
    tally_free(service->tally);
    sessions_free(service->sessions);
    shelf_free(service->catalog);
    shelf_free(service->shortcuts);
    index_free(service->index);
    member_free(service->member);
    scheduler_free(service->scheduler);
    roster_free(service->roster);
    identity_done(&service->identity);
    watcher_free(service->watcher);
    tuner_free(service->tuner);
    tls_free(service->tls);
    keyring_free(service->keyring);
    store_free(service->store);
}
