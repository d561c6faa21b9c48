#include "daemon/metrics.h"

#include <assert.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>

#include "daemon/routes/routes.h"

enum { MOST_VALUES = 8, MOST_ROUTES = 96, FIRST_STATUS = 200, STATUSES = 400 };

#define AS_INFO(id, name, help, label, ...) [COUNTER_##id] = {name, help, label, {__VA_ARGS__}},
static const struct {
    const char *name, *help, *label, *values[MOST_VALUES];
} counters[COUNTER_COUNT] = {COUNTERS(AS_INFO)};

static const double bounds_seconds[] = {1e-4, 1e-3, 5e-3, 0.025, 0.1, 0.5, 2.5, 10, 60, INFINITY};

typedef struct Traffic {
    atomic_llong by_status[STATUSES], by_time[COUNT_OF(bounds_seconds)], total_ns;
} Traffic;

static atomic_llong counts[COUNTER_COUNT][MOST_VALUES];
static Traffic traffic[1 + MOST_ROUTES]; /* the first is for no route */

void metrics_count(Counter counter, const char *value) {
    for (int i = 0; counters[counter].values[i]; i++) {
        if (streq(counters[counter].values[i], value)) {
            counts[counter][i]++;
            return;
        }
    }
}

static Traffic *traffic_of(const Route *route) {
    assert(!route || route - routes < MOST_ROUTES);
    return &traffic[route ? 1 + (route - routes) : 0];
}

void metrics_count_request(const Route *route, unsigned status, int64_t took_ns) {
    assert(status >= FIRST_STATUS && status < FIRST_STATUS + STATUSES);
    Traffic *its = traffic_of(route);
    int bucket = 0;
    while ((double)took_ns * 1e-9 > bounds_seconds[bucket])
        bucket++;
    its->by_status[status - FIRST_STATUS]++;
    its->by_time[bucket]++;
    its->total_ns += took_ns;
}

void metrics_print_heading(Text *out, const char *name, const char *type, const char *help) {
    text_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metrics_print_sample(Text *out, const char *name, const char *const *labels, double value) {
    text_puts(out, name);
    for (int i = 0; labels && labels[i]; i += 2) {
        text_printf(out, "%c%s=\"", i == 0 ? '{' : ',', labels[i]);
        for (const char *c = labels[i + 1]; *c; c++)
            text_printf(out, "%s%c", *c == '"' || *c == '\\' || *c == '\n' ? "\\" : "",
                        *c == '\n' ? 'n' : *c);
        text_puts(out, labels[i + 2] ? "\"" : "\"}");
    }
    text_printf(out, " %.15g\n", value);
}

static void print_for_route(Text *out, const char *name, const Route *route, const char *label,
                            const char *label_value, double value) {
    const char *const labels[] = {
        "method", route ? route->method : "", "route", route ? route->path : "", label, label_value,
        NULL};
    metrics_print_sample(out, name, labels, value);
}

static void print_statuses(Text *out, const Route *route) {
    for (int i = 0; i < STATUSES; i++) {
        long long count = traffic_of(route)->by_status[i];
        char status[16];
        if (count > 0 && snprintf(status, sizeof status, "%d", FIRST_STATUS + i) > 0)
            print_for_route(out, "tunerd_http_requests_total", route, "status", status,
                            (double)count);
    }
}

static void print_times(Text *out, const Route *route) {
    const Traffic *its = traffic_of(route);
    double count = 0, total_seconds = (double)its->total_ns * 1e-9;
    if (total_seconds == 0)
        return;
    for (size_t i = 0; i < COUNT_OF(bounds_seconds); i++) {
        char bound[16] = "+Inf";
        if (isfinite(bounds_seconds[i]))
            snprintf(bound, sizeof bound, "%g", bounds_seconds[i]);
        count += (double)its->by_time[i];
        print_for_route(out, "tunerd_http_request_seconds_bucket", route, "le", bound, count);
    }
    print_for_route(out, "tunerd_http_request_seconds_sum", route, NULL, NULL, total_seconds);
    print_for_route(out, "tunerd_http_request_seconds_count", route, NULL, NULL, count);
}

void metrics_print_counts(Text *out) {
    for (Counter counter = 0; counter < COUNTER_COUNT; counter++) {
        const char *const *values = counters[counter].values;
        metrics_print_heading(out, counters[counter].name, "counter", counters[counter].help);
        for (int i = 0; values[i]; i++)
            metrics_print_sample(out, counters[counter].name,
                                 (const char *const[]){counters[counter].label, values[i], NULL},
                                 (double)counts[counter][i]);
    }
    metrics_print_heading(out, "tunerd_http_requests_total", "counter", "Requests answered.");
    print_statuses(out, NULL);
    for (const Route *route = routes; route->path; route++)
        print_statuses(out, route);
    metrics_print_heading(out, "tunerd_http_request_seconds", "histogram",
                          "From a request's headers to its answer, long polls included.");
    for (const Route *route = routes; route->path; route++)
        print_times(out, route);
}
