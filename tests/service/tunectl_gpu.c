/* What tunectl shows of GPUs, with a real daemon on the stand-in driver. */
#include <criterion/criterion.h>
#include <regex.h>
#include <string.h>

#include "tests/service/tunectl_support.h"

/* With T = 8 the dot is too small for the matrix units. */
static const char SMALL_DOT_KERNEL[] =
    "@autotune(T in [8, 16]) @tensorcore @launch(32)\n"
    "kernel small(A: tensor<f16>[M, 16], B: tensor<f16>[16, 16], C: tensor<f32>[M, 16]) {\n"
    "  let row = ctx.block.x * T\n"
    "  C[row :+ T, 0 :+ 16] = dot(A[row :+ T, 0 :+ 16], B[0 :+ 16, 0 :+ 16])\n"
    "}\n";

static void require_no_speed(const char *text) {
    regex_t speed;
    cr_assert_eq(regcomp(&speed, "[0-9] ([num]?s\\b|G[A-Z]+/s)|speed-up", REG_EXTENDED), 0);
    int found = regexec(&speed, text, 0, NULL, 0);
    regfree(&speed);
    cr_assert_eq(found, REG_NOMATCH, "%s", text);
}

Test(tunectl_gpu, shows_resources_and_notes_but_no_emulated_speed) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("sm_80");
    const char *file = folder_write(&daemon.folder, "k.tile", SMALL_DOT_KERNEL);
    Printed tuned = tunectl(&daemon, 0, "tune", file, "--shape", "M=32");
    require_text(tuned.out, "registers  spilled");
    require_text(tuned.out, "[1] the dot on line 4 uses FMA");
    /* The lines before the table say how long the job took. */
    require_no_speed(strstr(tuned.out, "\n\n"));
    require_no_speed(tuned.err);

    const char *best = tunectl(&daemon, 0, "best", file, "--shape", "M=32").out;
    require_text(best, "% occupancy");
    require_no_speed(best);
    require_no_speed(tunectl(&daemon, 0, "jobs").out);

    const char *ran = tunectl(&daemon, 0, "run", file, "--shape", "M=8", "--config", "T=8").err;
    require_text(ran, "uses FMA");
    require_no_speed(ran);
    require_text(tunectl(&daemon, 0, "compile", file, "--target", "sm_80").err, "uses FMA");
}

Test(tunectl_gpu, says_why_there_is_no_gpu) {
    CLEANUP(daemon_done) TestDaemon daemon = daemon_with_gpus("");
    Printed devices = tunectl(&daemon, 0, "devices");
    require_text(devices.out, "cpu");
    require_text(devices.err, "No cuda devices: ");
}
