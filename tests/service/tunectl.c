/* tunectl's commands, against a real daemon. */
#include <criterion/criterion.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/npy.h"
#include "tests/service/tunectl_support.h"

Test(tunectl, explains_itself_and_its_misuse_without_a_daemon) {
    CLEANUP(folder_done) Folder folder = folder_make();
    const char *const *env = STRINGS(arena_format(&folder.arena, "XDG_STATE_HOME=%s", folder.path));
    require_text(tunectl_with(&folder, env, 0, STRINGS("--help")).out, "export");
    require_text(tunectl_with(&folder, env, 0, STRINGS("tune", "-h")).out, "--trial-seconds");
    require_text(tunectl_with(&folder, env, 0, STRINGS("help", "run")).out, "--out");
    require_text(tunectl_with(&folder, env, 0, STRINGS("--version")).out, TUNERD_VERSION);
    const char *missing = folder_path(&folder, "missing.tile");
    const struct {
        const char *words[6], *said;
    } mistakes[] = {
        {{NULL}, "a command is needed"},
        {{"tnue", "k.tile"}, "did you mean \"tune\"?"},
        {{"tune", "k.tile", "--trails", "3"}, "did you mean --trials?"},
        {{"check"}, "check needs its FILE"},
        {{"check", "a.tile", "b.tile"}, "b.tile"},
        {{"check", missing}, "missing.tile: No such file"},
        {{"export", "k.tile", "--format", "c"}, "-o FOLDER"},
        {{"--server", "ftp://localhost", "jobs"}, "not a daemon's address"},
    };
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        Printed printed = tunectl_with(&folder, env, 2, mistakes[i].words);
        require_text(printed.err, mistakes[i].said);
        cr_assert_str_empty(printed.out);
    }
    const char *nobody = arena_format(&folder.arena, "unix:%s/nobody", folder.path);
    require_text(tunectl_with(&folder, env, 4, STRINGS("jobs", "--server", nobody)).err, nobody);
    cr_assert_neq(access(folder_path(&folder, "tunerd"), F_OK), 0, "no daemon was to be started");
}

Test(tunectl, tunes_and_then_finds_the_result) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", BLEND_KERNEL);
    require_text(tunectl(&daemon, 2, "tune", file).err, "--shape N=");
    require_text(tunectl(&daemon, 1, "tune", file, "--shape", "N=8,Depth=1").err, "Depth");
    cr_assert_str_empty(tunectl(&daemon, 3, "best", file, "--shape", "N=999", "--json").out);
    tunectl(&daemon, 3, "best", "blend", "--shape", "N=999");

    const char *report = tunectl(&daemon, 0, "tune", file, "--shape", "N=999", "--trials", "2").out;
    for (const char *const *part = STRINGS("blend N=999 on ", "2 ok", "  W ", " 16 ", " 32 ",
                                           "95% interval", "over the default", "GB/s");
         *part; part++)
        require_text(report, *part);
    require_text(tunectl(&daemon, 0, "tune", file, "--shape", "N=999", "--trials", "2").out,
                 "The cache answered");

    json_auto_t *job = only_document(tunectl(&daemon, 0, "--json", "jobs").out);
    json_auto_t *best =
        only_document(tunectl(&daemon, 0, "best", "blend", "--shape=N=999", "--json").out);
    cr_assert(json_equal(json_object_get(best, "job"), json_object_get(job, "id")));
    tunectl(&daemon, 3, "best", file, "--shape", "N=1000");
    require_text(tunectl(&daemon, 0, "best", file, "--shape", "N=999", "--arg", "gain=2").out,
                 "95% interval");
    require_text(tunectl(&daemon, 0, "job", json_get_string(job, "id", "")).out,
                 "over the default");
    require_text(tunectl(&daemon, 0, "jobs").out, "N=999");
    require_text(tunectl(&daemon, 0, "kernels").out, json_get_string(best, "kernel", "?"));
    require_text(tunectl(&daemon, 0, "devices").out, json_get_string(best, "device", "?"));
    tunectl(&daemon, 1, "job", "404");
}

Test(tunectl, tune_takes_dimensions_from_files_and_a_fill_to_expect) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", BLEND_KERNEL);
    const char *x = save_vector(&daemon.folder, "x", ELEM_F64, 3, (double[]){2, 2, 2});
    tunectl(&daemon, 0, "tune", file, "--arg", "gain=3", "--in", x, "--in", "y=fill:1", "--expect",
            "y=fill:7", "--trials", "1");
    require_text(tunectl(&daemon, 0, "best", file, "--shape", "N=3", "--json").out,
                 "{\"y\":\"expect\"}");
    require_text(tunectl(&daemon, 1, "tune", file, "--in", x, "--shape", "N=4").err, "[N = 4]");
    require_text(tunectl(&daemon, 2, "tune", file, "--in", "x=fill:2").err, "--shape N=");
}

Test(tunectl, passes_every_option_on_and_explains_a_failure) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", BLEND_KERNEL);
    const char *expected = save_vector(&daemon.folder, "y", ELEM_F64, 3, (double[]){7, 7, 7});
    const char *label = "a&b c\033[2J";
    json_auto_t *job = only_document(
        tunectl(&daemon, 0, "tune", file, "--shape", "N=3", "--device", "cpu", "--arg", "gain=3",
                "--in", "x=fill:2,y=fill:1", "--expect", expected, "--pin", "W=32", "--workload",
                label, "--cache", "cold", "--trials", "1", "--seconds", "500", "--trial-seconds",
                "100", "--strategy", "random", "--seed", "5", "--priority", "-1", "--rtol", "1e-3",
                "--no-cross-check", "--force", "--json")
            .out);
    cr_assert_eq(json_get_int(json_object_get(json_object_get(job, "result"), "config"), "W", 0),
                 32);
    tunectl(&daemon, 0, "best", file, "--shape", "N=3", "--pin", "W=32", "--workload", label,
            "--cache", "cold");
    tunectl(&daemon, 3, "best", file, "--shape", "N=3", "--pin", "W=32", "--workload", "a",
            "--cache", "cold");

    Printed failed = tunectl(&daemon, 1, "tune", file, "--shape", "N=3", "--in", "x=uniform:-1:1",
                             "--expect", expected, "--json");
    json_auto_t *failed_job = only_document(failed.out);
    cr_assert_str_eq(json_get_string(failed_job, "state", ""), "failed");
    require_text(failed.err, " wrong ");
    require_text(tunectl(&daemon, 0, "job", json_get_string(failed_job, "id", "")).out, " wrong ");
    require_text(tunectl(&daemon, 2, "tune", file, "--shape", "N=3", "--in", "x=uniform:1").err,
                 "uniform:LOW:HIGH");
    cr_assert_null(
        strchr(tunectl(&daemon, 1, "tune", file, "--shape", "N=3", "--device", label).err, '\033'));
}

Test(tunectl, points_at_errors_in_a_source) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *broken = folder_write(&daemon.folder, "bad.tile",
                                      "kernel k(y: tensor<f32>[4]) {\r\n  y[:] = nothing\r\n}\r\n");
    for (const char *const *command = STRINGS("check", "run", "compile", "tune", "best"); *command;
         command++) {
        const char *said = tunectl(&daemon, 1, *command, broken).err;
        require_text(said, "bad.tile:2:10: ");
        require_text(said, "\n    y[:] = nothing\n           ^\n");
    }
    const char *unknown = folder_write(&daemon.folder, "odd.tile",
                                       "@intrinsic(cpu = \"llvm.nothing\") fn f(v) = sqrt(v)\n"
                                       "kernel k(y: tensor<f32>[4]) { y[:] = f(y[:]) }\n");
    require_text(tunectl(&daemon, 1, "check", unknown).err, "odd.tile:1:18: ");
    const char *both = folder_write(
        &daemon.folder, "two.tile",
        arena_format(&daemon.folder.arena, "// gr\xf6\xdf\n%s%s", BLEND_KERNEL, STUCK_KERNEL));
    cr_assert_str_eq(tunectl(&daemon, 0, "check", both).out,
                     "blend: ok, 2 configurations\nstuck: ok, 2 configurations\n");
    json_auto_t *kernel =
        only_document(tunectl(&daemon, 0, "check", both, "--kernel", "stuck", "--json").out);
    cr_assert_str_eq(json_get_string(kernel, "name", ""), "stuck");
    require_text(tunectl(&daemon, 2, "run", both).err, "--kernel: blend, stuck");
    require_text(
        tunectl(&daemon, 1, "check", folder_write(&daemon.folder, "latin.tile", "kernel \xe9() {}"))
            .err,
        "not UTF-8");
}

Test(tunectl, runs_a_kernel_on_files) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile", BLEND_KERNEL);
    const char *x = save_vector(folder, "x", ELEM_F64, 3, (double[]){1, 2, -4});
    const char *y = save_vector(folder, "y", ELEM_F32, 3, (float[]){10, 20, 30});
    for (const char *const *device = STRINGS("interp", "cpu"); *device; device++)
        tunectl(&daemon, 0, "run", file, "--device", *device, "--in", x, "--in", y, "--arg",
                "gain=0.5", "--out", y, "--config", "W=32");
    require_text(tunectl(&daemon, 1, "run", file, "--in",
                         save_vector(folder, "x", ELEM_I32, 1, (int[]){1}), "--out", y)
                     .err,
                 "int32");
    folder_write(folder, "x.npy", "1,2,3\n");
    require_text(tunectl(&daemon, 1, "run", file, "--in", x, "--out", y).err,
                 "x.npy: this is not a .npy file");
    require_text(tunectl(&daemon, 2, "run", file, "--out", "x=same,y=same").err, "both x and y");

    size_t length;
    const char *saved = folder_read(folder, "y.npy", &length);
    CLEANUP(diag_done) Diag diag = {0};
    NpyHeader header;
    cr_assert(npy_parse_header(saved, length, &diag, &header) == 0 && header.count == 3);
    cr_assert_arr_eq(saved + header.data_offset, ((float[]){11, 22, 26}), 3 * sizeof(float));
}

Test(tunectl, works_dimensions_out_from_computed_extents) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file = folder_write(folder, "k.tile",
                                    "kernel k(a: tensor<u8>[2 * N + M], b: tensor<u8>[M + 1], c: "
                                    "tensor<u8>[ceil_div(K, 2)]) { }");
    uint8_t zeros[8] = {0};
    const char *a = save_vector(folder, "a", ELEM_U8, 8, zeros),
               *b = save_vector(folder, "b", ELEM_U8, 3, zeros);
    const char *c = save_vector(folder, "c", ELEM_U8, 2, zeros);
    require_text(tunectl(&daemon, 0, "run", file, "--device", "interp", "--in", a, "--in", b,
                         "--in", c, "--shape", "K=3")
                     .err,
                 "N=3,M=2,K=3");
    require_text(tunectl(&daemon, 1, "run", file, "--in", a, "--in", b, "--in", c).err,
                 "does not settle K");
    require_text(
        tunectl(&daemon, 1, "run", file, "--in", a, "--in", b, "--shape", "N=4,M=2,K=1").err,
        "2 * N + M = 10");
}

Test(tunectl, compiles_for_several_targets_or_for_none) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    Folder *folder = &daemon.folder;
    const char *file =
        folder_write(folder, "k.tile", "kernel k(x: tensor<f32>[8]) { x[:] += 1.0 }");
    const char *out = folder_path(folder, "code");
    require_text(tunectl(&daemon, 2, "compile", file, "--target", "sm_80,host").err, "-o FOLDER");
    require_text(tunectl(&daemon, 1, "compile", file, "--target", "sm_80,z80", "-o", out).err,
                 "z80");
    cr_assert_neq(access(out, F_OK), 0);
    tunectl(&daemon, 0, "compile", file, "--target", "sm_80", "--target", "x86-64-v3", "--emit",
            "asm", "-o", out);
    require_text(folder_read(folder, "code/k.sm_80.ptx", NULL), ".target sm_80");
    require_text(folder_read(folder, "code/k.x86-64-v3.s", NULL), "ymm");
}

Test(tunectl, compiles_to_a_file_or_to_its_output) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", BLEND_KERNEL);
    const char *object = folder_path(&daemon.folder, "k.o");
    require_text(tunectl(&daemon, 0, "compile", file, "--target", "x86-64-v4", "--emit", "asm").out,
                 "zmm");
    json_auto_t *compiled = only_document(
        tunectl(&daemon, 0, "compile", file, "--emit", "bin", "-o", object, "--json").out);
    require_text(tunectl(&daemon, 1, "compile", file, "--target", "z80", "-o", object).err, "z80");
    size_t length;
    cr_assert(starts_with(folder_read(&daemon.folder, "k.o", &length), "\177ELF"));
    cr_assert_eq((int64_t)length, json_get_int(compiled, "bytes", 0));
    require_text(
        tunectl(&daemon, 1, "compile", file, "-o", folder_path(&daemon.folder, "no/k.o")).err,
        "cannot write");
}

Test(tunectl, goes_round_a_proxy_to_loopback) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    /* As a proxy the daemon is useless, but it is an address that this test owns. */
    const char *proxy =
        arena_format(&daemon.folder.arena, "http_proxy=socks5://127.0.0.1:%d", daemon.port);
    require_text(tunectl_with(&daemon.folder, STRINGS(proxy, "no_proxy", "NO_PROXY"), 0,
                              STRINGS("devices", "--server", daemon.url + strlen("http://")))
                     .out,
                 "cpu");
}

static bool terminal_shows(int terminal, Text *screen, const char *part) {
    char chunk[4096];
    for (ssize_t got; (got = read(terminal, chunk, sizeof chunk)) > 0;)
        text_append(screen, chunk, got);
    return strstr(text_string(screen), part);
}

Test(tunectl, draws_a_bar_and_leaves_the_job_running_on_ctrl_c) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_make();
    const char *file = folder_write(&daemon.folder, "k.tile", STUCK_KERNEL);
    CLEANUP(closep) int terminal = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    cr_assert(terminal >= 0 && unlockpt(terminal) == 0);
    CLEANUP(closep) int line = open(ptsname(terminal), O_WRONLY | O_NOCTTY | O_CLOEXEC);
    signal(SIGINT, SIG_DFL);
    pid_t pid = tunectl_start(
        &daemon.folder, STRINGS("TERM=xterm", "LC_ALL=C.UTF-8"), line,
        STRINGS("tune", file, "--shape", "N=64", "--trial-seconds", "250", "--server", daemon.url));
    CLEANUP(text_done) Text screen = {0};
    WAIT_UNTIL(terminal_shows(terminal, &screen, "───"));
    kill(pid, SIGINT);
    WAIT_UNTIL(terminal_shows(terminal, &screen, "tunectl cancel "));
    cr_assert_eq(process_wait(pid), 128 + SIGINT);

    json_auto_t *job = only_document(tunectl(&daemon, 0, "jobs", "--json").out);
    const char *id = json_get_string(job, "id", ""), *state = json_get_string(job, "state", "");
    cr_assert(streq(state, "running") || streq(state, "queued"));
    require_text(screen.data, arena_format(&daemon.folder.arena, "job --follow %s --server", id));
    tunectl(&daemon, 0, "cancel", id);
    require_text(tunectl(&daemon, 1, "job", id, "--follow").err, "cancelled");
}

Test(tunectl, waits_for_a_server_that_restarts) {
    CLEANUP(folder_done) Folder folder = folder_make();
    const char *address = arena_format(&folder.arena, "unix:%s/s", folder.path);
    CLEANUP(daemon_done) TestDaemon daemon = {0};
    daemon_start(&daemon, STRINGS("--listen", address), NULL);
    pid_t pid =
        tunectl_start(&folder, NULL, -1,
                      STRINGS("tune", folder_write(&folder, "k.tile", STUCK_KERNEL), "--shape",
                              "N=64", "--trial-seconds", "250", "--server", address, "--json"));
    WAIT_UNTIL(*folder_read(&folder, "err", NULL));
    daemon_stop(&daemon, SIGKILL);
    daemon_start(&daemon, STRINGS("--listen", address), NULL);
    json_auto_t *job = only_document(tunectl(&daemon, 0, "jobs", "--json").out);
    tunectl(&daemon, 0, "cancel", json_get_string(job, "id", ""));
    cr_assert_eq(process_wait(pid), 1);
    json_auto_t *ended = only_document(folder_read(&folder, "out", NULL));
    cr_assert_str_eq(json_get_string(ended, "state", ""), "cancelled");

    tunectl(&daemon, 0, "stop");
    cr_assert_eq(daemon_stop(&daemon, 0), 0);
}
