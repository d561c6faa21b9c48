/* c_names.h: a user's names and text, made fit for generated C. */
#pragma once
#include <jansson.h>

#include "base/text.h"

/* In generated code a parameter's name follows this, so it can be any identifier. */
#define C_ARGUMENT_PREFIX "arg_"

bool c_is_identifier(const char *name);
/* Whether a function of this name would clash with C or C++, with the generated code, or with the
 * C library of this machine, whose own function it would replace in any program that links it. */
bool c_name_is_taken(const char *name);
/* Appends text that cannot end, or trouble, the comment that it stands in. */
void c_append_comment(const char *text, Text *out);
/* Appends `before` and then "A=1, B=2" to a comment, unless the object is empty. */
void c_append_members(const char *before, const json_t *object, Text *out);
/* Appends any bytes as a string literal, with a line of source for each of their lines. */
void c_append_string(const char *bytes, size_t length, Text *out);
