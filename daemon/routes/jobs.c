#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/external/request.h"
#include "daemon/fit.h"
#include "daemon/kernel.h"
#include "daemon/lookup.h"
#include "daemon/routes/routes.h"
#include "daemon/submit.h"

void present_job(const Service *service, json_t *job, bool cached) {
    json_t *result = json_object_get(job, "result");
    if (json_is_object(result)) {
        index_witness(service->index, result);
        present_result(service, result);
    }
    if (json_is_null(json_object_get(job, "progress")))
        json_object_set_new(job, "progress",
                            json_pack("{s:s, s:i, s:i, s:n}", "phase", "queued", "trials", 0,
                                      "planned", 0, "best_ms"));
    bool awaits_device = streq(json_get_string(job, "state", ""), "queued") && !is_external(job);
    json_object_set_new(job, "reason",
                        awaits_device
                            ? roster_obstacle(service->roster, json_get_string(job, "device", ""))
                            : json_null());
    json_object_set_new(job, "cached", json_boolean(cached));
}

/* The job may be that of another shape with the same key. Its result supersedes a provisional. */
static void address_to_submitter(const json_t *receipt, json_t *job) {
    json_t *result = json_object_get(job, "result");
    json_t *provisional = json_object_get(receipt, "provisional");
    const json_t *shape = json_object_get(receipt, "shape");
    bool fits = json_is_object(result) && result_fits(result, shape);
    if (fits)
        result_refit(result, shape, "bucket");
    if (provisional)
        json_object_set(job, "provisional", fits ? result : provisional);
}

static int reply_with_job(Exchange *exchange, json_t *job, bool cached) {
    bool is_submission = exchange->route->handler == post_job;
    bool is_pending = is_submission && !job_has_ended(job);
    present_job(exchange->service, job, cached);
    if (is_submission)
        address_to_submitter(exchange->notes, job);
    exchange_reply_json(exchange, is_pending ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK, json_incref(job));
    if (is_submission)
        exchange_add_header(
            exchange, "Location",
            arena_format(&exchange->arena, "/v1/jobs/%s", json_get_string(job, "id", "")));
    return 0;
}

static int await_job(Exchange *exchange);
static int await_jobs(Exchange *exchange);

static int park_for_job(Exchange *exchange) {
    exchange->next = json_is_array(exchange->notes) ? await_jobs : await_job;
    exchange->next_lane = LANE_READ;
    watch_park(&exchange->watch, exchange->deadline_ns);
    return 0;
}

/* Answers with the job `exchange->id` once it has ended or the deadline has come. */
static int await_job(Exchange *exchange) {
    Watch *watch = &exchange->watch;
    if (!watch->watcher)
        watch_start(watch, exchange->service->watcher, exchange->connection, exchange->id, true);
    /* Before the read, so that the last answer shows what stopping did to the job. */
    bool is_last_look = watch->is_over || clock_now_ns() >= exchange->deadline_ns;
    json_auto_t *job = NULL;
    int r = store_get_job(exchange->caller.store, exchange->id, &exchange->diag, &job);
    if (r < 0)
        return r;
    if (is_last_look || job_has_ended(job))
        return reply_with_job(exchange, job, false);
    exchange->next = park_for_job;
    return 0;
}

/* The same for all the jobs whose receipts are in `notes`. It watches the first that is pending. */
static int await_jobs(Exchange *exchange) {
    Watch *watch = &exchange->watch;
    bool is_last_look = watch->is_over || clock_now_ns() >= exchange->deadline_ns;
    bool is_pending = false;
    json_auto_t *items = json_array();
    for (size_t i = 0; i < json_array_size(exchange->notes); i++) {
        const json_t *receipt = json_array_get(exchange->notes, i);
        const char *id = json_get_string(receipt, "id", "");
        json_auto_t *job = NULL;
        watch_done(watch);
        watch_start(watch, exchange->service->watcher, exchange->connection, id, true);
        int r = store_get_job(exchange->caller.store, id, &exchange->diag, &job);
        if (r < 0)
            return r;
        is_pending |= !job_has_ended(job);
        if (is_pending && !is_last_look) {
            exchange->next = park_for_job;
            return 0;
        }
        present_job(exchange->service, job, json_get_bool(receipt, "cached", false));
        address_to_submitter(receipt, job);
        json_array_append(items, job);
    }
    return exchange_reply_json(exchange, is_pending ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK,
                               json_pack("{s:O, s:n}", "items", items, "next"));
}

int get_job(Exchange *exchange) {
    return exchange_deadline(exchange) ?: await_job(exchange);
}

static bool is_in_space(const void *space, const json_t *result) {
    return client_space_has((ClientSpace *)space, json_object_get(result, "config"));
}

/* What to use until the job has ended; null if nothing legal is found at once. `space` is NULL
 * unless the client measures. */
static int find_provisional(Exchange *exchange, const json_t *job, const TuneRequest *request,
                            ClientSpace *space, json_t **ret_result) {
    const json_t *shape = json_object_get(request_canonical(request), "shape");
    Question question = {
        {json_get_string(job, "kernel", ""), request->device->class_slug, request_key(request)},
        shape,
        REVISION_NEWEST,
        true,
        space ? is_in_space : NULL,
        space};
    int r = question_answer(exchange->service, exchange->caller.store, &question, &exchange->diag,
                            ret_result);
    if (r != -ENOENT)
        return r;
    json_t *result = space ? json_pack("{s:o, s:{}, s:n}", "config", client_space_default(space),
                                       "schedule", "launch")
                           : result_by_default(request);
    json_object_update_new(
        result, json_pack("{s:s, s:s, s:O, s:s}", "match", "default", "kernel", question.key.kernel,
                          "name", json_object_get(job, "name"), "device", question.key.device));
    json_object_update_new(result, json_deep_copy(request_key(request)));
    json_object_set_new(result, "shape", json_deep_copy(shape));
    *ret_result = result ? result : json_null();
    return 0;
}

/* A receipt is {id, cached, shape, provisional?}. */
static int place(Exchange *exchange, const KernelRecord *kernel, const TuneRequest *request,
                 const ClientRequest *client, bool takes_nearest, json_t **ret_job,
                 json_t **ret_receipt) {
    json_auto_t *job = NULL;
    json_t *provisional = NULL;
    bool cached = false;
    int64_t revision = 0;
    int r = *exchange->caller.token
                ? store_get_revision(exchange->caller.store, &exchange->diag, &revision)
                : 0;
    if (r == 0)
        r = submit_request(exchange->caller.store, exchange->service->roster, kernel, request,
                           client, &exchange->diag, &job, &cached);
    if (r == 0 && takes_nearest)
        r = find_provisional(exchange, job, request, client ? client->space : NULL, &provisional);
    if (r < 0)
        return r;
    *ret_receipt = json_pack("{s:O, s:b, s:O, s:o*}", "id", json_object_get(job, "id"), "cached",
                             cached, "shape", json_object_get(request_canonical(request), "shape"),
                             "provisional", provisional);
    exchange->id = arena_strdup(&exchange->arena, json_get_string(job, "id", ""));
    exchange->audit_detail =
        arena_format(&exchange->arena, "%.100s", json_get_string(job, "name", ""));
    /* A copy of another project's result is a change, though it is answered from the cache. */
    exchange->is_routine =
        cached && json_get_int(json_object_get(job, "result"), "revision", 0) <= revision;
    *ret_job = TAKE(job);
    return 0;
}

static int submit(Exchange *exchange, const KernelRecord *kernel, const TuneRequest *request,
                  const ClientRequest *client, bool takes_nearest) {
    json_auto_t *job = NULL;
    int r = place(exchange, kernel, request, client, takes_nearest, &job, &exchange->notes);
    if (r < 0)
        return r;
    bool cached = json_get_bool(exchange->notes, "cached", false);
    if (cached || clock_now_ns() >= exchange->deadline_ns)
        return reply_with_job(exchange, job, cached);
    exchange->next = await_job;
    exchange->next_lane = LANE_READ;
    return 0;
}

static int post_external_job(Exchange *exchange, bool takes_nearest) {
    CLEANUP(client_request_freep) ClientRequest *request = NULL;
    int r = client_request_admit(exchange->caller.store, exchange->body, &exchange->diag, &request);
    if (r != 0)
        return r;
    CLEANUP(kernel_record_done) KernelRecord record = client_request_record(request);
    return submit(exchange, &record, request->tune, request, takes_nearest);
}

typedef VEC(TuneRequest *) Requests;

static void requests_done(Requests *requests) {
    vec_each (request, requests)
        request_free(*request);
}

static int admit_for_all(Exchange *exchange, const Kernel *kernel, Requests *requests) {
    Roster *roster = exchange->service->roster;
    Diag *diag = &exchange->diag;
    Host host = exchange_host(exchange);
    const char *backend = kernel_backend(kernel);
    int r = roster_reload(roster, diag);
    if (r < 0)
        return r;
    DeviceList classes = roster_live_classes(roster, backend, &exchange->arena);
    vec_each (device, &classes) {
        TuneRequest *request = NULL;
        r = request_admit(exchange->body, kernel, submit_device(roster, kernel, *device), &host,
                          diag, &request);
        if (r < 0)
            return r;
        vec_push(&exchange->arena, requests, request);
    }
    return classes.count ? 0
                         : diag_fail(diag, -ENOENT, "no live node has %s %s device",
                                     backend ? "a" : "any", backend ? backend : "kind of");
}

/* One job for each class; or none, if the request is wrong for any. */
static int post_job_for_all(Exchange *exchange, const KernelSource *source, bool takes_nearest) {
    CLEANUP(requests_done) Requests requests = {0};
    int r = admit_for_all(exchange, source->kernel, &requests);
    if (r < 0)
        return r;
    CLEANUP(kernel_record_done) KernelRecord record = kernel_record(source);
    exchange->notes = json_array();
    bool is_routine = true;
    vec_each (request, &requests) {
        json_auto_t *job = NULL, *receipt = NULL;
        r = place(exchange, &record, *request, NULL, takes_nearest, &job, &receipt);
        if (r < 0)
            return r;
        json_array_append(exchange->notes, receipt);
        exchange->is_routine = is_routine &= exchange->is_routine;
    }
    exchange->next = await_jobs;
    exchange->next_lane = LANE_READ;
    return 0;
}

int post_job(Exchange *exchange) {
    CLEANUP(arena_done) Arena arena = {0};
    CLEANUP(request_freep) TuneRequest *request = NULL;
    const Service *service = exchange->service;
    const json_t *body = exchange->body;
    Diag *diag = &exchange->diag;
    Host host = exchange_host(exchange);
    KernelSource source = {0};
    const char *device_name = NULL;
    const DeviceInfo *device = NULL;

    bool takes_nearest = false;
    /* The query is checked first, so that a request which is refused keeps no kernel. */
    int r = exchange_deadline(exchange) ?: read_match(exchange, &takes_nearest);
    if (r == 0 && is_external(body))
        return post_external_job(exchange, takes_nearest);
    if (r == 0)
        r = kernel_from_body(&arena, &exchange->caller, body, diag, &source);
    if (r == 0)
        r = member_string(body, "device", diag, &device_name);
    if (r == 0 && device_name && streq(device_name, "all"))
        return post_job_for_all(exchange, &source, takes_nearest);
    if (r == 0)
        r = roster_find_afresh(service->roster, device_name ?: kernel_backend(source.kernel), diag,
                               &device);
    if (r == 0)
        r = request_admit(body, source.kernel,
                          submit_device(service->roster, source.kernel, device), &host, diag,
                          &request);
    if (r != 0)
        return r;
    CLEANUP(kernel_record_done) KernelRecord record = kernel_record(&source);
    return submit(exchange, &record, request, NULL, takes_nearest);
}

int cancel_job(Exchange *exchange) {
    json_auto_t *job = NULL;
    int r = store_cancel(exchange->caller.store, exchange->id, &exchange->diag, &job);
    return r < 0 ? r : reply_with_job(exchange, job, false);
}

int list_jobs(Exchange *exchange) {
    static const char *const states[] = {"queued", "running", "done", "failed", "cancelled", NULL};
    const char *state = NULL;
    Page page;
    json_t *list = NULL;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = exchange_choice(exchange, "state", states, &state);
    if (r == 0)
        r = store_list_jobs(exchange->caller.store, state, page, &exchange->diag, &list);
    if (r < 0)
        return r;
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        present_job(exchange->service, json_array_get(items, i), false);
    return exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
