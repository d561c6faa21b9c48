#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"
#include "tuner/request.h"

/* NULL if this node has no such device. */
static const DeviceInfo *local_device(const Service *service, const char *name) {
    CLEANUP(diag_done) Diag diag = {0};
    const DeviceInfo *device;
    return tuner_find_device(service->tuner, name, &diag, &device) == 0 ? device : NULL;
}

void present_result(const Service *service, json_t *result) {
    const DeviceInfo *device = local_device(service, json_get_string(result, "device", ""));
    bool stale = device && !streq(device->environment, json_get_string(result, "environment", ""));
    json_object_set_new(result, "match", json_string("exact"));
    json_object_set_new(result, "stale", json_boolean(stale));
}

int check_match(Exchange *exchange) {
    return exchange_choice(exchange, "match", (const char *const[]){"exact", NULL}, NULL);
}

static char *trim(char *text) {
    text += strspn(text, " ");
    for (size_t length = strlen(text); length > 0 && text[length - 1] == ' ';)
        text[--length] = '\0';
    return text;
}

/* Turns the parameter "M=512,N=64" into the member {"M": "512", "N": "64"} of `lookup`. */
static int add_pairs(Exchange *exchange, const char *parameter, json_t *lookup) {
    const char *text = exchange_query(exchange, parameter);
    json_t *pairs = json_object();
    json_object_set_new(lookup, parameter, pairs);
    for (char *rest = text ? arena_strdup(&exchange->arena, text) : NULL; rest;) {
        char *value = trim(strsep(&rest, ","));
        if (!*value)
            continue;
        const char *name = trim(strsep(&value, "="));
        if (!value)
            return diag_fail(&exchange->diag, -EINVAL,
                             "\"%s\" is a list of NAME=VALUE, which \"%.100s\" is not", parameter,
                             name);
        if (json_object_get(pairs, name))
            return diag_fail(&exchange->diag, -EINVAL, "\"%s\" gives %.100s twice", parameter,
                             name);
        json_object_set_new(pairs, name, json_string(trim(value)));
    }
    return 0;
}

static int read_lookup(Exchange *exchange, json_t **ret_lookup) {
    json_auto_t *lookup = json_pack("{s:s*, s:s*}", "cache", exchange_query(exchange, "cache"),
                                    "workload", exchange_query(exchange, "workload"));
    int r = add_pairs(exchange, "shape", lookup);
    if (r == 0)
        r = add_pairs(exchange, "types", lookup);
    if (r == 0)
        r = add_pairs(exchange, "pin", lookup);
    if (r == 0)
        *ret_lookup = TAKE(lookup);
    return r;
}

static int reply_with_result(Exchange *exchange, json_t *result) {
    present_result(exchange->service, result);
    CLEANUP(freep) char *text = json_canonical(result);
    Digest digest = hash_bytes(text, strlen(text));
    const char *tag = arena_format(&exchange->arena, "\"%.32s\"", digest.hex);
    const char *known = exchange_header(exchange, "If-None-Match");
    bool unchanged = known && (streq(known, "*") || strstr(known, tag));
    /* libmicrohttpd sends no body with a 304. */
    exchange_reply_json(exchange, unchanged ? MHD_HTTP_NOT_MODIFIED : MHD_HTTP_OK,
                        json_incref(result));
    exchange_add_header(exchange, "ETag", tag);
    exchange_add_header(exchange, "Cache-Control", "no-cache");
    return 0;
}

static int look_up(Exchange *exchange, const Kernel *kernel, const json_t *lookup) {
    const Service *service = exchange->service;
    Diag *diag = &exchange->diag;
    /* The store may hold results for a class that this node lacks. */
    const char *device_name = exchange_query(exchange, "device");
    const DeviceInfo *device = local_device(service, device_name);
    if (!device && !device_name)
        return diag_fail(diag, -EINVAL,
                         "this node has no devices, so \"device\" must name a class");
    json_auto_t *problem = NULL, *result = NULL;
    int r = lookup_key(lookup, kernel, device, diag, &problem);
    if (r < 0)
        return r;

    ResultKey key = {kernel->id.hex, device ? device->class_slug : device_name, problem};
    r = store_get_result(service->store, &key, diag, &result);
    if (r != -ENOENT)
        return r < 0 ? r : reply_with_result(exchange, result);
    diag_set(diag, "%s has no result for that shape on %.100s%s", kernel->name, key.device,
             device ? "" : ", which is not a device of this node");
    return exchange_refuse(exchange, PROBLEM_CACHE_MISS);
}

int get_best(Exchange *exchange) {
    const char *name = exchange_query(exchange, "kernel");
    if (!name)
        return diag_fail(&exchange->diag, -EINVAL, "the query needs \"kernel\", an id or a name");
    json_auto_t *lookup = NULL;
    int r = check_match(exchange);
    if (r == 0)
        r = read_lookup(exchange, &lookup);
    if (r < 0)
        return r;

    CLEANUP(arena_done) Arena arena = {0};
    KernelSource source;
    r = kernel_from_store(&arena, exchange->service->store, name, &exchange->diag, &source);
    if (r == -ENOENT)
        return exchange_refuse(exchange, PROBLEM_UNKNOWN_KERNEL);
    return r < 0 ? r : look_up(exchange, source.kernel, lookup);
}

int list_results(Exchange *exchange) {
    const Service *service = exchange->service;
    const char *history = NULL;
    Page page;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = exchange_choice(exchange, "history", (const char *const[]){"true", "false", NULL},
                            &history);
    if (r != 0)
        return r;

    const char *device_name = exchange_query(exchange, "device");
    const DeviceInfo *device = device_name ? local_device(service, device_name) : NULL;
    ResultFilter filter = {.kernel = exchange_query(exchange, "kernel"),
                           .device = device ? device->class_slug : device_name,
                           .history = history && streq(history, "true")};
    json_t *list;
    r = store_list_results(service->store, &filter, page, &exchange->diag, &list);
    if (r < 0)
        return r;
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        present_result(service, json_array_get(items, i));
    return exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
