/* The daemon itself, and its devices. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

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

static json_t *describe_device(const Service *service, int index) {
    json_t *device = device_to_json(tuner_device_at(service->tuner, index));
    JobId job = scheduler_job_on(service->scheduler, index);
    json_object_set_new(device, "state", json_string(*job.text ? "busy" : "idle"));
    json_object_set_new(device, "job", *job.text ? json_string(job.text) : json_null());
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
                               json_pack("{s:o, s:o?}", "items", items, "next", next));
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
