/* tunerd: reads its settings, serves until it is told to stop or has been idle, and leaves. */
#include <errno.h>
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
#include "daemon/migrate.h"
#include "daemon/notify.h"

enum { EXIT_USAGE = 2, IDLE_CHECK_NS = 100000000 };

/* Blocks them in every thread to come, so that only this one receives them. */
static sigset_t take_signals(void) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return signals;
}

static void reload(const Service *service) {
    CLEANUP(diag_done) Diag diag = {0};
    notify_reloading();
    if (!service->tls)
        log_at(LOG_INFO, "there is no certificate to reload");
    else if (tls_reload(service->tls, &diag) < 0)
        log_at(LOG_ERROR, "keeping the old certificate: %s", diag_message(&diag));
    notify_ready();
}

/* Gives the signal that says to stop, or 0 once there has been no client and no job for that many
 * seconds. */
static int await_signal_or_idleness(const sigset_t *signals, const Service *service,
                                    const HttpServer *server, double seconds) {
    const struct timespec pause = {.tv_nsec = IDLE_CHECK_NS};
    for (int64_t busy_ns = clock_now_ns();;) {
        int number = sigtimedwait(signals, NULL, seconds > 0 ? &pause : NULL);
        if (number == SIGHUP)
            reload(service);
        else if (number > 0)
            return number;
        /* Clients first: one that has left has already made the scheduler busy. */
        int64_t quiet_ns = http_quiet_since_ns(server), now_ns = clock_now_ns();
        busy_ns = scheduler_is_idle(service->scheduler) ? busy_ns : now_ns;
        if (seconds > 0 && (double)(now_ns - MAX(quiet_ns, busy_ns)) >= seconds * 1e9)
            return 0;
    }
}

static int refuse_to_listen(const char *address, Diag *diag) {
    return diag_fail(diag, -EINVAL,
                     "cannot listen on %s: with no token to guard it, tunerd listens only on "
                     "loopback or on a Unix socket; set TUNERD_ADMIN_TOKEN",
                     address);
}

/* A store may hold tokens, but one that is yet to be made does not. */
static bool may_have_token(const Settings *settings) {
    return settings->admin_token || store_location_is_url(settings->store) ||
           access(settings->store, F_OK) == 0;
}

static int listen_in_public(Listener *listener, const Service *service, Diag *diag) {
    const char *address = service->settings->listen;
    if (keyring_is_open(service->keyring))
        return refuse_to_listen(address, diag);
    if (!service->tls)
        log_at(LOG_WARNING, "without tls-cert, tokens and kernels cross the network in the clear");
    return listener_open(listener, address, service->tls != NULL, diag);
}

static int serve(const Settings *settings, Diag *diag) {
    sigset_t signals = take_signals();
    /* The socket comes first and goes last. So of daemons that start together only one opens the
     * store, and once the socket has gone after a stop, the store is free. */
    CLEANUP(listener_done) Listener listener = {0};
    bool is_public = address_is_public(settings->listen);
    if (is_public && !may_have_token(settings))
        return refuse_to_listen(settings->listen, diag);
    int r = is_public
                ? 0
                : listener_open(&listener, settings->listen, settings->tls_cert != NULL, diag);
    if (r < 0)
        return r;
    CLEANUP(service_done) Service service = {0};
    HttpServer *server = NULL;
    r = service_start(&service, settings, listener.path != NULL, diag);
    if (r == 0 && is_public)
        r = listen_in_public(&listener, &service, diag);
    if (r == 0)
        r = service_begin(&service, listener.url, diag);
    if (r == 0)
        r = http_start(&service, listener.fd, diag, &server);
    if (r < 0)
        return r;

    log_at(LOG_INFO, "tunerd " TUNERD_VERSION " with the store %s is listening on %s",
           store_name(service.store), listener.url);
    notify_ready();
    int number =
        await_signal_or_idleness(&signals, &service, server, settings->exit_when_idle_seconds);
    log_at(LOG_INFO, "stopping: %s", number ? strsignal(number) : "idle");
    notify_stopping();
    if (number == 0) {
        /* A client may have connected just now. Let no more in, and see that one out. */
        listener_withdraw(&listener);
        await_signal_or_idleness(&signals, &service, server, 0.01);
    }
    service_stop(&service);
    http_stop(server);
    return 0;
}

static int exit_status(int r, const Diag *diag) {
    if (r == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "tunerd: %s\n", diag_message(diag));
    return r == -EINVAL ? EXIT_USAGE : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    CLEANUP(diag_done) Diag diag = {0};
    if (argc > 1 && streq(argv[1], "migrate"))
        return exit_status(migrate_run(argv + 2, &diag), &diag);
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
    return exit_status(serve(&settings, &diag), &diag);
}
