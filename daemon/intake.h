/* intake.h: from what arrives on a connection to the exchange that a handler is given.
 * Each function gives 0, or a negative errno for exchange_fail(). */
#pragma once
#include "daemon/exchange.h"

/* Admits the request, finds its route and reads its query. With no route, it leaves the answer. */
int intake_head(Exchange *exchange, const char *method, const char *path);
/* -E2BIG if Content-Length promises more than the route takes, or if the request has been refused
 * and its client asks before it sends the body. */
int intake_check_length(Exchange *exchange);
/* Takes the next piece of the body. */
int intake_add(Exchange *exchange, const char *bytes, size_t length);
/* Parses a whole body, if the route takes JSON. */
int intake_parse(Exchange *exchange);
