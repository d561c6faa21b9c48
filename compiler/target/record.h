/* record.h: what the fields of a target record mean. docs/targets.md has the table.
 * A field narrows a copy of a row, is passed on with it, or must agree with what the row is. */
#pragma once
#include "compiler/target/narrow.h"

typedef enum FieldKind {
    FIELD_INTEGER,
    FIELD_WORD, /* a member of an enum */
    FIELD_STRING,
    FIELD_FEATURES, /* a list, each of which is for target_set_mode() */
} FieldKind;

/* -ENOENT, with a guess, if there is no such field. */
int record_field_kind(const char *field, Diag *diag, FieldKind *ret_kind);
/* For a field of that kind. -EINVAL for a value that the target cannot have. */
int record_set_integer(Target *target, const char *field, int64_t value, Diag *diag);
int record_set_text(Target *target, const char *field, const char *text, Diag *diag);

/* A target's document: {name, family, processor, subgroup_size}, with what its family has besides.
 * For AMD's, that is every field that a record can set. */
json_t *target_describe(const Target *target);
