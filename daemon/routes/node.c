/* The daemon itself, and its devices. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/lookup.h"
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

static const char *state_name(DeviceState state, const SlotView *slot) {
    bool is_busy = *slot->job.text || slot->is_assisting;
    if (slot->is_drained)
        return is_busy ? "draining" : "drained";
    if (state == DEVICE_AVAILABLE)
        return is_busy ? "busy" : "idle";
    return state == DEVICE_WAITING ? "waiting" : "out_of_service";
}

json_t *describe_device(const Service *service, const DeviceInfo *info) {
    CLEANUP(text_done) Text reason = {0};
    SlotView slot = scheduler_view(service->scheduler, info);
    DeviceState state = tuner_device_state(service->tuner, info, &reason);
    json_t *device = device_to_json(info);
    json_object_update_new(
        device, json_pack("{s:b, s:s, s:o, s:s?, s:b}", "default",
                          info == local_device(service, NULL), "state", state_name(state, &slot),
                          "reason", json_text(reason.length ? reason.data : NULL), "job",
                          *slot.job.text ? slot.job.text : NULL, "assisting", slot.is_assisting));
    return device;
}

static int set_drained(Exchange *exchange, bool is_drained) {
    const Service *service = exchange->service;
    const DeviceInfo *device;
    int r = tuner_find_device(service->tuner, exchange->id, &exchange->diag, &device);
    if (r < 0)
        return r;
    if (!streq(device->id, exchange->id))
        return diag_fail(&exchange->diag, -EINVAL, "%s is a class; name one device, such as %s",
                         exchange->id, device->id);
    r = scheduler_set_drained(service->scheduler, device, is_drained, &exchange->diag);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, describe_device(service, device));
}

int post_drain(Exchange *exchange) {
    return set_drained(exchange, true);
}

int post_resume(Exchange *exchange) {
    return set_drained(exchange, false);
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
            json_array_append_new(items,
                                  describe_device(service, tuner_device_at(service->tuner, i)));
    }
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:o, s:o?, s:o, s:O}", "items", items, "next", next,
                                         "unavailable", tuner_absences(service->tuner), "sandbox",
                                         tuner_sandbox(service->tuner)));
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
