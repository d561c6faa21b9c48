#include "store/imports.h"

#include "base/json.h"
#include "store/internal.h"
#include "store/keys.h"

/* Whether the name means another kernel, which has a measured result or a job in flight. */
static bool is_name_earned(Tx *tx, const KernelRecord *kernel) {
    return sql_int(
        tx,
        "SELECT 1 FROM kernels k WHERE k.project = ?2 AND k.id <> ?3 AND k.id = " SQL_KERNEL_NAMED
        " AND (EXISTS (SELECT 1 FROM results r WHERE r.project = ?2 AND r.kernel = k.id "
        "AND r.imported = 0) OR EXISTS (SELECT 1 FROM jobs j JOIN stakes s ON s.job = j.id "
        "WHERE s.project = ?2 AND j.kernel = k.id AND j.ended_ms IS NULL))",
        ARGS(TEXT(kernel->name), TEXT(tx->project), TEXT(kernel->id)), 0);
}

static void import_kernel(Tx *tx, ImportedKernel *kernel) {
    const KernelRecord *record = &kernel->record;
    json_auto_t *holder =
        sql_document(tx, "SELECT " SQL_KERNEL_NAMED, ARGS(TEXT(record->name), TEXT(tx->project)),
                     read_first_text);
    kernel->has_name = !is_name_earned(tx, record);
    if (record->merge ? !kernel_is_newest(tx, record)
                      : !sql_int(tx, "SELECT 1 FROM kernels WHERE project = ?1 AND id = ?2",
                                 ARGS(TEXT(tx->project), TEXT(record->id)), 0))
        kernel_write(tx, record);
    kernel_make_newest(tx, record->name, kernel->has_name ? record->id : json_string_value(holder));
}

static void add_job(Tx *tx, const ResultKey *key, const ImportedResult *result,
                    const json_t *document) {
    JobId job = job_new_id();
    sql_run(tx,
            "INSERT INTO jobs (kernel, device, problem, owner, id, request, fingerprint, external, "
            "priority, turn, state, created_ms, started_ms, ended_ms) "
            "VALUES (?1, ?2, ?3, ?4, ?5, ?3, ?5, 1, 0, 0, 'done', " SQL_NOW ", " SQL_NOW
            ", " SQL_NOW ")",
            ARGS(KEY(tx, key), TEXT(job.text)));
    stake_take(tx, job.text, &(Stake){.most_ms = NO_LIMIT});
    for (int i = 0; i < result->trials.count && tx->error == 0; i++) {
        const ImportedTrial *trial = &result->trials.items[i];
        sql_run(tx, "INSERT INTO trials (job, number, status, document) VALUES (?1, ?2, ?3, ?4)",
                ARGS(TEXT(job.text), INT(i), TEXT(trial->status), TEXT(trial->document)));
    }
    result_add(tx, job.text, &(Ending){document});
    sql_run(tx, "UPDATE results SET imported = 1 WHERE job = ?1", ARGS(TEXT(job.text)));
    stakes_weigh(tx, job.text);
}

static ImportOutcome import_result(Tx *tx, const char *kernel, const ImportedResult *result) {
    json_auto_t *problem = json_loads(result->problem, 0, NULL);
    json_auto_t *document = json_loads(result->document, 0, NULL);
    ResultKey key = {kernel, result->device, problem};
    key_require_fit(tx, &key);
    json_auto_t *current = sql_document(tx,
                                        "SELECT document FROM results WHERE " SQL_HAS_KEY
                                        "AND promoted = 1 AND replaced IS NULL",
                                        ARGS(KEY(tx, &key)), read_first_column);
    const json_t *origin = json_object_get(current, "imported");
    if (current && !origin)
        return IMPORT_SKIPPED;
    if (json_equal(origin, json_object_get(document, "imported")))
        return IMPORT_UNCHANGED;
    add_job(tx, &key, result, document);
    return IMPORT_ADDED;
}

int store_import(Store *store, ImportedKernels *kernels, Diag *diag) {
    Tx tx = tx_begin(&store->writer, diag);
    ledger_limit(&tx, &store->allowance);
    vec_each (kernel, kernels) {
        import_kernel(&tx, kernel);
        vec_each (result, &kernel->results)
            result->outcome = import_result(&tx, kernel->record.id, result);
    }
    return tx_end(&tx);
}
