#include "tests/unit/store/fixture.h"

Folder folder;
const char *store_path;
Store *store;
Diag diag;
static json_t *kept_values;

void make_folder(void) {
    folder = folder_make();
    store_path = folder_path(&folder, "store.db");
    kept_values = json_array();
}

void make_store(void) {
    make_folder();
    store_path = database_of(&folder);
    reopen();
    put_kernel("k1", "copy", "first text");
}

void tear_down(void) {
    if (store)
        database_check_ledger(&folder.arena, store_path);
    store_free(TAKE(store));
    json_decref(kept_values);
    diag_done(&diag);
    database_drop(&folder);
    folder_done(&folder);
}

void reopen(void) {
    store_free(TAKE(store));
    OK(store_open(store_path, &diag, &store));
}

json_t *kept(json_t *value) {
    json_array_append_new(kept_values, value);
    return value;
}

void put_kernel(const char *id, const char *name, const char *source) {
    json_t *document = kept(json_pack("{s:s, s:s}", "id", id, "name", name));
    OK(store_put_kernel(store, &(KernelRecord){id, name, "tile", source, document}, &diag));
}

static int64_t rigour_of(const json_t *document) {
    return json_get_int(document, "rigour", 0);
}

static bool has_same_rigour(const void *request, const json_t *result) {
    return rigour_of(request) == rigour_of(result);
}

static bool is_as_rigorous(const json_t *result, const json_t *current) {
    return rigour_of(result) >= rigour_of(current);
}

json_t *submit(int n, int rigour, int priority) {
    json_t *problem = kept(json_of("{'shape': {'N': %d}}", n));
    json_t *request = kept(json_of("{'n': %d, 'rigour': %d}", n, rigour)), *job;
    Submission submission = {{"k1", "lab", problem}, request, priority, has_same_rigour, request};
    bool cached;
    OK(store_submit(store, &submission, &diag, &job, &cached));
    json_object_set_new(job, "cached", json_boolean(cached));
    return kept(job);
}

json_t *job_named(const char *id) {
    json_t *job;
    OK(store_get_job(store, id, &diag, &job));
    return kept(job);
}

Lease lease_next(double seconds) {
    Lease lease;
    OK(store_lease(store, &(Taker){"lab", "a test"}, seconds, &diag, &lease));
    return lease;
}

int finish(const Lease *lease, int rigour) {
    Ending ending = {.result = kept(json_of("{'rigour': %d}", rigour)),
                     .artifact = "code",
                     .artifact_bytes = 4,
                     .may_replace = is_as_rigorous};
    return store_finish(store, lease, &ending, &diag);
}

json_t *tune(int n, int rigour) {
    submit(n, rigour, 0);
    Lease lease = lease_next(60);
    OK(finish(&lease, rigour));
    return job_named(lease.job.text);
}
