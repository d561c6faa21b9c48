/* values.h: Args in PostgreSQL's binary forms. */
#pragma once
#include "store/postgres/libpq.h"
#include "store/sql.h"

/* As libpq takes them. */
typedef struct Parameters {
    int count;
    Oid types[MOST_PARAMETERS];
    const char *values[MOST_PARAMETERS];
    int lengths[MOST_PARAMETERS], formats[MOST_PARAMETERS];
    uint64_t numbers[MOST_PARAMETERS];
    Arena arena;
} Parameters;

/* Fills in zeroed Parameters. `args` may be NULL. */
void parameters_init(Parameters *parameters, const Arg *args);
void parameters_done(Parameters *parameters);

/* As the driver's value(). */
Arg result_value(const PGresult *result, int row, int column);
