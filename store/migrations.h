/* migrations.h: the schema, as numbered steps, and the rule for who may use a store.
 *
 * A store's version is the number of steps applied to it, and a program's is the number that it
 * knows. Each step names the oldest version that can still use the store after it: one that adds an
 * index keeps its predecessor's, one that changes a meaning names itself. That figure is kept as
 * SQLite's `user_version`, in the file's header, where it can be read without opening the database.
 */
#pragma once
#include "store/sql.h"

/* SQLite's `application_id`: "TUNR". */
enum { STORE_APPLICATION_ID = 0x54554e52 };

typedef struct Migration {
    int oldest_version;
    const char *const *scripts; /* ends with NULL; in the dialect of sql.h */
} Migration;

typedef struct Schema {
    const Migration *steps; /* steps[0] makes version 1 */
    int version;
} Schema;

extern const Schema store_schema;
extern const char fleet_tables[];

/* -EMEDIUMTYPE unless a program with this schema may use a database with these two marks. */
int schema_admits(const Schema *schema, int64_t application_id, int64_t oldest_version, Diag *diag);
/* Applies the steps that the database lacks: all of them or, on failure, none. An empty database
 * becomes a store; any other must pass schema_admits(). */
int schema_apply(const Schema *schema, Database *database, Diag *diag);
