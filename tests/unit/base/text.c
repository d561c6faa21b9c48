#include <criterion/criterion.h>
#include <errno.h>

#include "base/hash.h"
#include "base/json.h"

Test(text, the_caret_counts_characters_and_keeps_tabs) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text out = {0};
    diag_note(&diag, (SourcePos){1, 1}, "first");
    diag_note(&diag, (SourcePos){2, 4}, "second");
    diag_note(&diag, (SourcePos){2, 4}, "second");
    diag_render(&diag, "k.tile", "\xef\xbb\xbfone\r\n\t\xc3\xa4 x\r\n", &out);
    cr_assert_str_eq(out.data, "k.tile:1:1: first\n  one\n  ^\n"
                               "k.tile:2:4: second\n  \t\xc3\xa4 x\n  \t  ^\n");
    cr_assert_str_eq(diag.message, "line 1, column 1: first");
}

Test(text, only_a_close_name_is_suggested) {
    Suggestion close = {.typed = "pipelnie"}, far = {.typed = "unroll"};
    static const char *const known[] = {"padstage", "pipeline", "launch"};
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        suggestion_offer(&close, known[i]);
        suggestion_offer(&far, known[i]);
    }
    cr_assert_str_eq(close.best, "pipeline");
    cr_assert_null(far.best);
}

Test(text, integers_are_read_whole_or_not_at_all) {
    int64_t value;
    cr_assert(parse_int64("-12", &value) && value == -12);
    static const char *const wrong[] = {"", " 1", "1x", "1.0", "9223372036854775808"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_not(parse_int64(wrong[i], &value), "%s", wrong[i]);
}

Test(text, any_bytes_become_a_json_string) {
    json_auto_t *string = json_text("a\xc3\xa4\xff\xed\xa0\x80\xc3");
#define BAD "\xef\xbf\xbd"
    cr_assert_str_eq(json_string_value(string), "a\xc3\xa4" BAD BAD BAD BAD BAD);
}

Test(text, an_unknown_json_field_is_named) {
    CLEANUP(diag_done) Diag diag = {0};
    json_auto_t *object = json_pack("{s:i}", "budgett", 1);
    static const char *const known[] = {"shape", "budget", NULL};
    cr_assert_eq(json_check_keys(object, "a request", known, &diag), -EINVAL);
    cr_assert_str_eq(diag.message, "a request has no field \"budgett\"; did you mean \"budget\"?");
}

Test(text, digests_are_sha256) {
    Digest digest = hash_bytes("abc", 3);
    cr_assert_str_eq(digest.hex,
                     "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
    cr_assert(is_digest(digest.hex));
    cr_assert_not(is_digest("ba78"));
}
