#include "client/tunectl/progress.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/json.h"
#include "client/tunectl/headers.h"
#include "client/tunectl/report.h"
#include "client/tunectl/terminal.h"

enum {
    WIDEST_BAR = 40,
    NARROWEST_BAR = 8,
    RETRY_MICROSECONDS = 100000,
    RESTART_SECONDS = 60, /* how long a server may be away */
};
static const double FRAME_SECONDS = 0.08, FIRST_LINE_SECONDS = 1, LINE_SECONDS = 5;

typedef struct Progress {
    Cli *cli;
    json_t *job;
    bool live, reconnecting, has_given_reason;
    Series *series;
    int64_t give_up_ns;
} Progress;

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal) {
    (void)signal;
    interrupted = true;
}

bool job_has_ended(const json_t *job) {
    const char *state = json_get_string(job, "state", "");
    return !streq(state, "queued") && !streq(state, "running");
}

int job_judge(Cli *cli, const json_t *job) {
    const char *state = json_get_string(job, "state", "");
    if (streq(state, "cancelled"))
        return diag_fail(&cli->diag, -ECANCELED, "the job was cancelled");
    if (!streq(state, "failed"))
        return 0;
    CLEANUP(text_done) Text reasons = {0};
    report_failure(job, &reasons);
    CLEANUP(diag_done) Diag faults = {0};
    diag_notes_from_json(&faults, json_object_get(json_object_get(job, "error"), "diagnostics"));
    if (cli->source.text && faults.notes.count > 0) {
        text_puts(&reasons, "\n");
        headers_render_notes(&cli->source, &faults, &reasons);
        reasons.data[--reasons.length] = '\0';
    }
    return diag_fail(&cli->diag, -EINVAL, "%s", text_string(&reasons));
}

typedef struct Status {
    const char *phase;
    int64_t trials, planned;
    const Series *series;
    const char *figures; /* "12/64  best 9.12 ms  0:07" */
} Status;

static Status read_status(const Progress *progress, Arena *arena) {
    const json_t *numbers = json_object_get(progress->job, "progress");
    const char *state = json_get_string(progress->job, "state", "");
    Status status = {.phase = json_get_string(numbers, "phase", "preparing"),
                     .trials = json_get_int(numbers, "trials", 0),
                     .planned = json_get_int(numbers, "planned", 0),
                     .series = progress->series};
    if (progress->reconnecting || !streq(state, "running"))
        status.phase = progress->reconnecting ? "reconnecting" : state;

    CLEANUP(text_done) Text text = {0};
    if (status.series->count > 1)
        text_printf(&text, "job %d of %d  ", status.series->n_ended + 1, status.series->count);
    if (status.planned > 0)
        text_printf(&text, "%" PRId64 "/%" PRId64 "  ", status.trials, status.planned);
    const char *best = report_time(arena, progress->job, json_get_number(numbers, "best_ms", 0));
    if (*best)
        text_printf(&text, "best %s  ", best);
    int seconds = (int)((clock_now_ns() - progress->series->started_ns) / 1000000000);
    status.figures =
        arena_format(arena, "%s%d:%02d", text_string(&text), seconds / 60, seconds % 60);
    return status;
}

static void paint_run(Style style, const char *piece, int count, Text *line) {
    CLEANUP(text_done) Text run = {0};
    for (int i = 0; i < count; i++)
        text_puts(&run, piece);
    terminal_paint(stderr, style, text_string(&run), line);
}

static void paint_bar(const Status *status, int width, Text *line) {
    bool unicode = terminal_has_unicode();
    double done = status->planned > 0 ? (double)status->trials / (double)status->planned : 0;
    done = (status->series->n_ended + MIN(MAX(done, 0), 1)) / status->series->count;
    int halves = (int)(2 * width * done);
    paint_run(STYLE_ACCENT, unicode ? "━" : "=", halves / 2, line);
    paint_run(STYLE_ACCENT, unicode ? "╸" : "-", halves % 2, line);
    paint_run(STYLE_DIM, unicode ? "─" : ".", width - (halves + 1) / 2, line);
}

static void draw_bar(const Status *status) {
    static const char *const frames[] = {"⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"};
    static const char *const plain_frames[] = {"|", "/", "-", "\\"};
    /* Room is set aside for the widest figures, so that the bar keeps its width as they change. */
    enum { PHASE_WIDTH = 12, RESERVED = 2 + PHASE_WIDTH + 1 + 2 + 32, SERIES_WIDTH = 16 };
    int columns = terminal_columns(stderr) - 1 - (status->series->count > 1 ? SERIES_WIDTH : 0);
    int width = MIN(columns - RESERVED, WIDEST_BAR);
    uint64_t tick = (uint64_t)clock_now_ns() / 100000000;

    CLEANUP(text_done) Text line = {0};
    terminal_paint(stderr, STYLE_ACCENT,
                   terminal_has_unicode() ? frames[tick % COUNT_OF(frames)]
                                          : plain_frames[tick % COUNT_OF(plain_frames)],
                   &line);
    CLEANUP(freep) char *phase = xformat(" %-*.*s ", PHASE_WIDTH, PHASE_WIDTH, status->phase);
    terminal_clean(phase, &line);
    if (width >= NARROWEST_BAR) {
        paint_bar(status, width, &line);
        text_puts(&line, "  ");
    }
    /* With wrapping off, a line that is too long is cut, and can still be drawn over. */
    fprintf(stderr, "\r\033[?7l%s%s\033[K\033[?7h", line.data, status->figures);
}

/* Once each time that the job comes to wait for a device that nobody offers. */
static void give_reason(Progress *progress) {
    const char *reason = json_get_string(progress->job, "reason", NULL);
    if (reason && !progress->has_given_reason) {
        if (progress->live)
            fputs("\r\033[K", stderr);
        say(stderr, STYLE_PLAIN, "The job waits: %s\n", reason);
    }
    progress->has_given_reason = reason != NULL;
}

static void draw(Progress *progress) {
    give_reason(progress);
    if (clock_now_ns() < progress->series->next_draw_ns)
        return;
    progress->series->next_draw_ns =
        clock_deadline_ns(progress->live ? FRAME_SECONDS : LINE_SECONDS);
    CLEANUP(arena_done) Arena arena = {0};
    Status status = read_status(progress, &arena);
    if (progress->live)
        draw_bar(&status);
    else
        say(stderr, STYLE_PLAIN, "%s  %s\n", status.phase, status.figures);
}

static int on_wait(void *progress) {
    draw(progress);
    return interrupted;
}

static int on_event(void *context, const char *name, const char *document) {
    Progress *progress = context;
    json_t *job = streq(name, "job") ? json_loads(document, 0, NULL) : NULL;
    if (job) {
        json_decref(progress->job);
        progress->job = job;
    }
    progress->reconnecting = false;
    return interrupted;
}

static int on_retry(void *context, int failures) {
    Progress *progress = context;
    if (failures == 1)
        progress->give_up_ns = clock_deadline_ns(RESTART_SECONDS);
    progress->reconnecting = true;
    draw(progress);
    if (!cli_server(progress->cli))
        return !interrupted && cli_revive(progress->cli, failures);
    usleep(RETRY_MICROSECONDS);
    return !interrupted && clock_now_ns() < progress->give_up_ns;
}

static int watch(Cli *cli, const char *id, json_t *job, Series *series) {
    Progress progress = {
        .cli = cli, .job = json_incref(job), .live = terminal_is_live(stderr), .series = series};
    if (series->started_ns == 0) {
        series->started_ns = clock_now_ns();
        series->next_draw_ns = clock_deadline_ns(progress.live ? 0 : FIRST_LINE_SECONDS);
    }
    /* A shell has its background commands ignore Ctrl-C, and that must stay so. */
    struct sigaction catching = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND}, before;
    sigaction(SIGINT, NULL, &before);
    if (before.sa_handler != SIG_IGN)
        sigaction(SIGINT, &catching, NULL);
    tunerd_on_wait(cli->client, on_wait, &progress);
    tunerd_on_retry(cli->client, on_retry, &progress);

    int r = tunerd_follow(cli->client, id, on_event, &progress);

    tunerd_on_wait(cli->client, NULL, NULL);
    tunerd_on_retry(cli->client, cli_server(cli) ? NULL : cli_revive, cli);
    sigaction(SIGINT, &before, NULL);
    if (progress.live)
        fputs("\r\033[K", stderr);
    json_decref(progress.job);
    return r;
}

int progress_follow(Cli *cli, json_t **job) {
    return progress_follow_series(cli, job, &(Series){.count = 1});
}

int progress_follow_series(Cli *cli, json_t **job, Series *series) {
    const char *id = format_value(&cli->arena, json_object_get(*job, "id"));
    int r = cli_reply(cli, watch(cli, id, *job, series), job);
    if (!interrupted && r != ERROR_NO_DAEMON)
        return r;
    if (series->count > 1)
        return diag_fail(&cli->diag, interrupted ? -EINTR : r,
                         "%s, after %d of %d jobs; those that are queued go on\n"
                         "  to follow them:  run the same command again\n"
                         "  to list them:    tunectl jobs",
                         interrupted ? "interrupted" : diag_message(&cli->diag), series->n_ended,
                         series->count);
    const char *server = options_text(&cli->options, OPT_SERVER);
    const char *rest = server ? arena_format(&cli->arena, "%s --server %s", id, server) : id;
    return diag_fail(
        &cli->diag, interrupted ? -EINTR : r,
        "%s\n  to follow it:  tunectl job --follow %s\n  to cancel it:  tunectl cancel %s",
        interrupted ? "interrupted; the job goes on without you"
                    : arena_format(&cli->arena, "%s; the job resumes when the daemon does",
                                   diag_message(&cli->diag)),
        rest, rest);
}
