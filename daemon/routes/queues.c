/* How much work each class of devices has, for those who start and stop nodes by it. */
#include "base/json.h"
#include "daemon/routes/routes.h"
#include "store/census.h"

static json_t *find_queue(const json_t *queues, const char *class) {
    size_t i;
    json_t *queue;
    json_array_foreach (queues, i, queue)
        if (streq(json_get_string(queue, "device", ""), class))
            return queue;
    return NULL;
}

/* To a scaler, a figure that is missing is an error and not a 0. */
static json_t *ensure_queue(json_t *queues, const char *class) {
    json_t *queue = find_queue(queues, class);
    if (!queue) {
        queue = census_row(class, 0, 0, 0);
        json_array_append_new(queues, queue);
    }
    return queue;
}

int describe_queues(const Service *service, Diag *diag, json_t **ret_queues) {
    json_t *queues;
    int r = store_take_census(service->store, diag, &queues);
    if (r < 0)
        return r;
    json_auto_t *classes = roster_to_json(service->roster);
    for (size_t i = 0; i < json_array_size(classes); i++)
        ensure_queue(queues, json_get_string(json_array_get(classes, i), "class", ""));
    *ret_queues = queues;
    return 0;
}

int list_queues(Exchange *exchange) {
    const char *wanted = exchange_query(exchange, "device");
    json_auto_t *queues = NULL;
    int r = describe_queues(exchange->service, &exchange->diag, &queues);
    if (r < 0)
        return r;
    const DeviceInfo *device = wanted ? roster_device(exchange->service->roster, wanted) : NULL;
    json_t *items =
        wanted ? json_pack("[O]", ensure_queue(queues, device ? device->class_slug : wanted))
               : json_incref(queues);
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:o, s:n}", "items", items, "next"));
}
