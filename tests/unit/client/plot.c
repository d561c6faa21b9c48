#include "client/tunectl/plot.h"

#include <criterion/criterion.h>

/* A time of 0 is a failure. The caller frees the text. */
static char *plot_of(const double *times, size_t count, int width) {
    json_auto_t *trials = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(
            trials, times[i] > 0 ? json_pack("{s:s, s:f}", "status", "ok", "time_ms", times[i])
                                 : json_pack("{s:s, s:n}", "status", "wrong", "time_ms"));
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    plot_search(trials, width, false, stream);
    fclose(stream);
    return text;
}

Test(plot, shows_each_trial_and_the_best_so_far) {
    const double times[] = {16, 0, 4, 900, 8, 1, 2};
    CLEANUP(freep) char *text = plot_of(times, COUNT_OF(times), 33);
    cr_assert_str_eq(text, "\nThe best so far, by trial\n"
                           "    16.0 ms +======+  ^\n"
                           "            |      |\n"
                           "            |      |     .\n"
                           "            |      |\n"
                           "    4.00 ms +      +========+\n"
                           "            |               |\n"
                           "            |               |  .\n"
                           "            |               |\n"
                           "    1.00 ms +               +===\n"
                           "            +---x---------------\n"
                           "             1                 7\n");
}

Test(plot, is_left_out_when_there_is_nothing_to_see) {
    const double times[] = {0, 3, 3};
    for (size_t count = 0; count <= COUNT_OF(times); count++) {
        CLEANUP(freep) char *text = plot_of(times, count, 80);
        cr_expect_str_empty(text);
    }
}
