/* T4, the open format for autotuning results, at version 1.0.0 of its schema. */
#include <errno.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "client/formats/layout.h"
#include "client/formats/peers.h"

/* Reading. */

/* NAN for a unit that is not known. Kernel Tuner long wrote "miliseconds". */
static double ms_per(const char *unit) {
    static const struct {
        const char *symbol, *word;
        double ms;
    } units[] = {
        {"s", "second", 1e3},        {"ms", "millisecond", 1},         {"ms", "milisecond", 1},
        {"us", "microsecond", 1e-3}, {"\u00b5s", "microsecond", 1e-3}, {"ns", "nanosecond", 1e-6}};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        if (strcasecmp(unit, units[i].symbol) == 0 ||
            strncasecmp(unit, units[i].word, strlen(units[i].word)) == 0)
            return units[i].ms;
    return NAN;
}

static const json_t *find_time(const json_t *entry) {
    size_t i;
    json_t *measurement;
    json_array_foreach (json_object_get(entry, "measurements"), i, measurement)
        if (strcasecmp(json_get_string(measurement, "name", ""), "time") == 0)
            return measurement;
    return NULL;
}

/* Of a number or of an array of them; else NAN. */
static double mean_of(const json_t *value) {
    if (!json_is_array(value))
        return trial_number(value);
    double sum = 0;
    for (size_t i = 0; i < json_array_size(value); i++)
        sum += trial_number(json_array_get(value, i));
    return json_array_size(value) ? sum / (double)json_array_size(value) : NAN;
}

static int read_unit(const char *unit, Diag *diag, double *ret_ms) {
    *ret_ms = ms_per(unit);
    return isnan(*ret_ms) ? diag_fail(diag, -EBADMSG, "\"%.100s\" is not a unit of time", unit) : 0;
}

int t4_read_entry(const json_t *entry, Diag *diag, Trials *in_ms, Trials *in_file_unit) {
    const json_t *config = json_object_get(entry, "configuration");
    if (!json_is_object(config))
        return diag_fail(diag, -EBADMSG, "a result lacks its \"configuration\"");
    const json_t *time = find_time(entry), *correctness = json_object_get(entry, "correctness");
    double value = mean_of(time ? json_object_get(time, "value")
                                : json_object_get(json_object_get(entry, "times"), "runtimes"));
    const char *invalidity = json_get_string(entry, "invalidity", "correct");
    Outcome outcome = outcome_named(invalidity, DIALECT_T4);
    if (strcasecmp(invalidity, outcome_name(outcome, DIALECT_T4)) != 0)
        return diag_fail(diag, -EBADMSG, "\"%.100s\" is not an invalidity that T4 has", invalidity);
    if (outcome == OUTCOME_OK && (json_is_false(correctness) || mean_of(correctness) == 0))
        outcome = OUTCOME_WRONG;
    const char *unit = json_get_string(time, "unit", "");
    if (!*unit)
        return trials_add(in_file_unit, config, outcome, value, diag);
    double scale;
    int r = read_unit(unit, diag, &scale);
    return r < 0 ? r : trials_add(in_ms, config, outcome, value * scale, diag);
}

int t4_read_unit(const json_t *head, Diag *diag, double *ret_ms) {
    const char *unit = json_get_string(json_object_get(head, "metadata"), "timeunit", "");
    return read_unit(*unit ? unit : "ms", diag, ret_ms);
}

json_t *t4_read_subject(const json_t *head) {
    const json_t *metadata = json_object_get(head, "metadata");
    const json_t *own = json_object_get(metadata, "tunerd"), *shape = json_object_get(own, "shape");
    return json_pack("{s:s*, s:s*, s:O*, s:s*}", "name", json_get_string(own, "name", NULL),
                     "device",
                     json_get_string(own, "device", json_get_string(metadata, "device", NULL)),
                     "shape", json_is_object(shape) ? shape : NULL, "objective",
                     json_string_value(json_array_get(json_object_get(head, "objectives"), 0)));
}

/* Writing. */

static json_t *describe(const Standing *standing) {
    bool is_ok = standing->outcome == OUTCOME_OK;
    json_t *runtimes = json_array(), *measurements = json_array();
    if (is_ok) {
        json_array_append_new(runtimes, json_real(standing->measured_ms));
        json_array_append_new(measurements, json_pack("{s:s, s:f, s:s}", "name", "time", "value",
                                                      standing->ranked_ms, "unit", "ms"));
    }
    /* The schema has one name for the time of compiling, and Kernel Tuner's files another. */
    json_t *times = json_pack("{s:o, s:i, s:i, s:i, s:i, s:i, s:i}", "runtimes", runtimes,
                              "compilation_time", 0, "compilation", 0, "benchmark", 0, "framework",
                              0, "search_algorithm", 0, "validation", 0);
    return json_pack("{s:O, s:O*, s:o, s:s, s:i, s:o, s:[s]}", "configuration", standing->config,
                     "schedule", json_object_size(standing->schedule) ? standing->schedule : NULL,
                     "times", times, "invalidity", outcome_name(standing->outcome, DIALECT_T4),
                     "correctness", is_ok, "measurements", measurements, "objectives", "time");
}

void t4_write(const Contest *contest, Text *out) {
    json_t *results = json_array();
    vec_each (standing, &contest->standings)
        json_array_append_new(results, describe(standing));
    json_auto_t *document =
        json_pack("{s:s, s:{s:s, s:o}, s:o}", "schema_version", "1.0.0", "metadata", "timeunit",
                  "milliseconds", "tunerd", contest_subject(contest), "results", results);
    layout_json(document, 0, 2, out);
    text_puts(out, "\n");
}
