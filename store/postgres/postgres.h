/* postgres.h: the driver for a store that many nodes share. Its tables are in the schema `tunerd`.
 */
#pragma once
#include "store/driver.h"

/* Connects to nothing yet. -EINVAL for a malformed URL, -ENOTSUP without libpq. */
int postgres_open(const char *url, Diag *diag, Database **ret_database);
