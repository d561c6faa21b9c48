/* Work on a kernel outside any job: one variant compiled or run, two compared, or a plan. */
#include "tuner/once.h"

#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"
#include "store/nodes.h"
#include "tuner/cluster.h"
#include "tuner/comparison.h"

enum { MOST_NODES_NAMED = 4 };

/* A class is a target too: the one that its devices get code for. */
static const DeviceInfo *class_named_as_target(const Exchange *exchange) {
    const char *name = json_get_string(exchange->body, "target", NULL);
    const DeviceInfo *device = name ? roster_device(exchange->service->roster, name) : NULL;
    return device && streq(device->class_slug, name) ? device : NULL;
}

int post_compile(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    const Service *service = exchange->service;
    Host host = exchange_host(exchange);
    KernelSource source;
    json_t *reply = NULL;
    int r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    if (r == 0)
        r = tuner_compile(service->tuner, &source, class_named_as_target(exchange), exchange->body,
                          &host, &exchange->diag, &reply);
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

/* Nodes do not talk to each other, so this says whom to ask instead. */
static int refuse_as_remote(Exchange *exchange, const char *class_slug) {
    const Service *service = exchange->service;
    json_auto_t *nodes = NULL;
    CLEANUP(text_done) Text names = {0};
    int r = store_find_relief(service->store, class_slug, service->identity.name, MOST_NODES_NAMED,
                              &exchange->diag, &nodes);
    for (size_t i = 0; i < json_array_size(nodes); i++)
        text_printf(&names, "%s%s", i ? ", " : "ask ", json_string_value(json_array_get(nodes, i)));
    return r < 0 ? r
                 : diag_fail(&exchange->diag, -EINVAL,
                             "runs and comparisons use the devices of the node that is asked, and "
                             "%s has none of class %s: %s",
                             service->identity.name, class_slug,
                             names.length ? names.data : "no live node has one to use");
}

/* A class, or no device at all, means one of this node's that is not drained. What names no device,
 * such as the interpreter, is left to the tuner. */
static int choose_device(Exchange *exchange, const Kernel *kernel) {
    const Service *service = exchange->service;
    const char *name = roster_own_id(service->roster, &exchange->arena,
                                     json_get_string(exchange->body, "device", NULL));
    const DeviceInfo *device = roster_device(service->roster, name ?: kernel_backend(kernel));
    if (!device || (!name && json_get_given(exchange->body, "device")))
        return 0;
    if (!roster_is_local(service->roster, device))
        return refuse_as_remote(exchange, device->class_slug);
    if (name && strchr(name, '@'))
        return diag_fail(&exchange->diag, -EINVAL,
                         "runs and comparisons use the devices of the node that is asked, and "
                         "%.200s is not one of %s's",
                         name, service->identity.name);
    bool takes_any = !name || !streq(name, device->id);
    const DeviceInfo *other = device;
    for (int i = 0; other; other = takes_any ? tuner_device_at(service->tuner, i++) : NULL)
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
    if (r < 0 || (r = choose_device(exchange, source.kernel)) < 0)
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
        (r = choose_device(exchange, source.kernel)) < 0 ||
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
