/* encoding.h: text files, however an editor or a spreadsheet saved them. */
#pragma once
#include "base/diag.h"

/* Turns text that a byte-order mark says is UTF-16 or UTF-32 into UTF-8, and leaves other text as
 * it is. -EILSEQ if it is not text. `name` is the file's, for messages. */
int encoding_to_utf8(Text *text, const char *name, Diag *diag);
