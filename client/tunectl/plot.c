#include "client/tunectl/plot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "client/tunectl/terminal.h"

enum { HEIGHT = 9, MOST_COLUMNS = 100, LEAST_COLUMNS = 16, MARGIN = 13, WIDEST_TRIAL = 6 };

typedef enum Mark {
    MARK_NONE,
    MARK_TRIAL,
    MARK_ABOVE,
    MARK_LEVEL,
    MARK_DROP_START,
    MARK_DROP,
    MARK_DROP_END,
    MARK_TICK,
    MARK_SIDE,
    MARK_CORNER,
    MARK_FLOOR,
    MARK_FAILURE,
} Mark;

static const struct {
    const char *unicode, *ascii;
    Style style;
} marks[] = {
    [MARK_NONE] = {" ", " ", STYLE_PLAIN},        [MARK_TRIAL] = {"·", ".", STYLE_PLAIN},
    [MARK_ABOVE] = {"↑", "^", STYLE_DIM},         [MARK_LEVEL] = {"━", "=", STYLE_ACCENT},
    [MARK_DROP_START] = {"┓", "+", STYLE_ACCENT}, [MARK_DROP] = {"┃", "|", STYLE_ACCENT},
    [MARK_DROP_END] = {"┗", "+", STYLE_ACCENT},   [MARK_TICK] = {"┤", "+", STYLE_DIM},
    [MARK_SIDE] = {"│", "|", STYLE_DIM},          [MARK_CORNER] = {"└", "+", STYLE_DIM},
    [MARK_FLOOR] = {"─", "-", STYLE_DIM},         [MARK_FAILURE] = {"×", "x", STYLE_BAD},
};

typedef struct Plot {
    const json_t *trials;
    int n_trials, columns;
    double low_ms, high_ms;
    Mark cells[HEIGHT + 1][MOST_COLUMNS]; /* from the top; the last row is the axis */
} Plot;

static double time_at(const Plot *plot, int trial) {
    return json_get_number(json_array_get(plot->trials, trial), "time_ms", 0);
}

static int compare_times(const void *left, const void *right) {
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The scale covers the whole line and most dots: a few very slow trials would flatten the rest. */
static bool choose_scale(Plot *plot) {
    CLEANUP(freep) double *times = xcalloc(plot->n_trials + 1, sizeof *times);
    int count = 0;
    for (int i = 0; i < plot->n_trials; i++)
        if (time_at(plot, i) > 0)
            times[count++] = time_at(plot, i);
    if (count < 2)
        return false;
    double first = times[0];
    qsort(times, count, sizeof *times, compare_times);
    plot->low_ms = times[0];
    plot->high_ms = fmax(first, times[count * 3 / 4]);
    if (plot->high_ms == plot->low_ms)
        plot->high_ms = times[count - 1];
    return plot->high_ms > plot->low_ms;
}

/* Negative above the top. */
static int row_of(const Plot *plot, double ms) {
    double height = log(ms / plot->low_ms) / log(plot->high_ms / plot->low_ms);
    return HEIGHT - 1 - (int)lround(fmin(height, 2) * (HEIGHT - 1));
}

static int column_of(const Plot *plot, int trial) {
    return (int)((int64_t)trial * (plot->columns - 1) / (plot->n_trials - 1));
}

static void draw_trials(Plot *plot) {
    for (int column = 0; column < plot->columns; column++)
        plot->cells[HEIGHT][column] = MARK_FLOOR;
    for (int i = 0; i < plot->n_trials; i++) {
        const char *status = json_get_string(json_array_get(plot->trials, i), "status", "");
        int column = column_of(plot, i);
        if (time_at(plot, i) > 0) {
            int row = row_of(plot, time_at(plot, i));
            plot->cells[MAX(row, 0)][column] = row < 0 ? MARK_ABOVE : MARK_TRIAL;
        } else if (!streq(status, "pruned") && !streq(status, "ok")) {
            plot->cells[HEIGHT][column] = MARK_FAILURE;
        }
    }
}

static void draw_best(Plot *plot) {
    int row = -1;
    for (int column = 0, trial = 0; column < plot->columns; column++) {
        int before = row;
        for (; trial < plot->n_trials && column_of(plot, trial) <= column; trial++) {
            int reached = time_at(plot, trial) > 0 ? row_of(plot, time_at(plot, trial)) : -1;
            row = MAX(row, reached);
            before = before < 0 ? row : before;
        }
        for (int at = MAX(before, 0); at <= row; at++)
            plot->cells[at][column] = before == row  ? MARK_LEVEL
                                      : at == before ? MARK_DROP_START
                                      : at == row    ? MARK_DROP_END
                                                     : MARK_DROP;
    }
}

static void print_marks(const Mark *row, int count, bool has_unicode, FILE *stream) {
    while (count > 0 && row[count - 1] == MARK_NONE)
        count--;
    for (int i = 0; i < count;) {
        CLEANUP(text_done) Text run = {0};
        Style style = marks[row[i]].style;
        for (; i < count && marks[row[i]].style == style; i++)
            text_puts(&run, has_unicode ? marks[row[i]].unicode : marks[row[i]].ascii);
        say(stream, style, "%s", text_string(&run));
    }
}

static void print_row(const Plot *plot, int row, bool has_unicode, FILE *stream) {
    CLEANUP(arena_done) Arena arena = {0};
    bool has_label = row < HEIGHT && row % (HEIGHT / 2) == 0;
    double ms = plot->high_ms * pow(plot->low_ms / plot->high_ms, row / (HEIGHT - 1.0));
    Mark line[1 + MOST_COLUMNS] = {row == HEIGHT ? MARK_CORNER : has_label ? MARK_TICK : MARK_SIDE};
    memcpy(line + 1, plot->cells[row], sizeof plot->cells[row]);
    say(stream, STYLE_PLAIN, "%*s ", MARGIN - 2, has_label ? format_ms(&arena, ms) : "");
    print_marks(line, 1 + plot->columns, has_unicode, stream);
    fputc('\n', stream);
}

void plot_search(const json_t *trials, int width, bool has_unicode, FILE *stream) {
    Plot plot = {trials, (int)json_array_size(trials)};
    if (!choose_scale(&plot))
        return;
    int room = MIN(width - MARGIN - 1, (int)MOST_COLUMNS);
    plot.columns = MAX(MIN(room, (MIN(plot.n_trials, room) - 1) * WIDEST_TRIAL + 1), LEAST_COLUMNS);
    draw_trials(&plot);
    draw_best(&plot);
    say(stream, STYLE_BOLD, "\nThe best so far, by trial\n");
    for (int row = 0; row <= HEIGHT; row++)
        print_row(&plot, row, has_unicode, stream);
    say(stream, STYLE_DIM, "%*s1%*d\n", MARGIN, "", plot.columns - 1, plot.n_trials);
}
