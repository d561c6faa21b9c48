/* The lists of results, and of the lookups that found none. */
#include <errno.h>

#include "daemon/lookup.h"
#include "daemon/query.h"
#include "daemon/routes/routes.h"
#include "store/demand.h"

/* A client that measures may well call its device "cpu", so the name counts as it stands too. */
static ResultFilter read_filter(const Exchange *exchange) {
    const char *name = exchange_query(exchange, "device");
    const DeviceInfo *device = name ? roster_device(exchange->service->roster, name) : NULL;
    return (ResultFilter){.kernel = exchange_query(exchange, "kernel"),
                          .device = device ? device->class_slug : name,
                          .label = name};
}

static int read_history(Exchange *exchange, ResultFilter *filter) {
    const char *history = NULL, *revision = exchange_query(exchange, "history_of");
    if (revision && (!parse_int64(revision, &filter->history_of) || filter->history_of < 1))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"history_of\" must be a result's revision, not \"%.100s\"", revision);
    int r = exchange_choice(exchange, "history", (const char *const[]){"true", "false", NULL},
                            &history);
    filter->history = history ? streq(history, "true") : revision != NULL;
    return r;
}

/* A value that reads as JSON is that number, boolean or string. The exchange owns the shape. */
static int read_shape(Exchange *exchange, ResultFilter *filter) {
    const char *pairs = exchange_query(exchange, "shape");
    if (!pairs)
        return 0;
    json_t *shape = exchange->notes = json_object(), *text;
    int r = query_read_pairs("shape", pairs, &exchange->diag, shape);
    const char *name;
    json_object_foreach (shape, name, text) {
        json_t *value = json_loads(json_string_value(text), JSON_DECODE_ANY, NULL);
        if (value)
            json_object_set_new(shape, name, value);
    }
    filter->shape = shape;
    return r;
}

int list_results(Exchange *exchange) {
    const Service *service = exchange->service;
    ResultFilter filter = read_filter(exchange);
    const char *order = NULL;
    Page page;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = exchange_choice(exchange, "order", (const char *const[]){"oldest", "newest", NULL},
                            &order);
    if (r == 0)
        r = read_history(exchange, &filter) ?: read_shape(exchange, &filter);
    if (r != 0)
        return r;

    filter.newest_first = order && streq(order, "newest");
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
