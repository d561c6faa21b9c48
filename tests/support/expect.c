#include "tests/support/expect.h"

json_t *json_at(const json_t *root, const char *path) {
    CLEANUP(freep) char *copy = xstrdup(path);
    json_t *value = (json_t *)root;
    for (char *rest = *path ? copy : NULL; rest;) {
        const char *step = strsep(&rest, ".");
        int64_t index;
        value = json_is_array(value) && parse_int64(step, &index) ? json_array_get(value, index)
                                                                  : json_object_get(value, step);
    }
    return value;
}

const char *string_at(const json_t *root, const char *path) {
    const char *string = json_string_value(json_at(root, path));
    return string ? string : "";
}

json_t *json_of(const char *format, ...) {
    CLEANUP(text_done) Text text = {0};
    va_list args;
    va_start(args, format);
    text_vprintf(&text, format, args);
    va_end(args);
    for (size_t i = 0; i < text.length; i++)
        text.data[i] = text.data[i] == '\'' ? '"' : text.data[i];
    json_t *value = json_loads(text_string(&text), JSON_DECODE_ANY, NULL);
    cr_assert_not_null(value, "not JSON: %s", text_string(&text));
    return value;
}

void expect_json(const json_t *root, const char *path, const char *expected, const char *file,
                 int line) {
    json_auto_t *wanted = json_of("%s", expected);
    CLEANUP(freep) char *whole = json_canonical(root);
    cr_expect(json_equal(json_at(root, path), wanted), "%s:%d: \"%s\" is not %s in %.3000s", file,
              line, path, expected, whole);
}
