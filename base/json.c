#include "base/json.h"

#include <errno.h>
#include <math.h>
#include <string.h>

const char *json_get_string(const json_t *object, const char *key, const char *fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_string(member) ? json_string_value(member) : fallback;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_integer(member) ? json_integer_value(member) : fallback;
}

double json_get_number(const json_t *object, const char *key, double fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_number(member) ? json_number_value(member) : fallback;
}

bool json_get_bool(const json_t *object, const char *key, bool fallback) {
    const json_t *member = json_object_get(object, key);
    return json_is_boolean(member) ? json_is_true(member) : fallback;
}

const json_t *json_get_given(const json_t *object, const char *key) {
    const json_t *member = json_object_get(object, key);
    return json_is_null(member) ? NULL : member;
}

json_t *json_text(const char *bytes) {
    if (!bytes)
        return json_null();
    CLEANUP(text_done) Text text = {0};
    while (*bytes) {
        size_t length = utf8_length(bytes);
        if (length)
            text_append(&text, bytes, length);
        else
            text_puts(&text, "\xef\xbf\xbd");
        bytes += length ? length : 1;
    }
    return json_string(text_string(&text));
}

json_t *json_finite(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

char *json_canonical(const json_t *value) {
    char *text = json_dumps(value, JSON_COMPACT | JSON_SORT_KEYS | JSON_ENCODE_ANY);
    return text ? text : xstrdup("null");
}

static int unknown_key(const char *key, const char *what, const char *const *known, Diag *diag) {
    CLEANUP(text_done) Text list = {0};
    Suggestion suggestion = {.typed = key};
    for (const char *const *name = known; *name; name++) {
        text_printf(&list, "%s%s", name == known ? "" : ", ", *name);
        suggestion_offer(&suggestion, *name);
    }
    if (suggestion.best)
        return diag_fail(diag, -EINVAL, "%s has no field \"%s\"; did you mean \"%s\"?", what, key,
                         suggestion.best);
    return diag_fail(diag, -EINVAL, "%s has no field \"%.100s\"; its fields are: %s", what, key,
                     text_string(&list));
}

int json_check_keys(const json_t *value, const char *what, const char *const *known, Diag *diag) {
    if (!json_is_object(value))
        return diag_fail(diag, -EINVAL, "%s must be a JSON object", what);
    const char *key;
    json_t *member;
    json_object_foreach ((json_t *)value, key, member) {
        const char *const *name = known;
        while (*name && !streq(*name, key))
            name++;
        if (!*name)
            return unknown_key(key, what, known, diag);
    }
    return 0;
}
