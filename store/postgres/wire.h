/* wire.h: one session with a PostgreSQL server.
 *
 * Statements are sent without waiting for those before them, and the answers are collected when one
 * is needed. So a transaction costs a round trip for each decision, and not for each statement.
 * After any failure the wire is broken, and closing it is what rolls back. */
#pragma once
#include "store/postgres/libpq.h"
#include "store/sql.h"

typedef struct Wire {
    PGconn *session;
    json_t *prepared; /* their numbers, by the kinds of their parameters and their text */
    int unanswered;
    double patience_seconds;
    bool is_broken;
    bool met_silence; /* the server did not answer in time */
} Wire;

/* What the URL names, without its password, for the caller to free. -EINVAL if it is malformed. No
 * message of this file repeats a URL. */
int wire_describe(const char *url, Diag *diag, char **ret_name);

/* Fills in a zeroed Wire. -EAGAIN if the server is away or refuses, -ENOTSUP if it will not do. */
int wire_open(Wire *wire, const char *url, Diag *diag);
void wire_done(Wire *wire);
/* Takes in what has come, and says whether the session is still there, as far as that shows. */
bool wire_is_alive(Wire *wire);
/* Lengthens the deadlines of the transaction that is open, until wire_hasten(). */
void wire_prolong(Wire *wire);
void wire_hasten(Wire *wire);

/* Both take the store's dialect. The first keeps the statement compiled for the next time. A
 * failure shows in wire_collect(). */
void wire_send(Wire *wire, const char *sql, const Arg *args);
void wire_send_once(Wire *wire, const char *sql, const Arg *args);
void wire_send_script(Wire *wire, const char *script);
/* Waits for all the answers. Gives the first error, or else the last statement's result, if it is
 * wanted. */
int wire_collect(Wire *wire, Diag *diag, PGresult **ret_result);
