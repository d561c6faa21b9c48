#include "client/tunectl/source.h"

#include <criterion/criterion.h>
#include <errno.h>
#include <string.h>

#include "base/file.h"
#include "tests/support/folder.h"

#define BYTES(literal) literal, sizeof(literal) - 1

static int read_bytes(const char *bytes, size_t length, Source *source, Diag *diag) {
    CLEANUP(folder_done) Folder folder = folder_make();
    cr_assert_eq(file_write(folder_path(&folder, "k.tile"), bytes, length, diag), 0);
    return source_read(source, folder_path(&folder, "k.tile"), diag);
}

Test(source, becomes_utf8_however_it_was_saved) {
    static const struct {
        const char *bytes;
        size_t length;
        const char *text;
    } cases[] = {
        {BYTES("k\xc3\xa9\n"), "k\xc3\xa9\n"},
        {BYTES("\xff\xfek\0\xe9\0\n\0"), "k\xc3\xa9\n"},
        {BYTES("\xfe\xff\0k\0\xe9\0\n"), "k\xc3\xa9\n"},
        {BYTES("\xff\xfe\0\0k\0\0\0"), "k"},
        {BYTES("k\xe9\n"), "k\xef\xbf\xbd\n"},
        {BYTES(""), ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(source_done) Source source = {0};
        CLEANUP(diag_done) Diag diag = {0};
        cr_assert_eq(read_bytes(cases[i].bytes, cases[i].length, &source, &diag), 0);
        cr_assert_str_eq(json_string_value(source.text), cases[i].text);
        cr_assert_eq(source.lossy, strstr(cases[i].text, "\xef\xbf\xbd") != NULL);
    }
}

Test(source, that_is_not_text_or_has_no_end_is_refused) {
    Source source = {0};
    CLEANUP(diag_done) Diag diag = {0};
    cr_assert_eq(read_bytes(BYTES("k\0e\0"), &source, &diag), -EILSEQ);
    cr_assert(strstr(diag_message(&diag), "UTF-16 without a byte-order mark"));
    cr_assert_eq(read_bytes(BYTES("\xff\xfek\0e"), &source, &diag), -EILSEQ);
    cr_assert(strstr(diag_message(&diag), "not valid UTF-16"));
    cr_assert_eq(source_read(&source, "/dev/zero", &diag), -E2BIG);
    cr_assert(strstr(diag_message(&diag), "1 MiB"));
}
