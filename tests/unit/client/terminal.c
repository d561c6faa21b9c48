#include "client/tunectl/terminal.h"

#include <criterion/criterion.h>

Test(terminal, gets_no_control_characters) {
    CLEANUP(text_done) Text text = {0};
    const char reorders[] = {'\xe2', '\x80', '\xae', 'e', '\0'};
    terminal_clean("a\033[2J\r\a\177\tb\xc2\x9b\n\x9b größe ", &text);
    terminal_clean(reorders, &text);
    cr_assert_str_eq(text.data, "a[2J\tb\n\xef\xbf\xbd größe e");
}

Test(terminal, shows_times_with_three_digits) {
    CLEANUP(arena_done) Arena arena = {0};
    cr_assert_str_eq(format_ms(&arena, 9.123), "9.12 ms");
    cr_assert_str_eq(format_ms(&arena, 9.999), "10.0 ms");
    cr_assert_str_eq(format_ms(&arena, 0.9999), "1.00 ms");
    cr_assert_str_eq(format_ms(&arena, 0.000123), "123 ns");
    cr_assert_str_eq(format_ms(&arena, 4e6), "4000 s");
}

Test(terminal, aligns_a_table_and_drops_empty_columns) {
    CLEANUP(table_done) Table table = {0};
    table_add_row(&table, STYLE_DIM);
    table_add_cell(&table, "name");
    table_add_cell(&table, "unused");
    table_add_number_heading(&table, "n");
    table_add_row(&table, STYLE_GOOD);
    table_add_cell(&table, "grö\nße");
    table_add_cell(&table, "");
    table_add_cell(&table, "100");

    CLEANUP(freep) char *text = NULL;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    table_print(&table, "", stream);
    fclose(stream);
    cr_assert_str_eq(text, "name      n\ngrö ße  100\n");
}

Test(terminal, numbers_have_no_more_digits_than_they_need) {
    CLEANUP(arena_done) Arena arena = {0};
    json_auto_t *values = json_pack("{s:f, s:f, s:f}", "a", 1.098, "b", 0.1 + 0.2, "c", 2.0);
    cr_expect_str_eq(format_pairs(&arena, values), "a=1.098,b=0.30000000000000004,c=2.0");
}
