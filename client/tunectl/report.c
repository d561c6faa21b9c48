#include "client/tunectl/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "client/tunectl/terminal.h"

enum { MOST_VARIANTS = 8 };

const char *report_subject(Arena *arena, const json_t *document) {
    const char *shape = format_pairs(arena, json_object_get(document, "shape"));
    const char *types = format_pairs(arena, json_object_get(document, "types"));
    return arena_format(arena, "%s%s%s%s%s on %s", json_get_string(document, "name", "?"),
                        *types ? " " : "", types, *shape ? " " : "", shape,
                        json_get_string(document, "device", "?"));
}

bool report_is_emulated(const json_t *document) {
    return strstr(json_get_string(document, "device", ""), "-emulated-") != NULL;
}

const char *report_time(Arena *arena, const json_t *document, double ms) {
    return ms > 0 && !report_is_emulated(document) ? format_ms(arena, ms) : "";
}

const char *report_counts(Arena *arena, const json_t *job) {
    CLEANUP(text_done) Text text = {0};
    const char *status;
    json_t *count;
    json_object_foreach (json_object_get(job, "counts"), status, count)
        if (json_integer_value(count) > 0)
            text_printf(&text, "%s%s %s", text.length ? ", " : "", format_value(arena, count),
                        status);
    return arena_strdup(arena, text_string(&text));
}

static double time_of(const json_t *variant) {
    return json_get_number(variant, "time_ms", 0);
}

static int compare_times(const void *left, const void *right) {
    double a = time_of(*(const json_t *const *)left), b = time_of(*(const json_t *const *)right);
    return (a > b) - (a < b);
}

static bool same_variant(const json_t *a, const json_t *b) {
    return json_equal(json_object_get(a, "config"), json_object_get(b, "config")) &&
           json_equal(json_object_get(a, "schedule"), json_object_get(b, "schedule"));
}

typedef VEC(const json_t *) Variants;

static void add_new_variants(Arena *arena, const json_t *array, Variants *variants) {
    int known = variants->count;
    size_t i;
    json_t *variant;
    json_array_foreach (array, i, variant) {
        bool is_new = time_of(variant) > 0;
        for (int k = 0; k < known; k++)
            is_new &= !same_variant(variant, variants->items[k]);
        if (is_new)
            vec_push(arena, variants, variant);
    }
}

/* The winner, the other finalists, then the fastest of the rest. The device may have drifted
 * between the search and the play-off, so their times are not ranked together. */
static Variants rank_variants(Arena *arena, const json_t *result, const json_t *trials) {
    Variants variants = {0};
    vec_push(arena, &variants, result);
    add_new_variants(arena, json_object_get(result, "finalists"), &variants);
    int n_finalists = variants.count;
    add_new_variants(arena, trials, &variants);
    qsort(variants.items + n_finalists, variants.count - n_finalists, sizeof *variants.items,
          compare_times);
    if (variants.count > MOST_VARIANTS)
        variants.count = MOST_VARIANTS;
    return variants;
}

static const char *describe_standing(const json_t *result, const json_t *variant) {
    if (variant == result)
        return "winner";
    if (json_get_bool(variant, "tied", false))
        return "tied";
    return json_object_get(variant, "status") ? "trial" : "finalist";
}

static const char *format_count(Arena *arena, double count) {
    return arena_format(arena, "%.0f", count);
}

static const char *format_share(Arena *arena, double share) {
    return arena_format(arena, "%.0f%%", 100 * share);
}

/* What a variant takes of a GPU. */
static const struct {
    const char *member, *label;
    const char *(*format)(Arena *arena, double value);
} resources[] = {
    {"registers", "registers", format_count},
    {"spill_bytes", "spilled", format_bytes},
    {"shared_bytes", "shared", format_bytes},
    {"occupancy", "occupancy", format_share},
};

static const char *describe_resource(Arena *arena, const json_t *variant, size_t index) {
    const json_t *value =
        json_object_get(json_object_get(variant, "resources"), resources[index].member);
    return json_is_number(value) ? resources[index].format(arena, json_number_value(value)) : "";
}

typedef VEC(const char *) Notes;

/* Notes are long and often alike, so they stand below the table, each once. */
static const char *cite_note(Arena *arena, const json_t *variant, Notes *notes) {
    const char *note = json_get_string(variant, "note", "");
    if (!*note)
        return "";
    int index = 0;
    while (index < notes->count && !streq(notes->items[index], note))
        index++;
    if (index == notes->count)
        vec_push(arena, notes, note);
    return arena_format(arena, "[%d]", index + 1);
}

static void add_variant(Table *table, const json_t *result, const json_t *variant, Notes *notes) {
    Arena *arena = &table->arena;
    table_add_row(table, variant == result ? STYLE_GOOD : STYLE_PLAIN);
    table_add_cell(table, describe_standing(result, variant));
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(result, "config"), name, value)
        table_add_cell(
            table, format_value(arena, json_object_get(json_object_get(variant, "config"), name)));
    table_add_cell(table, report_time(arena, result, time_of(variant)));
    double gflops = json_get_number(result, "gflops", 0) * time_of(result) / time_of(variant);
    table_add_cell(table, gflops > 0 && !report_is_emulated(result)
                              ? arena_format(arena, "%.1f", gflops)
                              : "");
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        table_add_cell(table, describe_resource(arena, variant, i));
    table_add_cell(table, format_pairs(arena, json_object_get(variant, "schedule")));
    table_add_cell(table, cite_note(arena, variant, notes));
}

void report_variants(const json_t *result, const json_t *trials, FILE *stream) {
    CLEANUP(table_done) Table table = {0};
    Variants variants = rank_variants(&table.arena, result, trials);
    if (variants.count < 2)
        return;
    table_add_row(&table, STYLE_DIM);
    table_add_cell(&table, "");
    const char *name;
    json_t *value;
    json_object_foreach (json_object_get(result, "config"), name, value)
        table_add_number_heading(&table, name);
    table_add_number_heading(&table, "time");
    table_add_number_heading(&table, "GFLOP/s");
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        table_add_number_heading(&table, resources[i].label);
    table_add_cell(&table, "schedule");
    table_add_cell(&table, "note");
    Notes notes = {0};
    vec_each (variant, &variants)
        add_variant(&table, result, *variant, &notes);
    fputc('\n', stream);
    table_print(&table, "  ", stream);
    for (int i = 0; i < notes.count; i++)
        say(stream, STYLE_PLAIN, "  [%d] %s\n", i + 1, notes.items[i]);
}

static void report_line(FILE *stream, const char *label, Style style, const char *text) {
    if (!*text)
        return;
    say(stream, STYLE_DIM, "  %-10s", label);
    say(stream, style, "%s", text);
    fputc('\n', stream);
}

static const char *describe_time(Arena *arena, const json_t *result) {
    const json_t *interval = json_object_get(result, "ci95_ms");
    const char *time = format_ms(arena, time_of(result));
    if (json_array_size(interval) != 2)
        return time;
    return arena_format(arena, "%s (95%% interval: %s to %s)", time,
                        format_ms(arena, json_number_value(json_array_get(interval, 0))),
                        format_ms(arena, json_number_value(json_array_get(interval, 1))));
}

static const char *describe_speed_up(Arena *arena, const json_t *result) {
    double default_ms = json_get_number(result, "default_time_ms", 0);
    if (default_ms <= 0 || time_of(result) <= 0)
        return "";
    return arena_format(arena, "%.2fx over the default configuration (%s)",
                        default_ms / time_of(result), format_ms(arena, default_ms));
}

static const char *describe_rates(Arena *arena, const json_t *result) {
    CLEANUP(text_done) Text text = {0};
    double gflops = json_get_number(result, "gflops", 0), gbps = json_get_number(result, "gbps", 0);
    if (gflops > 0)
        text_printf(&text, "%.1f GFLOP/s", gflops);
    if (gbps > 0)
        text_printf(&text, "%s%.1f GB/s", text.length ? ", " : "", gbps);
    return arena_strdup(arena, text_string(&text));
}

static const char *describe_resources(Arena *arena, const json_t *result) {
    CLEANUP(text_done) Text text = {0};
    for (size_t i = 0; i < COUNT_OF(resources); i++) {
        const char *amount = describe_resource(arena, result, i);
        if (*amount)
            text_printf(&text, "%s%s %s", text.length ? ", " : "", amount, resources[i].label);
    }
    return arena_strdup(arena, text_string(&text));
}

static const char *describe_peak(Arena *arena, const json_t *result) {
    const json_t *peak = json_object_get(result, "peak");
    double compute = json_get_number(peak, "compute_share", 0);
    double bandwidth = json_get_number(peak, "bandwidth_share", 0);
    CLEANUP(text_done) Text text = {0};
    if (compute > 0)
        text_printf(&text, "%.0f%% of the device's compute (%.0f GFLOP/s)%s", 100 * compute,
                    json_get_number(peak, "gflops", 0),
                    compute > 1.05 ? ": narrow types, or a peak that was taken under load" : "");
    if (bandwidth > 0)
        text_printf(&text, "%s%.0f%% of %s bandwidth (%.0f GB/s)%s",
                    compute > 0 ? "\n            " : "", 100 * bandwidth,
                    compute > 0 ? "its" : "the device's", json_get_number(peak, "gbps", 0),
                    bandwidth > 1 ? ": caches serve the data" : "");
    return arena_strdup(arena, text_string(&text));
}

static const char *describe_tie(Arena *arena, const json_t *result) {
    const json_t *finalists = json_object_get(result, "finalists");
    int count = 0;
    for (size_t i = 0; i < json_array_size(finalists); i++)
        count += json_get_bool(json_array_get(finalists, i), "tied", false) &&
                 !same_variant(json_array_get(finalists, i), result);
    if (count == 0)
        return "";
    return arena_format(arena, "%d other%s as fast, within 2%% or within noise", count,
                        count == 1 ? " variant is" : " variants are");
}

static const char *describe_match(Arena *arena, const json_t *result) {
    const char *match = json_get_string(result, "match", "");
    const char *tuned = format_pairs(arena, json_object_get(result, "tuned_shape"));
    if (streq(match, "default"))
        return "default: there is no result yet, so this is the first legal configuration";
    return *tuned ? arena_format(arena, "%s: tuned and timed for %s", match, tuned) : "";
}

static const char *describe_grid(Arena *arena, const json_t *result) {
    const json_t *grid = json_object_get(json_object_get(result, "launch"), "grid");
    return *describe_match(arena, result) ? format_value(arena, grid) : "";
}

static void report_speed(Arena *arena, const json_t *result, FILE *stream) {
    if (report_is_emulated(result)) {
        report_line(
            stream, "time", STYLE_PLAIN,
            "not measured: the device is emulated, so the ranking says nothing of hardware");
        return;
    }
    report_line(stream, "time", STYLE_BOLD, describe_time(arena, result));
    report_line(stream, "speed-up", STYLE_PLAIN, describe_speed_up(arena, result));
    report_line(stream, "rate", STYLE_PLAIN, describe_rates(arena, result));
    report_line(stream, "peak", STYLE_PLAIN, describe_peak(arena, result));
    report_line(stream, "tie", STYLE_PLAIN, describe_tie(arena, result));
}

void report_result(const json_t *result, FILE *stream) {
    CLEANUP(arena_done) Arena arena = {0};
    const char *config = format_pairs(&arena, json_object_get(result, "config"));
    fputc('\n', stream);
    bool is_default = streq(json_get_string(result, "match", ""), "default");
    report_line(stream, is_default ? "config" : "best", STYLE_GOOD,
                *config ? config : "the only configuration");
    report_line(stream, "schedule", STYLE_PLAIN,
                format_pairs(&arena, json_object_get(result, "schedule")));
    report_line(stream, "match", STYLE_ACCENT, describe_match(&arena, result));
    report_line(stream, "grid", STYLE_PLAIN, describe_grid(&arena, result));
    if (is_default)
        return;
    report_speed(&arena, result, stream);
    report_line(stream, "resources", STYLE_PLAIN, describe_resources(&arena, result));
    report_line(stream, "note", STYLE_PLAIN, json_get_string(result, "note", ""));
    if (json_get_given(result, "imported"))
        report_line(stream, "note", STYLE_PLAIN,
                    "it was imported, and not measured or checked here");
    else if (streq(json_get_string(result, "language", ""), "external"))
        report_line(stream, "note", STYLE_PLAIN,
                    "clients measured it; the daemon checked no output");
    else if (!json_get_bool(result, "verified", false))
        report_line(stream, "warning", STYLE_BAD, "its outputs were not verified");
    size_t i;
    json_t *warning;
    json_array_foreach (json_object_get(json_object_get(result, "verification"), "warnings"), i,
                        warning)
        report_line(stream, "warning", STYLE_BAD, format_value(&arena, warning));
    if (json_get_int(json_object_get(result, "measurement"), "disturbed_samples", 0) > 0)
        report_line(
            stream, "warning", STYLE_BAD,
            "it was timed on a busy or throttled device; tune with --force when it is quiet");
    if (json_get_bool(result, "stale", false))
        report_line(stream, "warning", STYLE_BAD,
                    "stale: another compiler, driver or environment measured it, so tune again");
}

void report_failure(const json_t *job, Text *out) {
    const json_t *error = json_object_get(job, "error");
    text_printf(out, "the job failed: %s", json_get_string(error, "detail", "no reason is given"));
    size_t i;
    json_t *group;
    json_array_foreach (json_object_get(error, "reasons"), i, group)
        text_printf(out, "\n  %4" PRId64 " %-13s  %s", json_get_int(group, "count", 0),
                    json_get_string(group, "status", ""), json_get_string(group, "reason", ""));
}
