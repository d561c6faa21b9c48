/* Results that were measured elsewhere. */
#include "daemon/imports.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/json.h"
#include "daemon/routes/routes.h"

static const char *const outcome_names[IMPORT_OUTCOME_COUNT] = {"added", "unchanged", "skipped"};

static json_t *describe_item(const ImportedKernel *kernel, const ImportedResult *result) {
    static const char *const members[] = {"kernel", "name",   "device", "types",
                                          "shape",  "config", "time_ms"};
    json_auto_t *document = json_loads(result->document, 0, NULL);
    json_t *item = json_pack("{s:s, s:b, s:i}", "outcome", outcome_names[result->outcome],
                             "has_name", kernel->has_name, "trials", result->trials.count);
    for (size_t i = 0; i < COUNT_OF(members); i++)
        json_object_set(item, members[i], json_object_get(document, members[i]));
    return item;
}

static json_t *describe(const ImportedKernels *kernels) {
    int counts[IMPORT_OUTCOME_COUNT] = {0};
    json_t *reply = json_object(), *items = json_array();
    vec_each (kernel, kernels) {
        vec_each (result, &kernel->results) {
            counts[result->outcome]++;
            json_array_append_new(items, describe_item(kernel, result));
        }
    }
    for (int i = 0; i < IMPORT_OUTCOME_COUNT; i++)
        json_object_set_new(reply, outcome_names[i], json_integer(counts[i]));
    json_object_set_new(reply, "items", items);
    return reply;
}

int post_import(Exchange *exchange) {
    Diag *diag = &exchange->diag;
    size_t length = exchange->body_bytes;
    if (length > MOST_IMPORT_BYTES)
        return diag_fail(diag, -E2BIG, "an import takes at most %d MiB", MOST_IMPORT_BYTES >> 20);
    char *body = length ? mmap(NULL, length, PROT_READ, MAP_PRIVATE, exchange->spool, 0) : NULL;
    if (body == MAP_FAILED)
        return diag_fail(diag, -EIO, "cannot read the upload: %s", strerror(errno));
    CLEANUP(imports_done) Imports imports = {0};
    int r = imports_read(&imports, &exchange->caller, body, length, diag);
    if (body)
        munmap(body, length);
    if (r < 0 || (r = store_import(exchange->caller.store, &imports.kernels, diag)) < 0)
        return r;
    json_t *reply = describe(&imports.kernels);
    exchange->id = arena_strdup(&exchange->arena, imports.kernels.items->record.id);
    exchange->audit_detail =
        arena_format(&exchange->arena, "%lld added", (long long)json_get_int(reply, "added", 0));
    return exchange_reply_json(exchange, MHD_HTTP_OK, reply);
}
