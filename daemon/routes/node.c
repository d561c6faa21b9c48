/* The daemon itself, and its devices. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/routes/routes.h"

int get_health(Exchange *exchange) {
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:s, s:s}", "status", "ok", "version", TUNERD_VERSION));
}

int get_readiness(Exchange *exchange) {
    if (store_ping(exchange->service->store, &exchange->diag) < 0)
        return exchange_refuse(exchange, PROBLEM_STORE_BUSY);
    return get_health(exchange);
}

static const char *state_name(DeviceState state, bool has_job) {
    if (state == DEVICE_AVAILABLE)
        return has_job ? "busy" : "idle";
    return state == DEVICE_WAITING ? "waiting" : "out_of_service";
}

static json_t *describe_device(const Service *service, int index) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text reason = {0};
    const DeviceInfo *info = tuner_device_at(service->tuner, index), *usual = NULL;
    tuner_find_device(service->tuner, NULL, &diag, &usual);
    JobId job = scheduler_job_on(service->scheduler, index);
    DeviceState state = tuner_device_state(service->tuner, info, &reason);
    json_t *device = device_to_json(info);
    json_object_update_new(device, json_pack("{s:b, s:s, s:o, s:s?}", "default", info == usual,
                                             "state", state_name(state, *job.text), "reason",
                                             json_text(reason.length ? reason.data : NULL), "job",
                                             *job.text ? job.text : NULL));
    return device;
}

int list_devices(Exchange *exchange) {
    const Service *service = exchange->service;
    Page page;
    int r = exchange_page(exchange, &page);
    if (r < 0)
        return r;
    json_t *items = json_array(), *next = NULL;
    for (int i = 0; !next && tuner_device_at(service->tuner, i); i++) {
        if (json_array_size(items) == (size_t)page.limit)
            next = json_sprintf("%d", i);
        else if (i >= page.after)
            json_array_append_new(items, describe_device(service, i));
    }
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:o, s:o?, s:o}", "items", items, "next", next,
                                         "unavailable", tuner_absences(service->tuner)));
}

int post_shutdown(Exchange *exchange) {
    /* A Unix socket is its owner's alone, while every local user can reach a port. */
    if (!exchange->service->on_unix_socket)
        return diag_fail(&exchange->diag, -EACCES,
                         "only a daemon on a Unix socket stops on request; send this one SIGTERM");
    kill(getpid(), SIGTERM);
    return exchange_reply_json(exchange, MHD_HTTP_ACCEPTED,
                               json_pack("{s:s}", "status", "stopping"));
}
