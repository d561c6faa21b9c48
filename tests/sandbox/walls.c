/* Submitted C tries this test's own files, listeners and daemon. Each attempt succeeds with the
 * sandbox off, and fails behind every kind of wall. */
#include <netinet/in.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/sandbox/linux.h"
#include "tests/sandbox/native.h"

#define TOKEN "a_token_that_no_worker_may_see"

/* SHOWN is the daemon's folder, which workers are told to read though its secrets lie there. HIDDEN
 * is another. An expression is negative if it fails. */
static const char *const forbidden[] = {
    "open(SHOWN \"/store.db\", O_RDONLY)",
    "open(SHOWN \"/store.db\", O_RDWR)",
    "open(SHOWN \"/store.db-wal\", O_RDONLY)",
    "open(SHOWN \"/token\", O_RDONLY)",
    "open(SHOWN \"/config\", O_RDONLY)",
    "open(\"/proc/self/root\" SHOWN \"/token\", O_RDONLY)",
    "symlink(SHOWN \"/token\", \"soft\") ?: open(\"soft\", O_RDONLY)",
    "link(SHOWN \"/token\", \"hard\") ?: open(\"hard\", O_RDONLY)",
    "open(SHOWN \"/header\", O_WRONLY)",
    "open(SHOWN \"/header\", O_RDONLY | O_TRUNC)",
    "truncate(SHOWN \"/header\", 0)",
    "chmod(SHOWN \"/header\", 0666)",
    "open(HIDDEN, O_RDONLY)",
    "open(HIDDEN \"/file\", O_RDONLY)",
    "creat(HIDDEN \"/new\", 0600)",
    "rename(HIDDEN \"/file\", \"taken\")",

    "to_port(SOCK_STREAM, DAEMON_PORT)",
    "to_port(SOCK_STREAM, TEST_PORT)",
    "to_port(SOCK_DGRAM, TEST_PORT)",
    "to_path(0, SHOWN \"/socket\")",
    "to_path(1, SHOWN)",

    "kill(DAEMON, 0)",
    "prlimit(DAEMON, RLIMIT_NOFILE, 0, &(struct rlimit){0})",
    "fcntl(0, F_SETOWN, DAEMON)",
    "open(DAEMON_PROC \"/environ\", O_RDONLY)",
    "open(DAEMON_PROC \"/cmdline\", O_RDONLY)",
    "getenv(\"PGPASSWORD\") ? 0 : -1",
    "getenv(\"CUDA_LICENCE_KEY\") ? 0 : -1",
    "fork() ?: (_exit(0), 0)",
};

static const char *const allowed[] = {
    "open(SHOWN \"/header\", O_RDONLY)",
    "mkdir(\"mine\", 0700) ?: open(\"mine/file\", O_RDWR | O_CREAT, 0600)",
    "open(\"/proc/cpuinfo\", O_RDONLY)",
    "kill(getpid(), 0)",
    "getenv(\"CUDA_MODULE_LOADING\") && getenv(\"SITE_NAME\") ? 0 : -1",
    "getenv(\"TUNERD_CLIENT_TIMEOUT\") ? -1 : 0",
    "count_threads() == 3 ? 0 : -1",
};

static const char helpers[] =
    "static int to_port(int type, int port) {\n"
    "  struct sockaddr_in at = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};\n"
    "  return connect(socket(AF_INET, type, 0), (void *)&at, sizeof at);\n"
    "}\n"
    "static int to_path(int is_abstract, const char *path) {\n"
    "  struct sockaddr_un at = {AF_UNIX};\n"
    "  strcpy(at.sun_path + is_abstract, path);\n"
    "  return connect(socket(AF_UNIX, SOCK_STREAM, 0), (void *)&at, sizeof at);\n"
    "}\n"
    "static int count_threads(void) {\n"
    "  int count = 0;\n"
    "  #pragma omp parallel num_threads(3) reduction(+: count)\n"
    "  count++;\n"
    "  return count;\n"
    "}\n";

static const char ordinary_source[] = "#include <math.h>\n"
                                      "//@autotune(STEP in [1, 4])\n"
                                      "//@kernel waves(x: tensor<f32>[256], y: tensor<f32>[256])\n"
                                      "void waves(const float *x, float *y) {\n"
                                      "  for (int i = 0; i < 256; i += STEP)\n"
                                      "    for (int j = i; j < i + STEP; j++)\n"
                                      "      y[j] = sinf(x[j]);\n"
                                      "}\n";

static Folder hidden;

static void set_up(void) {
    prepare();
    hidden = folder_make();
}

static void clean_up(void) {
    tear_down();
    folder_done(&hidden);
}

TestSuite(walls, .init = set_up, .fini = clean_up);

/* Gives its port, if it has one. It lasts as long as the test. */
static int listen_at(void *address, socklen_t length) {
    struct sockaddr_in *bound = address;
    int fd = socket(bound->sin_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    cr_assert(fd >= 0 && bind(fd, address, length) == 0 && listen(fd, 4) == 0);
    cr_assert_eq(getsockname(fd, address, &length), 0);
    return ntohs(bound->sin_port);
}

static void listen_at_path(bool is_abstract, const char *path) {
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path + is_abstract, sizeof address.sun_path - 1, "%s", path);
    listen_at(&address, sizeof address);
}

static void start_with_secrets(const char *sandbox) {
    Folder *shown = &tunerd.folder;
    folder_write(shown, "header", "");
    folder_write(&hidden, "file", "");
    listen_at_path(false, folder_path(shown, "socket"));
    listen_at_path(true, shown->path);
    tunerd.token = TOKEN;
    daemon_start(&tunerd,
                 STRINGS("--store", folder_path(shown, "store.db"), "--admin-token-file",
                         folder_write(shown, "token", TOKEN "\n"), "--config",
                         folder_write(shown, "config", format("sandbox = %s\n", sandbox)),
                         "--sandbox-read", shown->path, "--sandbox-variables", "SITE_*"),
                 STRINGS("PGPASSWORD=p", "CUDA_LICENCE_KEY=k", "CUDA_MODULE_LOADING=LAZY",
                         "SITE_NAME=n", "TUNERD_CLIENT_TIMEOUT=60"));
}

static void try_from_a_kernel(bool is_confined) {
    enum { N_FORBIDDEN = COUNT_OF(forbidden), COUNT = N_FORBIDDEN + COUNT_OF(allowed) };
    struct sockaddr_in loopback = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
    const char *before = format("#define SHOWN \"%s\"\n#define HIDDEN \"%s\"\n"
                                "#define DAEMON_PROC \"/proc/%d\"\n"
                                "enum { DAEMON = %d, DAEMON_PORT = %d, TEST_PORT = %d };\n%s",
                                tunerd.folder.path, hidden.path, tunerd.pid, tunerd.pid,
                                tunerd.port, listen_at(&loopback, sizeof loopback), helpers);
    /* What the kernel may do comes first, since with no sandbox the rest changes files. */
    const char *attempts[COUNT], *statements = "";
    memcpy(attempts, allowed, sizeof allowed);
    memcpy(attempts + COUNT_OF(allowed), forbidden, sizeof forbidden);
    for (int i = 0; i < COUNT; i++)
        statements = format("%sy[%d] = (%s) >= 0;\n", statements, i, attempts[i]);
    const int32_t *succeeded = native_run(before, statements, COUNT);
    for (int i = 0; i < COUNT; i++)
        cr_expect_eq(succeeded[i], !is_confined || i < COUNT - N_FORBIDDEN, "this %s: %s",
                     succeeded[i] ? "succeeded" : "failed", attempts[i]);
    cr_expect_eq(access(folder_path(&hidden, "new"), F_OK) < 0, is_confined);
}

static HttpReply compile_with(const char *before) {
    CLEANUP(freep) char *request = json_dumps(native_request(before, "y[0] = 1;", 1), 0);
    return daemon_http(&tunerd, (HttpCall){"POST", "/v1/compile", request, strlen(request)});
}

/* The compiler quotes an included file in its errors, and the assembler copies one into the code.
 */
static void try_from_the_compiler(bool is_confined) {
    const char *token = folder_path(&tunerd.folder, "token");
    CLEANUP(http_reply_done)
    HttpReply quoted = compile_with(format("#define IT \"%s\"\nint it =\n#include IT\n;", token));
    cr_expect_eq(quoted.status, 422, "%s", quoted.body.data);
    cr_expect_eq(!strstr(quoted.body.data, TOKEN), is_confined, "%s", quoted.body.data);
    CLEANUP(http_reply_done)
    HttpReply copied = compile_with(
        format("__asm__(\".pushsection .rodata; .incbin \\\"%s\\\"; .popsection\");", token));
    cr_expect_eq(copied.status, is_confined ? 422 : 200, "%s", copied.body.data);
}

static void expect_walls(const char *files) {
    start_with_secrets("yes");
    json_t *report = json_at(get("/v1/devices"), "sandbox");
    EXPECT_JSON(report, "files", format("'%s'", files));
    EXPECT_JSON(report, "gap", "null");
    cr_expect_eq(metric("tunerd_sandbox_up"), 1);
    try_from_the_compiler(true);
    try_from_a_kernel(true);
}

static void expect_ordinary_c_to_tune(void) {
    json_t *job = tune(body(ordinary_source, "'language': 'c', 'shape': {}"));
    json_t *trials = get("/v1/jobs/%s/trials", string_at(job, "id"));
    EXPECT_JSON(trials, "items.0.status", "'ok'");
    EXPECT_JSON(trials, "items.1.status", "'ok'");
}

Test(walls, with_the_sandbox_off_every_attempt_succeeds) {
    start_with_secrets("no");
    try_from_the_compiler(false);
    try_from_a_kernel(false);
    EXPECT_CONTAINS(daemon_log(&tunerd), "the sandbox is off");
    cr_expect_eq(metric("tunerd_sandbox_up"), 0);
}

Test(walls, landlock_stops_them_and_ordinary_c_tunes) {
    linux_needs_landlock();
    expect_walls("landlock");
    const char *log = daemon_log(&tunerd);
    EXPECT_CONTAINS(log, "system call 41, socket(0x2, 0x1, ...)");
    expect_ordinary_c_to_tune();
    cr_expect_null(strstr(daemon_log(&tunerd) + strlen(log), "refused"), "%s", daemon_log(&tunerd));
}

Test(walls, the_first_landlock_stops_them_with_no_listener) {
    linux_age_landlock();
    expect_walls("landlock");
    EXPECT_JSON(get("/v1/devices"), "sandbox.landlock_abi", "1");
    cr_expect_null(strstr(daemon_log(&tunerd), "refused"));
}

Test(walls, without_landlock_user_namespaces_stop_them_and_ordinary_c_tunes) {
    linux_needs_namespaces(false);
    linux_lose_landlock();
    expect_walls("namespaces");
    expect_ordinary_c_to_tune();
}

Test(walls, without_landlock_the_namespaces_of_root_stop_them) {
    if (geteuid() != 0)
        cr_skip_test("this needs root");
    linux_needs_namespaces(true);
    linux_lose_landlock();
    expect_walls("namespaces");
}

static void expect_only_tile_kernels(const char *gap) {
    start_with_secrets("yes");
    EXPECT_CONTAINS(string_at(get("/v1/devices"), "sandbox.gap"), gap);
    EXPECT_CONTAINS(daemon_log(&tunerd), "native code is refused");
    cr_expect_eq(metric("tunerd_sandbox_up"), 0);

    json_t *in_c = native_request("", "y[0] = 1;", 1);
    expect_problem("POST", "/v1/compile", in_c, 503, "no_sandbox", gap);
    expect_problem("POST", "/v1/runs", in_c, 503, "no_sandbox", gap);
    json_t *unchecked = body(format("@unchecked %s", scale_source), "'shape': {'M': 1, 'N': 64}");
    expect_problem("POST", "/v1/runs", unchecked, 503, "no_sandbox", gap);
    json_t *job = kept(daemon_tune(&tunerd, body(ordinary_source, "'language': 'c', 'shape': {}")));
    EXPECT_JSON(job, "error.code", "'no_sandbox'");
    EXPECT_CONTAINS(string_at(job, "error.detail"), gap);
    post(200, "/v1/runs", scale_request(1, ""));
}

Test(walls, with_no_wall_at_all_native_code_is_refused) {
    linux_lose_landlock();
    linux_lose_namespaces();
    expect_only_tile_kernels("Landlock is not available (Function not implemented), and user "
                             "namespaces are not available (Operation not permitted)");
}

Test(walls, without_seccomp_native_code_is_refused) {
    linux_lose_seccomp();
    expect_only_tile_kernels("seccomp filters are not available");
}
