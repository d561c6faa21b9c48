/* The table of targets, and target records. */
#include <errno.h>

#include "base/json.h"
#include "compiler/front/records.h"
#include "compiler/target/record.h"
#include "daemon/routes/routes.h"

int list_targets(Exchange *exchange) {
    Page page;
    int r = exchange_page(exchange, &page);
    if (r < 0)
        return r;
    json_t *items = json_array(), *next = NULL;
    for (int i = 0; !next && target_at(i); i++) {
        if (json_array_size(items) == (size_t)page.limit)
            next = json_sprintf("%d", i);
        else if (i >= page.after)
            json_array_append_new(items, target_describe(target_at(i)));
    }
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:o, s:o?}", "items", items, "next", next));
}

int get_target(Exchange *exchange) {
    Target *target;
    int r = target_select(&exchange->arena, exchange->id, &exchange->diag, &target);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, target_describe(target));
}

int check_targets(Exchange *exchange) {
    static const char *const keys[] = {"source", NULL};
    CLEANUP(arena_done) Arena arena = {0};
    Diag *diag = &exchange->diag;
    const json_t *source = json_object_get(exchange->body, "source");
    TargetRecords records;
    int r = json_check_keys(exchange->body, "a request to check targets", keys, diag);
    if (r < 0)
        return r;
    if (!json_is_string(source))
        return diag_fail(diag, -EINVAL, "source must be a string of target records");
    r = records_parse(&arena, json_string_value(source), json_string_length(source), diag,
                      &records);
    if (r < 0)
        return r;
    json_t *items = json_array();
    vec_each (record, &records) {
        json_t *item = json_pack("{s:s}", "record", (*record)->symbol);
        json_object_update_new(item, target_describe((*record)->target));
        json_array_append_new(items, item);
    }
    return exchange_reply_json(exchange, MHD_HTTP_OK, json_pack("{s:o}", "items", items));
}
