/* expect.h: assertions on JSON and on messages. */
#pragma once
#include <criterion/criterion.h>
#include <string.h>

#include "base/json.h"

/* The value at a path such as "items.0.id", borrowed, or NULL. */
json_t *json_at(const json_t *root, const char *path);
/* The string at a path, or "". */
const char *string_at(const json_t *root, const char *path);
/* Parses JSON that is written with ' for ", as it reads better in C. The caller owns it. */
json_t *json_of(const char *format, ...) PRINTF(1, 2);

/* Requires the value at a path to equal what json_of() makes of `expected`. */
#define EXPECT_JSON(root, path, expected) expect_json(root, path, expected, __FILE__, __LINE__)
void expect_json(const json_t *root, const char *path, const char *expected, const char *file,
                 int line);

#define EXPECT_CONTAINS(text, part) \
    cr_expect(strstr(text, part) != NULL, "\"%s\" is not in: %s", part, text)
