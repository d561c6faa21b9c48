#include "client/tunectl/explain.h"

#include <inttypes.h>
#include <math.h>

#include "base/json.h"
#include "client/tunectl/plot.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum { BAR_WIDTH = 20, MOST_PARAMETERS = 10, LEAST_TRIALS_TO_JUDGE = 3 };

static const double near_ratio = 1.05, least_share = 0.02;

static void tell_course(const json_t *job, const json_t *explanation, FILE *stream) {
    const json_t *curve = json_object_get(explanation, "curve");
    const json_t *last = json_array_get(curve, json_array_size(curve) - 1);
    const json_t *search = json_object_get(json_object_get(job, "result"), "search");
    int64_t fastest = json_get_int(last, "trial", 0), near = fastest;
    int64_t recalled = json_get_int(search, "recalled_trials", 0);
    if (json_get_int(explanation, "trials", 0) < 2 || !last)
        return;
    for (size_t i = json_array_size(curve); i-- > 0;)
        if (json_get_number(json_array_get(curve, i), "best_ms", 0) <=
            near_ratio * json_get_number(last, "best_ms", 0))
            near = json_get_int(json_array_get(curve, i), "trial", 0);

    say(stream, STYLE_PLAIN, "\n  Trial %" PRId64 " was the fastest", fastest);
    if (near < fastest)
        say(stream, STYLE_PLAIN, ", and trial %" PRId64 " was within 5%% of it", near);
    say(stream, STYLE_PLAIN, ".\n");
    if (recalled > 0)
        say(stream, STYLE_PLAIN, "  The search began from %" PRId64 " trials of related jobs.\n",
            recalled);
    if (json_get_bool(search, "exhausted", false))
        say(stream, STYLE_PLAIN, "  Every legal configuration was tried.\n");
    else if (json_get_bool(search, "stopped_early", false))
        say(stream, STYLE_PLAIN, "  It stopped early, as little was left to gain.\n");
    else if (search)
        say(stream, STYLE_PLAIN, "  It ended with its budget; a larger one may find more.\n");
}

static const char *draw_share(Arena *arena, double share) {
    bool has_unicode = terminal_has_unicode();
    CLEANUP(text_done) Text bar = {0};
    for (int i = 0; i < BAR_WIDTH; i++)
        text_puts(&bar, i < lround(share * BAR_WIDTH) ? (has_unicode ? "█" : "#")
                                                      : (has_unicode ? "░" : "."));
    return arena_strdup(arena, text_string(&bar));
}

static void add_parameter(Table *table, const json_t *parameter) {
    Arena *arena = &table->arena;
    double share = json_get_number(parameter, "share", 0);
    bool is_knob = streq(json_get_string(parameter, "kind", ""), "schedule");
    const json_t *best = json_get_given(parameter, "best");
    table_add_row(table, STYLE_PLAIN);
    table_add_cell(table, arena_format(arena, "%s%s", json_get_string(parameter, "name", "?"),
                                       is_knob ? " (schedule)" : ""));
    table_add_cell(table, draw_share(arena, share));
    table_add_cell(table, arena_format(arena, "%.0f%%", 100 * share));
    table_add_cell(table, best ? format_value(arena, best) : "default");
    table_add_cell(table,
                   arena_format(arena, "%.2fx slower", json_get_number(parameter, "slowdown", 1)));
}

static void tell_parameters(const json_t *job, const json_t *parameters, FILE *stream) {
    CLEANUP(table_done) Table table = {0};
    CLEANUP(text_done) Text minor = {0};
    table_add_row(&table, STYLE_DIM);
    table_add_cell(&table, "");
    table_add_cell(&table, "");
    table_add_number_heading(&table, "share");
    table_add_number_heading(&table, "fastest");
    table_add_number_heading(&table, "worst value");
    for (size_t i = 0; i < json_array_size(parameters); i++) {
        const json_t *parameter = json_array_get(parameters, i);
        if (i < MOST_PARAMETERS && json_get_number(parameter, "share", 0) >= least_share)
            add_parameter(&table, parameter);
        else
            text_printf(&minor, "%s%s", minor.length ? ", " : "",
                        json_get_string(parameter, "name", "?"));
    }
    if (table.rows.count < 2 ||
        json_get_int(json_object_get(job, "counts"), "ok", 0) < LEAST_TRIALS_TO_JUDGE)
        return;
    say(stream, STYLE_BOLD, "\nWhich parameters mattered\n");
    table_print(&table, "  ", stream);
    if (minor.length > 0)
        say(stream, STYLE_PLAIN, "  Hardly at all: %s\n", text_string(&minor));
}

static void add_reason(Table *table, int64_t count, const char *status, const char *reason) {
    table_add_row(table, STYLE_PLAIN);
    table_add_cell(table, arena_format(&table->arena, "%" PRId64, count));
    table_add_cell(table, status);
    table_add_cell(table, reason);
}

/* A failed job has these in its error, with what its constraints ruled out. */
static void tell_reasons(const json_t *job, const json_t *reasons, FILE *stream) {
    const json_t *search = json_object_get(json_object_get(job, "result"), "search");
    int64_t illegal = json_get_int(search, "left_out", 0);
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    table_add_number_heading(&table, "count");
    table_add_cell(&table, "status");
    table_add_cell(&table, "why");
    if (illegal > 0)
        add_reason(&table, illegal, "not tried", "they break a constraint on this shape");
    for (size_t i = 0; i < json_array_size(reasons); i++) {
        const json_t *group = json_array_get(reasons, i);
        add_reason(&table, json_get_int(group, "count", 0), json_get_string(group, "status", ""),
                   json_get_string(group, "reason", ""));
    }
    if (table.rows.count < 2 || json_get_given(job, "error"))
        return;
    say(stream, STYLE_BOLD, "\nWhich variants were left out\n");
    table_print(&table, "  ", stream);
}

void explain_job(const json_t *job, const json_t *trials, const json_t *explanation, FILE *stream) {
    if (!report_is_emulated(job)) {
        plot_search(trials, terminal_columns(stream), terminal_has_unicode(), stream);
        tell_course(job, explanation, stream);
        tell_parameters(job, json_object_get(explanation, "parameters"), stream);
    }
    tell_reasons(job, json_object_get(explanation, "reasons"), stream);
}
