#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/json.h"
#include "daemon/kernel.h"
#include "daemon/routes/routes.h"
#include "tuner/request.h"

static const double longest_wait_seconds = 3600;

void present_job(const Service *service, json_t *job, bool cached) {
    json_t *result = json_object_get(job, "result");
    if (json_is_object(result))
        present_result(service, result);
    if (json_is_null(json_object_get(job, "progress")))
        json_object_set_new(job, "progress",
                            json_pack("{s:s, s:i, s:i, s:n}", "phase", "queued", "trials", 0,
                                      "planned", 0, "best_ms"));
    json_object_set_new(job, "cached", json_boolean(cached));
}

static int reply_with_job(Exchange *exchange, json_t *job, bool cached) {
    bool is_submission = exchange->route->handler == post_job;
    bool is_pending = is_submission && !job_has_ended(job);
    present_job(exchange->service, job, cached);
    exchange_reply_json(exchange, is_pending ? MHD_HTTP_ACCEPTED : MHD_HTTP_OK, json_incref(job));
    if (is_submission)
        exchange_add_header(
            exchange, "Location",
            arena_format(&exchange->arena, "/v1/jobs/%s", json_get_string(job, "id", "")));
    return 0;
}

static int read_deadline(Exchange *exchange) {
    const char *text = exchange_query(exchange, "wait");
    char *end = NULL;
    double seconds = text ? strtod(text, &end) : 0;
    if (text && (*end || !(seconds >= 0)))
        return diag_fail(&exchange->diag, -EINVAL,
                         "\"wait\" must be a number of seconds, not \"%.100s\"", text);
    exchange->deadline_ns = clock_deadline_ns(fmin(seconds, longest_wait_seconds));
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
    int r = store_get_job(exchange->service->store, exchange->id, &exchange->diag, &job);
    if (r < 0)
        return r;
    if (is_last_look || job_has_ended(job))
        return reply_with_job(exchange, job, false);
    exchange->next = await_job;
    watch_park(watch, exchange->deadline_ns);
    return 0;
}

int get_job(Exchange *exchange) {
    exchange->next = await_job;
    return read_deadline(exchange);
}

static bool is_answered_by(const void *request, const json_t *result) {
    return request_answered_by(request, result);
}

static int submit(Exchange *exchange, const KernelSource *source, const DeviceInfo *device,
                  const TuneRequest *request) {
    Store *store = exchange->service->store;
    Submission submission = {
        .key = {source->kernel->id.hex, device->class_slug, request_key(request)},
        .request = request_canonical(request),
        .priority = request_priority(request),
        .is_answered_by = is_answered_by,
        .context = request,
    };
    json_auto_t *job = NULL;
    bool cached = false;
    int r = kernel_keep(store, source, &exchange->diag);
    if (r == 0)
        r = store_submit(store, &submission, &exchange->diag, &job, &cached);
    if (r < 0)
        return r;
    if (cached || clock_now_ns() >= exchange->deadline_ns)
        return reply_with_job(exchange, job, cached);
    exchange->id = arena_strdup(&exchange->arena, json_get_string(job, "id", ""));
    exchange->next = await_job;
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

    int r = read_deadline(exchange);
    if (r == 0)
        r = check_match(exchange);
    if (r == 0)
        r = kernel_from_body(&arena, service->store, body, diag, &source);
    if (r == 0)
        r = member_string(body, "device", diag, &device_name);
    if (r == 0)
        r = tuner_find_device(service->tuner, device_name, diag, &device);
    if (r == 0)
        r = request_admit(body, source.kernel, device, &host, diag, &request);
    return r != 0 ? r : submit(exchange, &source, device, request);
}

int cancel_job(Exchange *exchange) {
    json_auto_t *job = NULL;
    int r = store_cancel(exchange->service->store, exchange->id, &exchange->diag, &job);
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
        r = store_list_jobs(exchange->service->store, state, page, &exchange->diag, &list);
    if (r < 0)
        return r;
    const json_t *items = json_object_get(list, "items");
    for (size_t i = 0; i < json_array_size(items); i++)
        present_job(exchange->service, json_array_get(items, i), false);
    return exchange_reply_json(exchange, MHD_HTTP_OK, list);
}

int list_trials(Exchange *exchange) {
    Page page;
    json_t *list = NULL;
    int r = exchange_page(exchange, &page);
    if (r == 0)
        r = store_list_trials(exchange->service->store, exchange->id, page, &exchange->diag, &list);
    return r < 0 ? r : exchange_reply_json(exchange, MHD_HTTP_OK, list);
}
