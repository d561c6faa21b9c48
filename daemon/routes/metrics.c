/* Prometheus's view: the counts of metrics.h, and the state of things now. */
#include "daemon/metrics.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/json.h"
#include "daemon/routes/routes.h"

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void print_one(Text *out, const char *name, const char *type, const char *help,
                      double value) {
    metrics_print_heading(out, name, type, help);
    metrics_print_sample(out, name, NULL, value);
}

static double resident_bytes(void) {
    char line[128] = "";
    FILE *file = fopen("/proc/self/statm", "re");
    const char *second = file && fgets(line, sizeof line, file) ? strchr(line, ' ') : NULL;
    if (file)
        fclose(file);
    return second ? strtod(second, NULL) * getpagesize() : 0;
}

static void print_process(const Service *service, Text *out) {
    metrics_print_heading(out, "tunerd_build_info", "gauge", "The release, as a label.");
    metrics_print_sample(out, "tunerd_build_info", LABELS("version", TUNERD_VERSION), 1);
    print_one(out, "process_cpu_seconds_total", "counter", "Processor time, without the workers.",
              (double)clock() / CLOCKS_PER_SEC);
    print_one(out, "process_resident_memory_bytes", "gauge", "Memory, without the workers.",
              resident_bytes());
    print_one(out, "tunerd_lookup_memory_bytes", "gauge", "Of that, results held for lookups.",
              (double)index_bytes(service->index));
    const json_t *sandbox = tuner_sandbox(service->tuner);
    print_one(out, "tunerd_sandbox_up", "gauge", "Whether workers have all of their sandbox.",
              json_get_bool(sandbox, "seccomp", false) && !json_get_given(sandbox, "gap"));
}

static void print_devices(const Service *service, Text *out) {
    metrics_print_heading(out, "tunerd_device_state", "gauge",
                          "1 for the state that each of this node's devices is in.");
    const DeviceInfo *info;
    for (int i = 0; (info = tuner_device_at(service->tuner, i)); i++) {
        json_auto_t *device = describe_device(service, info);
        metrics_print_sample(out, "tunerd_device_state",
                             LABELS("device", info->id, "class", info->class_slug, "state",
                                    json_get_string(device, "state", "")),
                             1);
    }
}

static void print_queues(const json_t *queues, Text *out) {
    static const char *const states[] = {"queued", "running"};
    size_t i;
    const json_t *queue;
    metrics_print_heading(out, "tunerd_jobs", "gauge", "Jobs in flight, in the whole store.");
    json_array_foreach (queues, i, queue)
        for (size_t s = 0; s < COUNT_OF(states); s++)
            metrics_print_sample(
                out, "tunerd_jobs",
                LABELS("device", json_get_string(queue, "device", ""), "state", states[s]),
                json_get_number(queue, states[s], 0));
    metrics_print_heading(out, "tunerd_queue_oldest_seconds", "gauge",
                          "The age of the oldest job that is queued.");
    json_array_foreach (queues, i, queue)
        metrics_print_sample(out, "tunerd_queue_oldest_seconds",
                             LABELS("device", json_get_string(queue, "device", "")),
                             json_get_number(queue, "oldest_seconds", 0));
}

/* A store that is away is a figure to report, and no reason to fail. */
static void print_store(const Service *service, Text *out) {
    Store *store = service->store;
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *queues = NULL;
    int64_t revision = 0;
    print_one(out, "tunerd_store_queries_total", "counter", "Statements that this node has run.",
              (double)store_counts(store).statements);
    bool is_up = describe_queues(service, &diag, &queues) == 0 &&
                 store_get_revision(store, &diag, &revision) == 0;
    print_one(out, "tunerd_store_up", "gauge", "Whether the store answers.", is_up);
    if (!is_up)
        return;
    print_one(out, "tunerd_store_revision", "gauge", "The store's newest revision.",
              (double)revision);
    print_queues(queues, out);
}

int get_metrics(Exchange *exchange) {
    Text text = {0};
    print_process(exchange->service, &text);
    print_devices(exchange->service, &text);
    print_store(exchange->service, &text);
    metrics_print_counts(&text);
    return exchange_reply_text(exchange, MHD_HTTP_OK, "text/plain; version=0.0.4; charset=utf-8",
                               text);
}
