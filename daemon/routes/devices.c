/* The devices of this node, and then those of the others. */
#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "daemon/routes/routes.h"
#include "store/nodes.h"

/* Settles `state`, of a device that has its status and its `job`. */
static void set_state(json_t *device, bool is_drained, bool is_lost) {
    bool is_busy = json_get_given(device, "job") || json_get_bool(device, "assisting", false);
    const char *state = json_get_string(device, "state", "");
    if (is_lost)
        state = "lost";
    else if (is_drained)
        state = is_busy ? "draining" : "drained";
    else if (is_busy && streq(state, "idle"))
        state = "busy";
    json_object_set_new(device, "state", json_string(state));
}

json_t *describe_device(const Service *service, const DeviceInfo *info) {
    SlotView slot = scheduler_view(service->scheduler, info);
    json_t *device = device_to_json(info);
    json_object_update_new(device, device_status(service->tuner, service->scheduler, info));
    json_object_update_new(device, json_pack("{s:s, s:b, s:b, s:s?}", "node",
                                             service->identity.name, "local", true, "default",
                                             info == roster_device(service->roster, NULL), "job",
                                             *slot.job.text ? slot.job.text : NULL));
    set_state(device, slot.is_drained, false);
    return device;
}

/* Gives the store's document of a device the form of describe_device()'s. */
static void present_remote(const Service *service, const DeviceInfo *fallback, json_t *device) {
    bool is_lost = json_get_bool(device, "lost", false);
    bool is_default = fallback && !roster_is_local(service->roster, fallback) &&
                      streq(fallback->class_slug, json_get_string(device, "class", ""));
    set_state(device, json_get_bool(device, "drained", false), is_lost);
    json_object_update_new(device,
                           json_pack("{s:O, s:b, s:b}", "id", json_object_get(device, "holder"),
                                     "local", false, "default", is_default));
    if (is_lost)
        json_object_update_new(device, json_pack("{s:s, s:b}", "reason",
                                                 "its node has stopped sending heartbeats",
                                                 "assisting", false));
    json_object_del(device, "holder");
    json_object_del(device, "drained");
    json_object_del(device, "lost");
}

static int set_remote_drained(Exchange *exchange, bool is_drained) {
    const Service *service = exchange->service;
    json_auto_t *before = NULL, *device = NULL;
    Diag *diag = &exchange->diag;
    int r;
    if ((r = store_get_device(service->store, exchange->id, diag, &before)) < 0 ||
        (r = store_set_drained(service->store, exchange->id, is_drained, diag)) < 0 ||
        (r = store_get_device(service->store, exchange->id, diag, &device)) < 0)
        return r;
    present_remote(service, roster_device(service->roster, NULL), device);
    return exchange_reply_json(exchange, MHD_HTTP_OK, TAKE(device));
}

static int set_drained(Exchange *exchange, bool is_drained) {
    const Service *service = exchange->service;
    const char *id = roster_own_id(service->roster, &exchange->arena, exchange->id);
    if (strchr(id, '@') && store_is_shared(service->store))
        return set_remote_drained(exchange, is_drained);
    const DeviceInfo *device = NULL;
    int r = roster_find(service->roster, id, &exchange->diag, &device);
    if (r < 0)
        return r;
    bool is_local = roster_is_local(service->roster, device);
    if (!is_local || !streq(device->id, id))
        return diag_fail(&exchange->diag, -EINVAL, "%s is a class; name one device, such as %s", id,
                         is_local ? device->id : "cuda:0@NODE");
    r = scheduler_set_drained(service->scheduler, device, is_drained, &exchange->diag);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, describe_device(service, device));
}

int post_drain(Exchange *exchange) {
    return set_drained(exchange, true);
}

int post_resume(Exchange *exchange) {
    return set_drained(exchange, false);
}

/* A cursor counts this node's devices, and goes on with the store's own. */
static int add_remote(Exchange *exchange, Page page, int own_count, json_t *list) {
    const Service *service = exchange->service;
    json_t *items = json_object_get(list, "items");
    int room = page.limit - (int)json_array_size(items);
    Page rest = {page.after > own_count ? page.after - own_count : 0, room ? room : 1};
    json_auto_t *remote = NULL;
    int r =
        store_list_devices(service->store, service->identity.id, rest, &exchange->diag, &remote);
    if (r < 0)
        return r;

    const DeviceInfo *fallback = roster_device(service->roster, NULL);
    json_t *found = json_object_get(remote, "items");
    for (size_t i = 0; room && i < json_array_size(found); i++) {
        present_remote(service, fallback, json_array_get(found, i));
        json_array_append(items, json_array_get(found, i));
    }
    int64_t next = 0;
    if (room ? parse_int64(json_get_string(remote, "next", ""), &next) : json_array_size(found) > 0)
        json_object_set_new(list, "next", json_sprintf("%lld", (long long)next + own_count));
    return 0;
}

int list_devices(Exchange *exchange) {
    const Service *service = exchange->service;
    Page page;
    int r = exchange_page(exchange, &page);
    if (r < 0 || (r = roster_reload(service->roster, &exchange->diag)) < 0)
        return r;
    json_auto_t *list =
        json_pack("{s:[], s:n, s:s, s:o, s:o, s:O}", "items", "next", "node",
                  service->identity.name, "classes", roster_to_json(service->roster), "unavailable",
                  tuner_absences(service->tuner), "sandbox", tuner_sandbox(service->tuner));
    json_t *items = json_object_get(list, "items");
    int count = 0;
    for (const DeviceInfo *device; (device = tuner_device_at(service->tuner, count)); count++) {
        if (json_array_size(items) == (size_t)page.limit) {
            json_object_set_new(list, "next", json_sprintf("%d", count));
            return exchange_reply_json(exchange, MHD_HTTP_OK, TAKE(list));
        }
        if (count >= page.after)
            json_array_append_new(items, describe_device(service, device));
    }
    if (store_is_shared(service->store))
        r = add_remote(exchange, page, count, list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, TAKE(list));
}
