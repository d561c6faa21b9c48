/* tunerd: reads its settings, serves until it is told to stop or has been idle, and leaves. */
#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/http.h"
#include "daemon/listener.h"

enum { EXIT_USAGE = 2, IDLE_CHECK_NS = 100000000 };

/* By default glibc gives each thread a heap that never shrinks, and moves ever larger blocks there.
 */
static void bound_memory(void) {
    mallopt(M_ARENA_MAX, 2);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
}

/* Blocks them in every thread to come, so that only this one receives them. */
static sigset_t take_stop_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signals;
}

/* Gives the signal, or 0 once there has been no client and no job for that many seconds. */
static int await_signal_or_idleness(const sigset_t *signals, const Service *service,
                                    const HttpServer *server, double seconds) {
    const struct timespec pause = {.tv_nsec = IDLE_CHECK_NS};
    for (int64_t busy_ns = clock_now_ns();;) {
        int number = sigtimedwait(signals, NULL, seconds > 0 ? &pause : NULL);
        if (number > 0)
            return number;
        /* Clients first: one that has left has already made the scheduler busy. */
        int64_t quiet_ns = http_quiet_since_ns(server), now_ns = clock_now_ns();
        busy_ns = scheduler_is_idle(service->scheduler) ? busy_ns : now_ns;
        if (seconds > 0 && (double)(now_ns - MAX(quiet_ns, busy_ns)) >= seconds * 1e9)
            return 0;
    }
}

static int serve(const Settings *settings, Diag *diag) {
    sigset_t signals = take_stop_signals();
    /* The socket comes first and goes last. So of daemons that start together only one opens the
     * store, and once the socket has gone after a stop, the store is free. */
    CLEANUP(listener_done) Listener listener = {0};
    int r = listener_open(&listener, settings->listen, diag);
    if (r < 0)
        return r;
    CLEANUP(service_done) Service service = {0};
    HttpServer *server = NULL;
    r = service_start(&service, settings, listener.path != NULL, diag);
    if (r == 0)
        r = http_start(&service, listener.fd, diag, &server);
    if (r < 0)
        return r;

    log_at(LOG_INFO, "tunerd " TUNERD_VERSION " with the store %s is listening on %s",
           settings->store, listener.url);
    int number =
        await_signal_or_idleness(&signals, &service, server, settings->exit_when_idle_seconds);
    log_at(LOG_INFO, "stopping: %s", number ? strsignal(number) : "idle");
    if (number == 0) {
        /* A client may have connected just now. Let no more in, and see that one out. */
        listener_withdraw(&listener);
        await_signal_or_idleness(&signals, &service, server, 0.01);
    }
    service_stop(&service);
    http_stop(server);
    return 0;
}

int main(int argc, char **argv) {
    bound_memory();
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(settings_done) Settings settings = {0};
    int r = settings_load(&settings, (const char *const *)argv + (argc > 0),
                          (const char *const *)environ, &diag);
    if (r < 0) {
        fprintf(stderr, "tunerd: %s\n", diag_message(&diag));
        return EXIT_USAGE;
    }
    if (settings.wants_help || settings.wants_version) {
        CLEANUP(text_done) Text help = {0};
        settings_print_help(&help);
        fputs(settings.wants_help ? text_string(&help) : "tunerd " TUNERD_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    r = serve(&settings, &diag);
    if (r == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "tunerd: %s\n", diag_message(&diag));
    return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}
