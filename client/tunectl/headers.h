/* headers.h: the local headers of a source in C, CUDA C or HIP, as a request's `files`.
 *
 * A header is sent under the path by which the daemon's compiler looks for it: that in its
 * #include, from the folder of the file that includes it, or from the top if -I finds it. So no
 * name of a local folder gets into the kernel's id. The Python package does the same, to the byte.
 */
#pragma once
#include "client/tunectl/source.h"

/* Sets source->headers, and adds to `options` what the compiler needs to find them. `folders` are
 * those of -I. A header that is in none is left to the compiler. */
int headers_collect(Source *source, const json_t *folders, json_t *options, Diag *diag);
/* {path in the job: text}, for the caller. */
json_t *headers_to_files(const Source *source);
/* As diag_render(), with each note in the local file that it is about. */
void headers_render_notes(const Source *source, const Diag *diag, Text *out);
