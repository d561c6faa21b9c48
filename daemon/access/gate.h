/* gate.h: what stands between a request and its handler. */
#pragma once
#include "daemon/exchange.h"

/* Fills in the exchange's caller, and holds it against the route, which may be NULL: -ENOKEY for
 * want of a valid token, and -EACCES for want of a role or for a web page's request. */
int gate_admit(Exchange *exchange);
/* Runs the route's handler, and then does the accounts: the device time that it took, and the audit
 * trail's entry for what it changed. */
int gate_run_handler(Exchange *exchange);
