/* Work on a kernel outside any job: one variant compiled or run, two compared, or a plan. */
#include "tuner/once.h"

#include <errno.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/lookup.h"
#include "daemon/routes/routes.h"
#include "tuner/cluster.h"
#include "tuner/comparison.h"

int post_compile(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    const Service *service = exchange->service;
    Host host = exchange_host(exchange);
    KernelSource source;
    json_t *reply = NULL;
    int r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    if (r == 0)
        r = tuner_compile(service->tuner, &source, exchange->body, &host, &exchange->diag, &reply);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, reply);
}

/* The kernel comes with the exchange, since the tuner passes on only the host's context. */
static json_t *find_result(void *context, const DeviceInfo *device, const json_t *problem) {
    const Exchange *exchange = context;
    CLEANUP(diag_done) Diag diag = {0};
    ResultKey key = {exchange->id, device->class_slug, problem};
    json_t *result;
    return store_get_result(exchange->caller.store, &key, REVISION_NEWEST, &diag, &result) == 0
               ? result
               : NULL;
}

/* A class, or no device at all, means one that is not drained. */
static int avoid_drained(Exchange *exchange) {
    const Service *service = exchange->service;
    const char *name = json_get_string(exchange->body, "device", NULL);
    const DeviceInfo *device = local_device(service, name), *other;
    if (!device || !scheduler_view(service->scheduler, device).is_drained)
        return 0;
    bool takes_any = !name || !streq(name, device->id);
    for (int i = 0; takes_any && (other = tuner_device_at(service->tuner, i)); i++)
        if (streq(other->class_slug, device->class_slug) &&
            !scheduler_view(service->scheduler, other).is_drained)
            return json_object_set_new(exchange->body, "device", json_string(other->id));
    return diag_fail(&exchange->diag, -ENODEV, "%s is drained", device->id);
}

int post_run(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    const Service *service = exchange->service;
    KernelSource source;
    int r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    if (r < 0 || (r = avoid_drained(exchange)) < 0)
        return r;
    exchange->id = arena_strdup(&exchange->arena, source.kernel->id.hex);
    Host host = exchange_host(exchange);
    json_t *reply;
    r = tuner_run(service->tuner, &source, exchange->body, &host, find_result, &exchange->diag,
                  &reply);
    if (r == -EDOM) {
        exchange->printed = arena_strdup(&exchange->arena, json_get_string(reply, "printed", ""));
        json_decref(reply);
    }
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, reply);
}

int post_comparison(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    Tuner *tuner = exchange->service->tuner;
    Diag *diag = &exchange->diag;
    KernelSource source;
    const char *name;
    const DeviceInfo *device;
    int r = comparison_has_artifact(exchange->body)
                ? caller_require(&exchange->caller, ROLE_NATIVE, "running an artifact", diag)
                : 0;
    if (r < 0 ||
        (r = kernel_from_body(&arena, &exchange->caller, exchange->body, diag, &source)) < 0 ||
        (r = avoid_drained(exchange)) < 0 ||
        (r = member_string(exchange->body, "device", diag, &name)) < 0 ||
        (r = tuner_find_device(tuner, name, diag, &device)) < 0)
        return r;
    exchange->id = arena_strdup(&exchange->arena, source.kernel->id.hex);
    Host host = exchange_host(exchange);
    json_t *reply;
    r = tuner_compare(tuner, &source, device, exchange->body, &host, diag, &reply);
    if (r == -EILSEQ || r == -ENODATA)
        return exchange_refuse(exchange,
                               r == -EILSEQ ? PROBLEM_WRONG_OUTPUT : PROBLEM_UNKNOWN_ARTIFACT);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, reply);
}

int post_plan(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    Host host = exchange_host(exchange);
    KernelSource source;
    json_t *reply = NULL;
    int r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    if (r == 0)
        r = cluster_plan(source.kernel, exchange->body, &host, &exchange->diag, &reply);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, reply);
}
