/* Lookups over HTTP, beside nginx, as one kernel's results grow from ten thousand to a million. */
#include <math.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/file.h"
#include "base/rng.h"
#include "store/neighbours.h"
#include "tests/bench/report.h"
#include "tests/service/external_fixture.h"

enum { FEW = 10000, MANY = 1000000, ROUNDS = 4 };

static const double least_of_nginx = 0.8, least_of_few = 0.5, most_bytes = 1e9;

/* The same number always gives the same shape, whose dimensions spread evenly from 2^4 to 2^16. The
 * first is the number itself, so that no two are alike. */
static json_t *shape_for(int number) {
    Rng rng = {number};
    int n = (int)exp2(4 + 12 * rng_unit(&rng)), k = (int)exp2(4 + 12 * rng_unit(&rng));
    return json_pack("{s:i, s:i, s:i}", "M", number, "N", n, "K", k);
}

static const char *write_file(const char *name, const char *text) {
    CLEANUP(diag_done) Diag diag = {0};
    const char *path = folder_path(&tunerd.folder, name);
    cr_assert_eq(file_write(path, text, strlen(text), &diag), 0, "%s", diag_message(&diag));
    return path;
}

/* Copies of result 1, with shapes, winners and times of their own. They go in with one transaction
 * and without jobs, since a million commits would take an hour. */
static void add_results(int first, int last) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(store_freep) Store *store = NULL;
    cr_assert_eq(store_open(store_file(), &diag, &store), 0, "%s", diag_message(&diag));
    Tx tx = tx_begin(&store->writer, &diag);
    sql_script(&tx, "PRAGMA cache_size = -1000000");
    json_auto_t *result = sql_document(&tx, "SELECT document FROM results WHERE revision = 1", NULL,
                                       read_first_column);
    json_auto_t *problem = sql_document(&tx, "SELECT problem FROM results WHERE revision = 1", NULL,
                                        read_first_column);
    Rng rng = {first};
    for (int number = first; number <= last; number++) {
        json_object_set_new(problem, "shape", shape_for(number));
        json_object_set(result, "shape", json_object_get(problem, "shape"));
        json_object_set_new(result, "config", json_pack("{s:i}", "T", number % 64));
        json_object_set_new(result, "time_ms", json_real(rng_unit(&rng)));
        CLEANUP(place_done) Place place = place_of(problem);
        sql_run(&tx,
                "INSERT INTO results (revision, problem, point, size, document, terms, project, "
                "kernel, device, promoted, family, created_ms) "
                "SELECT ?1, ?2, ?3, ?4, ?5, printf('%016x', ?1 % 64), project, kernel, device, 1, "
                "family, " SQL_NOW " FROM results WHERE revision = 1",
                ARGS(INT(number), JSON(problem), BYTES(place.point, place.rank * sizeof(double)),
                     REAL(place.size), JSON(result)));
    }
    sql_run(&tx, "UPDATE revision SET newest = ?1", ARGS(INT(last)));
    cr_assert_eq(tx_end(&tx), 0, "%s", diag_message(&diag));
}

static void print_shape(int number, Text *out) {
    json_auto_t *shape = shape_for(number);
    text_printf(out, "M=%d,N=%d,K=%d", number, (int)json_get_int(shape, "N", 0),
                (int)json_get_int(shape, "K", 0));
}

/* The queries of the load: that many stored shapes, each as likely as any other. */
static const char *write_shapes(int count) {
    CLEANUP(text_done) Text shapes = {0};
    Rng rng = {count};
    for (int i = 0; i < MANY; i++) {
        print_shape(1 + (int)rng_below(&rng, count), &shapes);
        text_puts(&shapes, "\n");
    }
    return write_file(format("shapes-%d", count), shapes.data);
}

/* Requests a second. The digit after the last dimension, if any, makes a shape that nobody has. */
static double rate(const char *url, const char *path, const char *shapes, const char *digit) {
    const char *script =
        format("local shapes = io.open('%s')\n"
               "request = function()\n"
               "  local shape = shapes:read()\n"
               "  if not shape then shapes:seek('set'); shape = shapes:read() end\n"
               "  return wrk.format('GET', '%s&shape=' .. shape .. '%s')\n"
               "end\n",
               shapes, path, digit);
    CLEANUP(outcome_done)
    Outcome wrk = process_run(
        STRINGS("wrk", "-t1", "-c64", "-d3s", "-s", write_file("load.lua", script), url), NULL);
    const char *figure = strstr(wrk.out.data, "Requests/sec:");
    cr_assert(figure && !strstr(wrk.out.data, "Non-2xx") && !strstr(wrk.out.data, "errors"), "%s%s",
              wrk.out.data, wrk.err.data);
    return strtod(strchr(figure, ':') + 1, NULL);
}

static pid_t start_nginx(const char **ret_url) {
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    cr_assert_geq(fd, 0);
    cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 &&
              getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    close(fd);
    const char *folder = folder_path(&tunerd.folder, "");
    const char *settings =
        format("daemon off; master_process off; pid nginx.pid; error_log nginx.log; events {}\n"
               "http { access_log off; open_file_cache max=10; keepalive_requests 100000000;\n"
               "       server { listen 127.0.0.1:%d; root .; } }\n",
               ntohs(address.sin_port));
    *ret_url = format("http://127.0.0.1:%d", ntohs(address.sin_port));
    return process_start(
        STRINGS("/usr/sbin/nginx", "-p", folder, "-c", write_file("nginx.conf", settings)), NULL,
        STDERR_FILENO, STDERR_FILENO);
}

typedef struct Size {
    int count;
    TestDaemon *daemon;
    const char *shapes;
    double exact, nearest;
} Size;

/* The first lookup begins to load the results. Until it has them all, the store answers. */
static void start_loading(Size *size) {
    size->shapes = write_shapes(size->count);
    daemon_start(size->daemon, STRINGS("--devices", "none"), NULL);
    CLEANUP(text_done) Text shape = {0};
    print_shape(1, &shape);
    CLEANUP(http_reply_done)
    HttpReply reply = daemon_http(
        size->daemon, (HttpCall){"GET", format("/v1/best?kernel=k&shape=%s", shape.data)});
    write_file("best.json", text_string(&reply.body));
}

static double seconds_until_loaded(void) {
    int64_t began_ns = clock_now_ns();
    for (double before = -1, now; (now = metric("tunerd_lookup_memory_bytes")) != before;) {
        before = now;
        sleep(2);
    }
    return (double)(clock_now_ns() - began_ns) * 1e-9;
}

static void measure_round(Size *size) {
    const char *url = size->daemon->url;
    size->exact += rate(url, "/v1/best?kernel=k", size->shapes, "") / ROUNDS;
    size->nearest += rate(url, "/v1/best?kernel=k&match=nearest", size->shapes, "1") / ROUNDS;
}

static void report_size(const Size *size) {
    report("%7d results: %.0f exact and %.0f nearest lookups/s", size->count, size->exact,
           size->nearest);
}

Test(bench, lookup, .init = start_without_devices, .fini = tear_down) {
    json_t *request = external_request("'space': {'T': [1]}");
    json_object_set_new(request, "shape", shape_for(1));
    measure(request, by_t);
    daemon_stop(&tunerd, SIGTERM);

    CLEANUP(daemon_done) TestDaemon smaller = daemon_make();
    daemon_stop(&smaller, SIGTERM);
    Size few = {FEW, &smaller}, many = {MANY, &tunerd};
    add_results(2, FEW);
    CLEANUP(outcome_done)
    Outcome copy = process_run(STRINGS("cp", store_file(), database_of(&smaller.folder)), NULL);
    add_results(FEW + 1, MANY);
    start_loading(&few);
    start_loading(&many);
    report("a million results are in memory after %.0f s", seconds_until_loaded());

    const char *nginx_url;
    pid_t nginx = start_nginx(&nginx_url);
    WAIT_UNTIL(access(folder_path(&tunerd.folder, "nginx.pid"), F_OK) == 0);
    double peer = 0;
    for (int round = 0; round < ROUNDS; round++) {
        peer += rate(nginx_url, "/best.json?kernel=k", few.shapes, "") / ROUNDS;
        measure_round(&few);
        measure_round(&many);
    }
    kill(nginx, SIGTERM);
    process_wait(nginx);

    report("nginx: %.0f requests/s", peer);
    report_size(&few);
    report_size(&many);
    report_target(few.exact >= least_of_nginx * peer, "%.2f of nginx, for a target of %.1f",
                  few.exact / peer, least_of_nginx);
    report_target(fmin(many.exact / few.exact, many.nearest / few.nearest) >= least_of_few,
                  "a million keep %.2f and %.2f of the rates, for a target of %.1f",
                  many.exact / few.exact, many.nearest / few.nearest, least_of_few);
    double bytes = metric("process_resident_memory_bytes");
    report_target(bytes <= most_bytes, "they take %.0f MB, for a target of %.0f", bytes / 1e6,
                  most_bytes / 1e6);
}
