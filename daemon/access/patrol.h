/* patrol.h: closes the connections of clients that are too slow, or too many.
 *
 * A timeout on silence does not stop a client that sends a byte now and then. So each connection
 * has a deadline: for a request's head, then for its body, which moves as the body arrives. It has
 * none while the daemon owes the answer.
 *
 * A *stranger* is a connection that has not yet shown a valid token. Strangers get only a share of
 * the connections, and a new one displaces the oldest, so they cannot crowd out the others. */
#pragma once
#include "daemon/access/tls.h"

enum { MOST_HELD_BYTES = 128 << 20 };

typedef struct Patrol Patrol;
/* One connection. Only the thread that serves it may make the calls below. */
typedef struct Visit Visit;

/* `tls` may be NULL. */
int patrol_new(double timeout_seconds, unsigned most_connections, Tls *tls, Diag *diag,
               Patrol **ret_patrol);
/* No visit may be left. Accepts NULL. */
void patrol_free(Patrol *patrol);

/* Keep the visit as the connection's socket context, where visit_of() finds it. */
Visit *visit_begin(Patrol *patrol, struct MHD_Connection *connection);
/* Call it before the socket is closed. */
void visit_end(Visit *visit);
Visit *visit_of(struct MHD_Connection *connection);

/* The client is no stranger. */
void visit_welcome(Visit *visit);
/* It is the client's turn, to send a head or a body. The last body is no longer held. */
void visit_expect(Visit *visit);
/* So much of a body has come, and is wanted. */
void visit_credit(Visit *visit, size_t bytes);
/* Notes how much of a body is now in memory. False, with none noted, if it is a large one and all
 * such together would pass MOST_HELD_BYTES. */
bool visit_hold(Visit *visit, size_t bytes);
/* It is the daemon's turn. */
void visit_excuse(Visit *visit);
