#include "daemon/submit.h"

#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/fit.h"
#include "daemon/kernel.h"
#include "store/demand.h"
#include "store/tokens.h"

typedef struct Asker {
    const TuneRequest *request;
    Roster *roster; /* NULL if the client measures */
} Asker;

/* Any device of the class could get the job, so what is fresh on any of them will do. */
static bool is_answered_by(const void *context, const json_t *result) {
    const Asker *asker = context;
    TuneRequest request = *asker->request;
    if (asker->roster)
        request.device = roster_judge(asker->roster, result) ?: request.device;
    return request_answered_by(&request, result) &&
           result_fits(result, json_object_get(request_canonical(&request), "shape"));
}

/* Only requests that are equal in every way are shared, so no project chooses anything for another.
 * Under @key, one job serves unequal shapes; and `force` asks for a measurement of one's own. */
static bool is_shareable(const TuneRequest *request) {
    return !request->force && request->arguments.kernel->keys.count == 0;
}

/* The kernel of a miss is stored already, and only its id is looked at. */
static int submit(Store *store, Roster *roster, const KernelRecord *kernel,
                  const TuneRequest *request, const ClientRequest *client, bool is_miss, Diag *diag,
                  json_t **ret_job, bool *ret_cached) {
    json_auto_t *identity = json_copy((json_t *)request_canonical(request));
    json_object_update(identity, (json_t *)request_key(request));
    Submission submission = {
        .key = {kernel->id, request->device->class_slug, request_key(request)},
        .request = request_canonical(request),
        .identity = identity,
        .priority = request_priority(request),
        .is_answered_by = is_answered_by,
        .context = &(Asker){request, client ? NULL : roster},
        .environment = client ? request->device->environment : NULL,
        .may_replace = !client && is_shareable(request) ? result_may_replace : NULL,
        .is_background = is_miss,
        .kernel = is_miss ? NULL : kernel,
        .attachment = client ? client->table : NULL,
    };
    return store_submit(store, &submission, diag, ret_job, ret_cached);
}

int submit_request(Store *store, Roster *roster, const KernelRecord *kernel,
                   const TuneRequest *request, const ClientRequest *client, Diag *diag,
                   json_t **ret_job, bool *ret_cached) {
    return submit(store, roster, kernel, request, client, false, diag, ret_job, ret_cached);
}

const DeviceInfo *submit_device(Roster *roster, const Kernel *kernel, const DeviceInfo *device) {
    return kernel->foreign ? roster_with_compiler(roster, device) : device;
}

/* Any token can make a miss, and so would choose the shape on which native code runs. */
static int admit_unasked(Store *store, const Kernel *kernel, Diag *diag) {
    bool has_roles = false;
    int r = kernel_is_native(kernel) ? store_has_tokens(store, diag, &has_roles) : 0;
    return has_roles ? diag_fail(diag, -EACCES,
                                 "a native kernel is tuned only when a token with that role asks")
                     : r;
}

static json_t *request_for(const json_t *miss) {
    const json_t *earlier = json_get_given(miss, "request");
    json_t *body = json_deep_copy(earlier ? earlier : json_object_get(miss, "problem"));
    if (!earlier)
        json_object_set(body, "shape", json_object_get(miss, "shape"));
    json_object_del(body, "force");
    json_object_set_new(body, "priority", json_integer(BACKGROUND_PRIORITY));
    return body;
}

static int queue_miss(Store *store, Roster *roster, const DeviceInfo *device, const json_t *miss,
                      Diag *diag, json_t **ret_job) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(request_freep) TuneRequest *request = NULL;
    json_auto_t *body = request_for(miss);
    const char *kernel = json_get_string(miss, "kernel", "");
    KernelSource source;
    int r = kernel_from_store(&arena, store, kernel, diag, &source);
    if (r < 0 || (r = admit_unasked(store, source.kernel, diag)) < 0 ||
        (r = request_parse(body, source.kernel, submit_device(roster, source.kernel, device), diag,
                           &request)) < 0)
        return r;
    return submit(store, roster, &(KernelRecord){kernel}, request, NULL, true, diag, ret_job,
                  &(bool){false});
}

int submit_miss(Store *store, Roster *roster, const DeviceInfo *device, Diag *diag) {
    json_auto_t *miss = NULL, *job = NULL;
    int r = store_next_miss(store, device->class_slug, diag, &miss);
    if (r < 0)
        return r;
    r = queue_miss(store_view(store, json_get_string(miss, "project", ""), UNLIMITED), roster,
                   device, miss, diag, &job);
    if (store_is_troubled(r))
        return r;
    if (job)
        log_at(LOG_INFO, "job %s: queued for a lookup of %s that missed",
               json_get_string(job, "id", ""), json_get_string(job, "name", ""));
    json_auto_t *refusal = job ? NULL : json_text(diag_message(diag));
    return store_answer_miss(store, json_get_int(miss, "id", 0), json_get_string(job, "id", NULL),
                             json_string_value(refusal), diag);
}
