/* The lists of results, and of the lookups that found none. */
#include "daemon/lookup.h"
#include "daemon/routes/routes.h"
#include "store/demand.h"

/* A client that measures may well call its device "cpu", so the name counts as it stands too. */
static ResultFilter read_filter(const Exchange *exchange) {
    const char *name = exchange_query(exchange, "device");
    const DeviceInfo *device = name ? local_device(exchange->service, name) : NULL;
    return (ResultFilter){.kernel = exchange_query(exchange, "kernel"),
                          .device = device ? device->class_slug : name,
                          .label = name};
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

    ResultFilter filter = read_filter(exchange);
    filter.history = history && streq(history, "true");
    json_t *list;
    r = store_list_results(exchange->caller.store, &filter, page, &exchange->diag, &list);
    if (r < 0)
        return r;
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        present_result(service, json_array_get(items, i));
    return exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int list_misses(Exchange *exchange) {
    Page page;
    int r = exchange_page(exchange, &page);
    if (r != 0)
        return r;
    /* Only for the first page, so that the later ones shift as little as they can. */
    if (page.after == 0)
        tally_flush(exchange->service->tally);
    ResultFilter filter = read_filter(exchange);
    json_t *list;
    r = store_list_misses(exchange->caller.store, &filter, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
