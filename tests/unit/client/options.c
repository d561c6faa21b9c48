#include "client/tunectl/options.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/json.h"

#define WORDS(...) ((char *const[]){__VA_ARGS__, NULL})
static const OptionSet ANY = ~(OptionSet)0;

Test(options, become_a_request_in_any_order) {
    CLEANUP(options_done) Options options = {0};
    CLEANUP(diag_done) Diag diag = {0};
    char *const *words = WORDS("--shape", "M=1e3, N = 8,", "tune", "--shape=K=2,M=1000,flag=True",
                               "--trials", "5", "k.tile", "--arg", "a=-0.5,n=-3", "--seconds=1.5",
                               "--priority", "-2", "--no-cross-check", "--rtol", "0.25", "--force",
                               "--strategy", "Random", "--workload", "", "--", "--json");
    cr_assert_str_eq(options_first_operand(words), "tune");
    cr_assert_eq(options_parse(&options, words, ANY, &diag), 0, "%s", diag_message(&diag));
    cr_assert_eq(options.operands.count, 3);
    cr_assert_str_eq(options.operands.items[2], "--json");

    json_auto_t *request = json_object();
    options_fill_request(&options, request);
    CLEANUP(freep) char *text = json_canonical(request);
    cr_assert_str_eq(
        text, "{\"args\":{\"a\":-0.5,\"n\":-3},\"budget\":{\"seconds\":1.5,\"trials\":5},"
              "\"force\":true,\"priority\":-2,\"shape\":{\"K\":2,\"M\":1000,\"N\":8,\"flag\":true},"
              "\"strategy\":\"random\",\"verify\":{\"across_variants\":false,\"rtol\":0.25},"
              "\"workload\":\"\"}");
}

Test(options, keep_any_file_name_whole) {
    CLEANUP(options_done) Options options = {0};
    CLEANUP(diag_done) Diag diag = {0};
    cr_assert_eq(
        options_parse(&options, WORDS("--in", "A=a,1 x.npy, B=lr=3/\xe9.npy", "-oout"), ANY, &diag),
        0);
    cr_assert_str_eq(json_get_string(options.values[OPT_IN], "A", ""), "a,1 x.npy");
    cr_assert_str_eq(json_get_string(options.values[OPT_IN], "B", ""), "lr=3/\xe9.npy");
    cr_assert_str_eq(options_text(&options, OPT_OUTPUT), "out");
}

Test(options, take_units) {
    CLEANUP(options_done) Options options = {0};
    CLEANUP(diag_done) Diag diag = {0};
    char *const *words = WORDS("--memory=1.5G", "--link=25GB/s", "--max-slowdown=25%");
    cr_assert_eq(options_parse(&options, words, ANY, &diag), 0, "%s", diag_message(&diag));
    cr_assert_eq(json_integer_value(options.values[OPT_MEMORY]), 1610612736);
    cr_assert_eq(json_integer_value(options.values[OPT_LINK]), 25000000000);
    cr_assert_eq(json_real_value(options.values[OPT_MAX_SLOWDOWN]), 0.25);
}

Test(options, name_each_mistake) {
    static const struct {
        char *words[5];
        const char *said;
    } cases[] = {
        {{"--shpae", "M=1"}, "there is no option --shpae; did you mean --shape?"},
        {{"-shape=M=1"}, "there is no option -shape; did you mean --shape?"},
        {{"--dev"}, "did you mean --device?"},
        {{"--follow"}, "this command does not take --follow"},
        {{"--shape"}, "--shape needs a value"},
        {{"--device", "--json"}, "--device needs a value"},
        {{"--json=no"}, "--json takes no value"},
        {{"--shape", "512"}, "--shape takes DIM=N,..., not \"512\""},
        {{"--shape", "M=1,024"}, "not \"024\""},
        {{"--shape", "M="}, "not \"M=\""},
        {{"--shape", "M=2.5"}, "--shape M takes a whole number, not \"2.5\""},
        {{"--shape", "M=9223372036854775808"}, "takes a whole number"},
        {{"--shape", "M=1", "--shape", "M=2"}, "--shape M is given twice"},
        {{"--device", "cpu", "--device", "interp"}, "--device is given twice"},
        {{"--arg", "a=nan"}, "--arg a takes a finite number"},
        {{"--trials", "0"}, "a whole number from 1"},
        {{"--seconds", "-1"}, "not negative"},
        {{"--seconds", "5s"}, "not \"5s\""},
        {{"--max-slowdown", "0.5"}, "a percentage such as 3%"},
        {{"--max-slowdown", "-1%"}, "a percentage"},
        {{"--memory", "80 apples"}, "a size such as"},
        {{"--link", "100Gb/s"}, "bytes a second"},
        {{"--cache", "hot"}, "--cache takes cold|warm"},
        {{"--workload", "\xff"}, "UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(options_done) Options options = {0};
        CLEANUP(diag_done) Diag diag = {0};
        cr_assert_eq(options_parse(&options, cases[i].words, ANY & ~OPT(FOLLOW), &diag), -EINVAL,
                     "%s", cases[i].said);
        cr_assert(strstr(diag_message(&diag), cases[i].said), "%s", diag_message(&diag));
    }
}
