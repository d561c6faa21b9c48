#include <errno.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"

static int check_fields(Exchange *exchange) {
    static const char *const fields[] = {"source", "name", "language", NULL};
    return json_check_keys(exchange->body, "the request", fields, &exchange->diag);
}

/* Adds the kernel's document to `items`, or its faults to those that `diag` has. */
static int check_one(const Program *program, const char *name, int64_t *work, Diag *diag,
                     json_t *items) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag own = {0};
    const Kernel *kernel;
    int r = program_check_next(&arena, program, name, work, &own, &kernel);
    if (r == 0)
        json_array_append_new(items, kernel_to_json(kernel));
    else if (!diag->message)
        diag_set(diag, "%s", diag_message(&own));
    vec_each (note, &own.notes)
        diag_note(diag, note->pos, "%s", note->message);
    return r;
}

int post_check(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    Diag *diag = &exchange->diag;
    Program *program = NULL;
    const char *name = NULL;
    int r = check_fields(exchange);
    if (r == 0)
        r = member_string(exchange->body, "name", diag, &name);
    if (r == 0)
        r = kernel_parse_body(&arena, exchange->body, diag, &program);
    if (r < 0)
        return r;

    json_auto_t *items = json_array();
    int count = name ? 0 : program_kernel_count(program);
    int64_t work = 0;
    if (count == 0)
        r = check_one(program, name, &work, diag, items);
    Host host = exchange_host(exchange);
    for (int i = 0; i < count; i++) {
        if (i > 0 && host.should_stop(exchange))
            return -ECANCELED;
        int error = check_one(program, program_kernel_name(program, i), &work, diag, items);
        r = r < 0 ? r : error;
        if (error == -E2BIG)
            break;
    }
    if (r < 0)
        return r;
    return exchange_reply_json(exchange, MHD_HTTP_OK,
                               json_pack("{s:O, s:n}", "items", items, "next"));
}

int post_kernel(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    Store *store = exchange->caller.store;
    KernelSource source;
    int r = check_fields(exchange);
    if (r == 0)
        r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    if (r == 0)
        r = kernel_keep(store, &source, &exchange->diag);
    if (r != 0)
        return r;
    exchange->id = arena_strdup(&exchange->arena, source.kernel->id.hex);
    exchange->audit_detail = arena_format(&exchange->arena, "%.100s", source.kernel->name);
    return exchange_reply_json(exchange, MHD_HTTP_OK, kernel_to_json(source.kernel));
}

int get_kernel(Exchange *exchange) {
    json_t *kernel;
    int r = store_get_kernel(exchange->caller.store, exchange->id, &exchange->diag, &kernel);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, kernel);
}

int list_kernels(Exchange *exchange) {
    Page page;
    json_t *list = NULL;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = store_list_kernels(exchange->caller.store, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
