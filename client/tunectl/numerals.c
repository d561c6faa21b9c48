#include "client/tunectl/numerals.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "client/tunectl/options.h"

#define DIGITS "0123456789"

const char *cell_trim(Arena *arena, const char *cell) {
    static const struct {
        const char *from, *to;
    } swaps[] = {{"\xc2\xa0", " "},
                 {"\xe2\x80\xaf", " "},
                 {"\xe2\x80\x89", " "},
                 {"\xe2\x80\x8b", ""},
                 {"\xef\xbb\xbf", ""}};
    char *copy = arena_alloc(arena, strlen(cell) + 1), *end = copy;
    while (*cell) {
        size_t i = 0;
        while (i < COUNT_OF(swaps) && !starts_with(cell, swaps[i].from))
            i++;
        if (i == COUNT_OF(swaps)) {
            *end++ = *cell++;
            continue;
        }
        end = stpcpy(end, swaps[i].to);
        cell += strlen(swaps[i].from);
    }
    while (end > copy && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return copy + strspn(copy, " \t\r\n");
}

/* Appends the digits before any fraction, and gives the rest. `ret_mark` stands between their
 * groups of three, if they have `ret_groups` above 0. */
static const char *read_groups(const char *at, Text *plain, char *ret_mark, int *ret_groups) {
    size_t first = strspn(at, DIGITS);
    bool may_group = first >= 1 && first <= 3 && *at != '0';
    text_append(plain, at, first);
    at += first;
    *ret_mark = *at;
    *ret_groups = 0;
    for (; may_group && *at && *at == *ret_mark && strchr(",. '_", *at) &&
           strspn(at + 1, DIGITS) == 3;
         at += 4) {
        text_append(plain, at + 1, 3);
        ++*ret_groups;
    }
    return at;
}

int numeral_read(const char *text, bool has_decimal_point, Diag *diag, int64_t *ret_value) {
    CLEANUP(text_done) Text plain = {0};
    text += *text == '\''; /* a spreadsheet's mark for a number that is kept as text */
    text_append(&plain, text, *text == '-' || *text == '+');
    char mark;
    int n_groups;
    const char *digits = text + plain.length, *rest = read_groups(digits, &plain, &mark, &n_groups);
    bool may_be_fraction = n_groups == 1 && (mark == '.' || (mark == ',' && !has_decimal_point));
    if (may_be_fraction && !*rest)
        return diag_fail(diag, -EINVAL, "could be %s or a fraction; write it in digits alone",
                         plain.data);
    if (n_groups == 1 && tolower((unsigned char)*rest) == 'e') { /* 1.024E+03 */
        plain.length -= 3;
        rest -= 4;
    } else if (n_groups > 0 && *rest == mark) {
        return diag_fail(diag, -EINVAL, "has uneven groups of digits");
    }
    bool has_fraction = *rest == '.' || *rest == ',';
    text_printf(&plain, "%s%s", has_fraction ? "." : "", rest + has_fraction);
    bool is_decimal =
        isdigit((unsigned char)*digits) && !plain.data[strspn(plain.data, DIGITS "+-.eE")];
    json_auto_t *number = is_decimal ? parse_whole(plain.data) : NULL;
    if (!number)
        return diag_fail(diag, -EINVAL, "is not a whole number");
    *ret_value = json_integer_value(number);
    return 0;
}
