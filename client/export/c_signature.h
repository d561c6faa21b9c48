/* c_signature.h: a library's one function: its header, and its definition in the source. */
#pragma once
#include "client/export/variants.h"

/* The header, from its include guard on. */
void c_signature_write_header(Arena *arena, const Variants *variants, const char *function,
                              Text *out);
/* The function checks its arguments, and passes them on to tunerd_dispatch(). */
void c_signature_write_function(Arena *arena, const Variants *variants, const char *function,
                                Text *out);
