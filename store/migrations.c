#include "store/migrations.h"

#include <errno.h>

#include "store/driver.h"

int schema_admits(const Schema *schema, int64_t application_id, int64_t oldest_version,
                  Diag *diag) {
    if (application_id != STORE_APPLICATION_ID)
        return diag_fail(diag, -EMEDIUMTYPE,
                         "it is not a tunerd store, but another program's database");
    if (oldest_version > schema->version)
        return diag_fail(diag, -EMEDIUMTYPE,
                         "it is too new: it needs a tunerd that knows store version %lld, and "
                         "tunerd " TUNERD_VERSION " knows version %d",
                         (long long)oldest_version, schema->version);
    return 0;
}

static int64_t admitted_version(const Schema *schema, const Driver *driver, Tx *tx) {
    Marks marks;
    if (tx->error < 0 || !driver->get_marks(tx, &marks))
        return 0;
    if (tx->error == 0)
        tx->error = schema_admits(schema, marks.application_id, marks.oldest_version, tx->diag);
    return sql_int(tx, "SELECT max(version) FROM migrations", NULL, 0);
}

int schema_apply(const Schema *schema, Database *database, Diag *diag) {
    const Driver *driver = database->driver;
    Tx tx = tx_begin(&(Gate){database, TX_WRITE_ROWS}, diag);
    for (int64_t at = admitted_version(schema, driver, &tx); at < schema->version; at++) {
        const Migration *step = &schema->steps[at];
        for (const char *const *script = step->scripts; *script; script++)
            sql_script(&tx, *script);
        sql_run(&tx, "INSERT INTO migrations VALUES (?1, ?2, " SQL_NOW ")",
                ARGS(INT(at + 1), TEXT(TUNERD_VERSION)));
        if (tx.error == 0)
            driver->set_marks(&tx, (Marks){STORE_APPLICATION_ID, step->oldest_version});
    }
    return tx_end(&tx);
}
