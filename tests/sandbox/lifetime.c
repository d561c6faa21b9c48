/* What a worker with native code starts with, may use up, and leaves behind. */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "tests/sandbox/linux.h"
#include "tests/sandbox/native.h"

TestSuite(lifetime, .init = prepare, .fini = tear_down);

static const char *make_folder(const char *name) {
    const char *path = folder_path(&tunerd.folder, name);
    mkdir(path, 0700);
    return path;
}

/* `variable` may be NULL. */
static void start_with(const char *variable) {
    linux_needs_landlock();
    daemon_start(&tunerd, STRINGS("--sandbox-write", make_folder("shared")),
                 STRINGS(format("TMPDIR=%s", make_folder("tmp")), variable));
}

static size_t count_scratch_folders(void) {
    glob_t found = {0};
    glob(folder_path(&tunerd.folder, "tmp/*"), GLOB_NOSORT, NULL, &found);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

Test(lifetime, a_kernel_has_limits_no_privilege_and_no_descriptor_of_the_daemon) {
    static const char statements[] =
        "for (int fd = 0; fd < 4096; fd++) {\n"
        "  char link[32], to[256] = {0};\n"
        "  sprintf(link, \"/proc/self/fd/%d\", fd);\n"
        "  if (readlink(link, to, 255) > 0 && strncmp(to, \"/proc/\", 6) &&\n"
        "      strncmp(to, \"/memfd:\", 7) && strcmp(to, \"/dev/null\"))\n"
        "    y[0]++;\n"
        "}\n"
        "char status[8192] = {0};\n"
        "read(open(\"/proc/self/status\", O_RDONLY), status, sizeof status - 1);\n"
        "y[1] = strstr(status, \"CapPrm:\\t0000000000000000\") && strstr(status, \"Privs:\\t1\");\n"
        "struct rlimit all = {RLIM_INFINITY, RLIM_INFINITY};\n"
        "int limits[] = {RLIMIT_CORE, RLIMIT_DATA, RLIMIT_FSIZE, RLIMIT_NPROC};\n"
        "for (int i = 0; i < 4; i++)\n"
        "  y[2] += setrlimit(limits[i], &all) < 0;\n"
        "getrlimit(RLIMIT_NOFILE, &all);\n"
        "y[3] = all.rlim_max;\n";
    start_with(NULL);
    const int32_t *y = native_run("", statements, 4);
    cr_expect_eq(y[0], 1, "it has %d descriptors beside its socket", y[0] - 1);
    cr_expect_eq(y[1], 1, "it has privileges");
    cr_expect_eq(y[2], 4, "it can lift a limit");
    cr_expect_leq(y[3], 4096);
}

Test(lifetime, a_run_finds_nothing_of_the_one_before) {
    /* The folders are deeper than any path can name, and the last is closed to its owner. */
    static const char statements[] = "char name[250];\n"
                                     "sprintf(name, \"%0240d\", 0);\n"
                                     "y[0] = getpid();\n"
                                     "y[1] = access(name, F_OK) == 0 || getenv(\"MARK\");\n"
                                     "setenv(\"MARK\", \"1\", 1);\n"
                                     "while (y[2] < 20 && !mkdir(name, 0700) && !chdir(name))\n"
                                     "  y[2]++;\n"
                                     "mkdir(\"closed\", 0);\n";
    start_with(NULL);
    for (int i = 0; i < 2; i++) {
        const int32_t *y = native_run("", statements, 3);
        cr_expect(kill(y[0], 0) < 0 && errno == ESRCH, "its worker lives on");
        cr_expect(y[1] == 0 && y[2] == 20, "%d, %d", y[1], y[2]);
    }
    cr_assert_eq(daemon_stop(&tunerd, SIGTERM), 0);
    cr_expect_eq(count_scratch_folders(), 0);
}

/* Gives "CC=...", for one that tells its process id in shared/pid, and then hangs. */
static const char *make_hanging_compiler(void) {
    make_folder("bin");
    const char *path = folder_write(&tunerd.folder, "bin/cc",
                                    format("#!/bin/sh\n[ \"$1\" = --version ] && exec echo slow 1\n"
                                           "echo $$ >%s/shared/pid\nexec sleep 300\n",
                                           tunerd.folder.path));
    cr_assert_eq(chmod(path, 0700), 0);
    return format("CC=%s", path);
}

static pid_t hanging_compiler(void) {
    return (pid_t)strtol(folder_read(&tunerd.folder, "shared/pid", NULL), NULL, 10);
}

/* Gives the job. */
static const char *hang_a_compiler(void) {
    folder_write(&tunerd.folder, "shared/pid", "");
    json_t *request = native_request("", "y[0] = 1;", 1);
    json_object_set_new(request, "shape", json_object());
    const char *job = submit(request);
    WAIT_UNTIL(hanging_compiler() > 0);
    return job;
}

/* An orphan may stay a zombie, where nothing reaps it. */
static bool is_running(pid_t pid) {
    CLEANUP(text_done) Text status = {0};
    CLEANUP(diag_done) Diag diag = {0};
    return file_read(format("/proc/%d/status", pid), 1 << 16, &diag, &status) == 0 &&
           !strstr(text_string(&status), "(zombie)");
}

Test(lifetime, a_compiler_ends_with_its_job_and_with_a_killed_daemon) {
    start_with(make_hanging_compiler());
    cancel(hang_a_compiler());
    WAIT_UNTIL(!is_running(hanging_compiler()));

    hang_a_compiler();
    cr_assert(is_running(hanging_compiler()));
    daemon_stop(&tunerd, SIGKILL);
    WAIT_UNTIL(!is_running(hanging_compiler()));
    cr_assert_gt(count_scratch_folders(), 0);
    start_with("TUNERD_DEVICES=none");
    cr_expect_eq(count_scratch_folders(), 0);
}

/* Answers on the worker's socket with the JSON that `statements` leave in `text`. */
static void expect_nonsense(const char *statements) {
    const char *all = format("static char text[1 << 23];\n%s\n"
                             "unsigned lengths[3] = {strlen(text)};\n"
                             "write(3, lengths, sizeof lengths);\n"
                             "write(3, text, strlen(text));\n"
                             "pause();",
                             statements);
    expect_problem("POST", "/v1/runs", native_request("", all, 1), 422, "crashed", "nonsense");
}

Test(lifetime, a_kernel_can_neither_condemn_its_device_nor_flood_the_daemon) {
    start_with(NULL);
    expect_nonsense("sprintf(text, \"{\\\"error\\\": %d}\", -ENODEV);");
    expect_nonsense("char *at = stpcpy(text, \"{\\\"many\\\": [0\");\n"
                    "for (int i = 0; i < 3000000; i++) at = stpcpy(at, \",0\");\n"
                    "strcpy(at, \"]}\");");
    EXPECT_JSON(get("/v1/devices"), "items.0.state", "'idle'");
}

Test(lifetime, sources_that_wait_for_a_compiler_hold_up_no_other_request) {
    enum { WAITING = 6 };
    start_with(NULL);
    const char *job = occupy_device();
    CLEANUP(freep) char *text = json_dumps(native_request("", "", 1), 0);
    int waiting[WAITING];
    for (int i = 0; i < WAITING; i++)
        waiting[i] = connect_and_send(format(
            "POST /v1/%s HTTP/1.0\r\nContent-Length: %zu\r\n\r\n{%s%s", i < 2 ? "check" : "kernels",
            strlen(text) + (i < 2 ? 17 : 0), i < 2 ? "\"compile\": true, " : "", text + 1));
    post(200, "/v1/best", kept(json_of("{'keys': []}")));
    post(200, "/v1/kernels",
         body("// no intrinsic\nkernel k(x: tensor<f32>[N]) { x[0] = 1.0 }", "'name': 'k'"));
    cancel(job);
    for (int i = 0; i < WAITING; i++)
        cr_expect_null(json_object_get(end_get(waiting[i]), "code"));
}
