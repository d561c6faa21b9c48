/* options.h: the compiler flags that a request may give. Only those are allowed that are known to
 * name no file, run no program and load no plug-in. */
#pragma once
#include "compiler/front/foreign/source.h"

/* `list` is NULL or an array of strings. "-I", "x" becomes "-Ix". -EINVAL names the flag. */
int foreign_options_read(Arena *arena, Language language, const json_t *list, Diag *diag,
                         Strings *ret_options);
