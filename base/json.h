/* json.h: helpers over jansson. Use its `json_auto_t *` for a value that a scope owns. */
#pragma once
#include <jansson.h>
#include <stdint.h>

#include "base/diag.h"

/* A member, or the fallback if it is absent or of another type. For documents that we wrote. */
const char *json_get_string(const json_t *object, const char *key, const char *fallback);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
double json_get_number(const json_t *object, const char *key, double fallback);
bool json_get_bool(const json_t *object, const char *key, bool fallback);

/* A member that is there and is not null, or else NULL. */
const json_t *json_get_given(const json_t *object, const char *key);

/* A string from any bytes: what is not UTF-8 becomes U+FFFD. NULL gives null. */
json_t *json_text(const char *bytes);
/* A real, or null for NaN and infinity, which JSON cannot hold. */
json_t *json_finite(double value);

/* The flags with which the API prints. With 15 digits, 0.1 comes back as 0.1. */
#define JSON_AS_SENT (JSON_COMPACT | JSON_REAL_PRECISION(15))

/* Compact text with sorted keys, so that equal values give equal bytes. The caller frees it. */
char *json_canonical(const json_t *value);

/* -EINVAL unless `value` is an object whose keys are all in the NULL-terminated `known`.
 * `what` names the object in the message. */
int json_check_keys(const json_t *value, const char *what, const char *const *known, Diag *diag);
