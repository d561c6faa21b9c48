/* trace.h: what a request leaves behind: an id, a line in the log, and counts. */
#pragma once
#include "daemon/exchange.h"

/* Takes the request's X-Request-Id if that is a plain word, and else makes one. */
void trace_begin(Exchange *exchange);
/* With its answer in hand, to which this adds the id. */
void trace_end(Exchange *exchange, const char *method, const char *path);
