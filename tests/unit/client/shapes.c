#include "client/tunectl/shapes.h"

#include <errno.h>

#include "client/tunectl/terminal.h"
#include "tests/support/expect.h"

static const ShapeName names[] = {{"M", SHAPE_DIMENSION, true},
                                  {"N", SHAPE_DIMENSION, true},
                                  {"shift", SHAPE_INTEGER},
                                  {"causal", SHAPE_BOOL},
                                  {"E", SHAPE_TYPE}};

/* The shapes, as "M=1,N=2 M=3,N=4 ", or else the message. */
static const char *read_with(Arena *arena, const ShapeName *columns, int count, const char *bytes,
                             size_t length) {
    CLEANUP(diag_done) Diag diag = {0};
    CLEANUP(text_done) Text text = {0};
    json_auto_t *rows = NULL;
    if (shapes_parse(bytes, length, columns, count, &diag, &rows) < 0)
        return arena_strdup(arena, diag_message(&diag));
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row)
        text_printf(&text, "%s%s ", format_pairs(arena, json_at(row, "types")),
                    format_pairs(arena, json_at(row, "shape")));
    return arena_strdup(arena, text_string(&text));
}

static const char *read_text(Arena *arena, const char *text) {
    return read_with(arena, names, COUNT_OF(names), text, strlen(text));
}

Test(shapes, are_the_same_however_they_were_saved) {
    static const char *const files[] = {
        "M,N\n200,4096\n8,1048576\n",
        "M,N\r200,4096\r8,1048576",
        "\xef\xbb\xbfN;M\r\n4096;200\r\n;\r\n\r\n1048576;8\r\n",
        "Sizes of M, and of N\n\n m \tlabel\t n \n200.0\ta, b; c\t 4096 \n8\t\t1048576\t\t\n",
        "\"M\",\"note\",\"N\"\n\"200\",\"two\nlines, \"\"quoted\"\"\",\"4,096\"\n8,7\" "
        "wide,\"1,048,576\"\n",
        "sep=;\n;M;N\n0;200,0;4.096,00\n1;8;1.048.576\n",
        "# M N\n2.000000e+02   4.096e+03\n# a remark\n  8 1048576\n",
        "M|N|layer\n200|4\xc2\xa0"
        "096|caf\xe9\n||attention\n+8|1'048'576|\n",
        "M,N\n200,4096\n\xef\xbb\xbfN,M\n1048576,8\n",
    };
    CLEANUP(arena_done) Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        cr_expect_str_eq(read_text(&arena, files[i]), "M=200,N=4096 M=8,N=1048576 ", "%s\ngave %s",
                         files[i], read_text(&arena, files[i]));
    cr_expect_str_eq(read_text(&arena, "M,N,\n1,2,a remark\n3,4,\n"), "M=1,N=2 M=3,N=4 ");
    static const char wide[] = "\xff\xfeM\0\t\0N\0\r\0\n\0"
                               "1\0\t\0"
                               "2\0";
    cr_expect_str_eq(read_with(&arena, names, 2, wide, sizeof wide - 1), "M=1,N=2 ");
}

Test(shapes, may_hold_all_that_a_key_has) {
    CLEANUP(arena_done) Arena arena = {0};
    cr_expect_str_eq(read_text(&arena, "e,M,N,Causal,shift\nF16,1,2,TRUE,-3\nbf16,1,2,0,0"),
                     "E=f16M=1,N=2,shift=-3,causal=true E=bf16M=1,N=2,shift=0,causal=false ");
    static const ShapeName alike[] = {{"n", SHAPE_DIMENSION, true}, {"N", SHAPE_DIMENSION, true}};
    cr_expect_str_eq(read_with(&arena, alike, 2, "N,n\n1,2", 7), "n=2,N=1 ");
}

Test(shapes, keep_a_row_in_which_a_label_is_also_a_name) {
    CLEANUP(arena_done) Arena arena = {0};
    static const char file[] = "N,transposed\n1,T\n2,N\nN,transposed\n3,n\n";
    cr_expect_str_eq(read_with(&arena, names + 1, 1, file, sizeof file - 1), "N=1 N=2 N=3 ");
}

Test(shapes, that_are_in_doubt_are_refused_with_the_row_and_the_cause) {
    static const struct {
        const char *file, *said;
    } cases[] = {
        {"M,N\n1,2\n\n1.024,3", "row 4: \"1.024\" for M could be 1024 or a fraction"},
        {"M;N\n2;1,000", "row 2: \"1,000\" for N could be 1000 or a fraction"},
        {"M,N\n1,024,512", "row 2 has 3 cells and the header has 2"},
        {"M,N,\n1,024,512,", "row 2 has 3 cells and the header has 2"},
        {"M,N\n1,2.5", "row 2: \"2.5\" for N is not a whole number"},
        {"M,N\n1,4k", "\"4k\" for N is not a whole number"},
        {"M,N\n1,0x10", "is not a whole number"},
        {"M,N\n1,99999999999999999999", "is not a whole number"},
        {"M;N\n1;1.024.5", "uneven groups"},
        {"M,N\n0,1", "row 2: \"0\" for M is below 1"},
        {"M,N\n#N/A,1", "row 2: \"#N/A\" for M"},
        {"M,N\r\n1,2\r\n3\r\n", "row 3 has no value for N"},
        {"M,N,causal\n1,2,maybe", "neither true nor false"},
        {"layer,M,N\na,1,2\nTotal,1,2", "row 3 is labelled \"Total\""},
        {"title\nM,N,m\n1,2,3", "row 2: columns 1 and 3 both name M"},
        {"M,K\n1,2", "row 1: the header has no column N"},
        {"1,2\n3,4", "there is no header"},
        {"", "there is no header"},
        {"M,N\n\n", "no shape follows"},
        {"M,N,note\n1,2,\"open\n3,4,x", "row 2: a quote is never closed"},
        {"PK\3\4", "save the sheet as CSV"},
    };
    CLEANUP(arena_done) Arena arena = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        EXPECT_CONTAINS(read_text(&arena, cases[i].file), cases[i].said);
    EXPECT_CONTAINS(read_with(&arena, names, 1, "M\n1,024", 7), "could be 1024 or a fraction");
    EXPECT_CONTAINS(read_with(&arena, names, 1, "M\0\n\0", 4), "UTF-16 without a byte-order mark");

    CLEANUP(text_done) Text many = {0};
    for (int i = 0; i <= SHAPES_MOST_ROWS + 1; i++)
        text_puts(&many, i ? "1,2\n" : "M,N\n");
    EXPECT_CONTAINS(read_text(&arena, many.data), "at most 10000 shapes");
}
