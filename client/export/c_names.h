/* c_names.h: a user's names and text, made fit for generated C. */
#pragma once
#include "base/text.h"

/* In generated code a parameter's name follows this, so it can be any identifier. */
#define C_ARGUMENT_PREFIX "arg_"

bool c_is_identifier(const char *name);
/* Whether a function of this name would clash with C or C++, with the generated code, or with the
 * C library of this machine, whose own function it would replace in any program that links it. */
bool c_name_is_taken(const char *name);
/* Appends text that cannot end, or trouble, the comment that it stands in. */
void c_append_comment(const char *text, Text *out);
