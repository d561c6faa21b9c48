/* libpq.h: PostgreSQL's client library, loaded when a store first needs it. With the libraries for
 * TLS, Kerberos and LDAP behind it, it would otherwise weigh on every daemon that has a file. */
#pragma once
#include <libpq-fe.h>

#include "base/diag.h"

// clang-format off
#define LIBPQ_FUNCTIONS(X) \
    X(PQclear) X(PQcmdTuples) X(PQconnectdbParams) X(PQconninfoFree) X(PQconninfoParse) \
    X(PQconsumeInput) X(PQenterPipelineMode) X(PQerrorMessage) X(PQfinish) X(PQflush) X(PQfname) \
    X(PQfreemem) X(PQftype) X(PQgetResult) X(PQgetisnull) X(PQgetlength) X(PQgetvalue) \
    X(PQisBusy) X(PQnotifies) X(PQntuples) X(PQparameterStatus) X(PQpipelineSync) \
    X(PQresultErrorField) X(PQresultStatus) X(PQsendPrepare) X(PQsendQueryParams) \
    X(PQsendQueryPrepared) X(PQserverVersion) X(PQsetNoticeProcessor) X(PQsetnonblocking) \
    X(PQsocket) X(PQstatus)
// clang-format on

#define AS_MEMBER(name) __typeof__(name) *(name);
typedef struct Libpq {
    LIBPQ_FUNCTIONS(AS_MEMBER)
} Libpq;
#undef AS_MEMBER

/* Valid once libpq_load() has succeeded. */
extern Libpq libpq;

/* -ENOTSUP if it is missing or too old. */
int libpq_load(Diag *diag);
