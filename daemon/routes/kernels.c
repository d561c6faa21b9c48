#include <errno.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"
#include "tuner/check.h"

/* Only a check has `compile`. */
static int check_fields(Exchange *exchange, bool is_check) {
    static const char *const fields[] = {"compile", "source",  "name", "language",
                                         "files",   "options", NULL};
    const json_t *compile = json_get_given(exchange->body, "compile");
    if (is_check && compile && !json_is_boolean(compile))
        return diag_fail(&exchange->diag, -EINVAL, "compile must be true or false");
    return json_check_keys(exchange->body, "the request", fields + !is_check, &exchange->diag);
}

/* Only a source that has the word is worth checking twice. */
static bool calls_intrinsics(const json_t *body) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag unused = {0};
    Program *program;
    if (!strstr(json_get_string(body, "source", ""), "intrinsic") ||
        kernel_parse_body(&arena, body, &unused, &program) < 0)
        return false;
    const char *name = json_get_string(body, "name", NULL);
    int count = name ? 1 : program_kernel_count(program), r = 0;
    int64_t work = 0;
    for (int i = 0; i < count && r != -E2BIG; i++) {
        CLEANUP(arena_done) Arena own = {0};
        const Kernel *kernel;
        r = program_check_next(&own, program, name ?: program_kernel_name(program, i), &work,
                               &unused, &kernel);
        if (r == 0 && kernel->unsafe & UNSAFE_INTRINSIC)
            return true;
        diag_done(&unused);
    }
    return false;
}

bool awaits_compiler(const Exchange *exchange) {
    Handler *handler = exchange->route->handler;
    return (handler == post_kernel ||
            (handler == post_check && json_get_bool(exchange->body, "compile", false))) &&
           exchange->caller.role >= ROLE_NATIVE &&
           (is_foreign(exchange->body) || calls_intrinsics(exchange->body));
}

static int ask_compiler(Exchange *exchange, const Kernel *kernel, Diag *diag) {
    const char *text = json_get_string(exchange->body, "source", "");
    Host host = exchange_host(exchange);
    return tuner_check(exchange->service->tuner, &(KernelSource){kernel, text, strlen(text)}, &host,
                       diag);
}

/* Adds the kernel's document to `items`, or its faults to those that `diag` has. */
static int check_one(Exchange *exchange, const Program *program, const char *name, int64_t *work,
                     json_t *items) {
    Diag *diag = &exchange->diag;
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(diag_done) Diag own = {0};
    const Kernel *kernel;
    int r = program_check_next(&arena, program, name, work, &own, &kernel);
    if (r == 0 && json_get_bool(exchange->body, "compile", false) &&
        exchange->caller.role >= ROLE_NATIVE)
        r = ask_compiler(exchange, kernel, &own);
    if (r == 0)
        json_array_append_new(items, kernel_to_json(kernel));
    else if (!diag->message)
        diag_set(diag, "%s", diag_message(&own));
    vec_each (note, &own.notes)
        diag_note_in(diag, note->file, note->pos, "%s", note->message);
    return r;
}

int post_check(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    Diag *diag = &exchange->diag;
    Program *program = NULL;
    const char *name = NULL;
    int r = check_fields(exchange, true);
    if (r == 0 && json_get_bool(exchange->body, "compile", false))
        r = kernel_admit_language(&exchange->caller, exchange->body, diag);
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
        r = check_one(exchange, program, name, &work, items);
    Host host = exchange_host(exchange);
    for (int i = 0; i < count; i++) {
        if (i > 0 && host.should_stop(exchange))
            return -ECANCELED;
        int error = check_one(exchange, program, program_kernel_name(program, i), &work, items);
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
    int r = check_fields(exchange, false);
    if (r == 0)
        r = kernel_from_body(&arena, &exchange->caller, exchange->body, &exchange->diag, &source);
    /* Another node may have the toolkit that this one lacks. */
    if (r == 0 && (r = ask_compiler(exchange, source.kernel, &exchange->diag)) == -ENOENT)
        r = 0;
    if (r != 0)
        return r;
    CLEANUP(kernel_record_done) KernelRecord record = kernel_record(&source);
    if ((r = store_put_kernel(store, &record, &exchange->diag)) < 0)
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
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        json_object_del(json_array_get(items, i), "files");
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
