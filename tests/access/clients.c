/* Clients that are slow, many, or send much. */
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/access/fixture.h"

#define AUTHORIZED "Host: localhost\r\nAuthorization: Bearer " ADMIN_TOKEN "\r\n"

TestSuite(clients, .init = prepare, .fini = tear_down);

static bool is_closed(int fd) {
    struct pollfd poller = {fd, POLLRDHUP};
    return poll(&poller, 1, 0) > 0;
}

/* Sends one more byte to each, and gives whether all have been closed. */
static bool dribble(const int *fds, size_t count) {
    bool are_closed = true;
    for (size_t i = 0; i < count; i++) {
        send(fds[i], "x", 1, MSG_NOSIGNAL);
        are_closed &= is_closed(fds[i]);
    }
    usleep(50000);
    return are_closed;
}

Test(clients, one_that_dribbles_is_closed_and_one_that_waits_is_not) {
    start_guarded_with(STRINGS("--devices", "none", "--client-timeout", "1"));
    const char *job = submit(external_request("'shape': {}, 'space': {'T': [1]}"));
    int waiter =
        connect_and_send(format("GET /v1/jobs/%s?wait=120 HTTP/1.0\r\n" AUTHORIZED "\r\n", job));
    int fds[] = {
        connect_and_send("GET /v1/jobs HTTP/1.1\r\nSlow: "),
        connect_and_send("GET /v1/jobs HTTP/1.1\r\n" AUTHORIZED "\r\nGET /"),
        connect_and_send("POST /v1/jobs HTTP/1.1\r\n" AUTHORIZED "Content-Length: 999999\r\n\r\n"),
        connect_and_send(
            "POST /v1/blobs HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"),
    };
    WAIT_UNTIL(dribble(fds, COUNT_OF(fds)));
    for (size_t i = 0; i < COUNT_OF(fds); i++)
        close(fds[i]);
    cancel(job);
    EXPECT_JSON(end_get(waiter), "state", "'cancelled'");
}

Test(clients, strangers_displace_each_other_and_nobody_else) {
    enum { DESCRIPTORS = 256, STRANGERS = 200 };
    cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){DESCRIPTORS, DESCRIPTORS}), 0);
    start_guarded_with(STRINGS("--devices", "none", "--client-timeout", "600"));
    static const char request[] = "GET /v1/kernels HTTP/1.1\r\n" AUTHORIZED "\r\n";
    CLEANUP(closep) int guest = connect_and_send(request);
    receive_until(guest, "}\n");
    int strangers[STRANGERS];
    for (int i = 0; i < STRANGERS; i++)
        strangers[i] = connect_and_send("GET /v1/jobs HTTP/1.1\r\n");
    get("/v1/jobs");
    WAIT_UNTIL(is_closed(strangers[0]));
    cr_assert_eq(fd_write_all(guest, request, strlen(request)), 0);
    EXPECT_CONTAINS(receive_until(guest, "}\n"), "200 OK");
    for (int i = 0; i < STRANGERS; i++)
        close(strangers[i]);
}

/* Sends all of the largest JSON body but its last byte. */
static int begin_large_body(const char *headers) {
    static const char spaces[64 << 10] = {[0 ...(64 << 10) - 1] = ' '};
    int fd = connect_and_send(
        format("POST /v1/check HTTP/1.1\r\n%sContent-Length: %d\r\n\r\n", headers, 8 << 20));
    for (size_t left = (8 << 20) - 1, length; left > 0; left -= length) {
        length = left < sizeof spaces ? left : sizeof spaces;
        cr_assert_eq(fd_write_all(fd, spaces, length), 0);
    }
    return fd;
}

/* Gives the answer. */
static const char *end_large_body(int fd) {
    cr_assert_eq(fd_write_all(fd, " ", 1), 0);
    const char *answer = receive_until(fd, "}\n");
    close(fd);
    return answer;
}

static long peak_kib(void) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text status = {0};
    cr_assert_eq(file_read(format("/proc/%d/status", tunerd.pid), SIZE_MAX, &diag, &status), 0);
    return strtol(strstr(status.data, "VmHWM:") + strlen("VmHWM:"), NULL, 10);
}

Test(clients, bodies_take_bounded_memory_and_none_without_a_token) {
    enum { STRANGERS = 4, BODIES = 20 }; /* there is room for 16 */
    start_guarded_with(STRINGS("--devices", "none"));
    long before_kib = peak_kib();
    int fds[BODIES], refused = 0;
    for (int i = 0; i < STRANGERS; i++)
        fds[i] = begin_large_body("");
    for (int i = 0; i < STRANGERS; i++)
        EXPECT_CONTAINS(end_large_body(fds[i]), "unauthorized");
    cr_expect_lt(peak_kib() - before_kib, 6 << 10);

    for (int i = 0; i < BODIES; i++)
        fds[i] = begin_large_body(AUTHORIZED);
    post(200, "/v1/check", body(scale_source, "%s", ""));
    for (int i = BODIES - 1; i >= 0; i--)
        if (i >= 12)
            refused += strstr(end_large_body(fds[i]), "overloaded") != NULL;
        else
            close(fds[i]);
    cr_expect_gt(refused, 0);
    WAIT_UNTIL(strstr(end_large_body(begin_large_body(AUTHORIZED)), "unreadable"));

    CLEANUP(closep)
    int asker = connect_and_send("POST /v1/blobs HTTP/1.1\r\nExpect: 100-continue\r\n"
                                 "Content-Length: 1000000000\r\n\r\n");
    cr_expect(starts_with(receive_until(asker, "\r\n"), "HTTP/1.1 401"));
}
