#include "client/tunectl/report.h"

#include <criterion/criterion.h>
#include <string.h>

#include "base/json.h"

static json_t *make_trial(int tile, double ms, int spill_bytes, const char *note) {
    return json_pack("{s:{s:i}, s:{s:i}, s:s, s:f, s:{s:i, s:i, s:i, s:f}, s:s?}", "config", "T",
                     tile, "schedule", "stages", 3, "status", "ok", "time_ms", ms, "resources",
                     "registers", tile + 8, "spill_bytes", spill_bytes, "shared_bytes", tile * 48,
                     "occupancy", 8.0 / tile, "note", note);
}

/* The caller frees the text. */
static char *report_on(const char *device) {
    json_auto_t *trials =
        json_pack("[o, o, o, o]", make_trial(16, 1.6, 0, "too small"), make_trial(32, 1, 0, "odd"),
                  make_trial(64, 3, 0, NULL), make_trial(128, 8, 24, "odd"));
    json_auto_t *result = make_trial(32, 1, 0, "odd");
    json_t *finalist = make_trial(64, 2, 0, NULL);
    json_object_del(finalist, "status");
    json_object_update_new(result,
                           json_pack("{s:s, s:f, s:f, s:b, s:[o], s:{s:i}}", "device", device,
                                     "gflops", 80.0, "default_time_ms", 4.0, "verified", true,
                                     "finalists", finalist, "measurement", "disturbed_samples", 2));
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    report_variants(result, trials, stream);
    report_result(result, stream);
    fclose(stream);
    return text;
}

Test(report, shows_what_each_variant_takes_of_a_gpu) {
    CLEANUP(freep) char *text = report_on("cuda-sm-80");
    cr_assert_str_eq(
        text,
        "\n"
        "              T     time  GFLOP/s  registers  spilled   shared  occupancy  schedule  "
        "note\n"
        "  winner     32  1.00 ms     80.0         40      0 B  1.5 KiB        25%  stages=3  [1]\n"
        "  finalist   64  2.00 ms     40.0         72      0 B    3 KiB        12%  stages=3\n"
        "  trial      16  1.60 ms     50.0         24      0 B    768 B        50%  stages=3  [2]\n"
        "  trial     128  8.00 ms     10.0        136     24 B    6 KiB         6%  stages=3  [1]\n"
        "  [1] odd\n"
        "  [2] too small\n"
        "\n"
        "  best      T=32\n"
        "  schedule  stages=3\n"
        "  time      1.00 ms\n"
        "  speed-up  4.00x over the default configuration (4.00 ms)\n"
        "  rate      80.0 GFLOP/s\n"
        "  resources 40 registers, 0 B spilled, 1.5 KiB shared, 25% occupancy\n"
        "  note      odd\n"
        "  warning   it was timed on a busy or throttled device; tune with --force when it is "
        "quiet\n");
}

Test(report, shows_no_speed_for_an_emulated_device) {
    CLEANUP(freep) char *text = report_on("cuda-emulated-sm-80");
    cr_assert(strstr(text, "is emulated") && strstr(text, "40 registers"), "%s", text);
    cr_assert(!strstr(text, " ms") && !strstr(text, "GFLOP") && !strstr(text, "speed-up"), "%s",
              text);
}
