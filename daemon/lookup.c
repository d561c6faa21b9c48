#include "daemon/lookup.h"

#include <errno.h>

#include "base/json.h"
#include "daemon/catalog.h"
#include "daemon/external/request.h"
#include "daemon/fit.h"
#include "daemon/kernel.h"

const DeviceInfo *local_device(const Service *service, const char *name) {
    CLEANUP(diag_done) Diag diag = {0};
    const DeviceInfo *device;
    return tuner_find_device(service->tuner, name, &diag, &device) == 0 ? device : NULL;
}

static void judge_freshness(json_t *result, const char *environment) {
    bool stale = environment && !streq(environment, json_get_string(result, "environment", ""));
    json_object_set_new(result, "stale", json_boolean(stale));
}

void present_result(const Service *service, json_t *result) {
    json_object_set_new(result, "match", json_string("exact"));
    if (is_external(result))
        return;
    const DeviceInfo *device = local_device(service, json_get_string(result, "device", ""));
    judge_freshness(result, device ? device->environment : NULL);
}

static bool is_legal(const void *context, const json_t *result) {
    const Question *question = context;
    return result_fits(result, question->shape) &&
           (!question->is_offered || question->is_offered(question->context, result));
}

int question_answer(const Service *service, Store *store, const Question *question, Diag *diag,
                    json_t **ret_result) {
    json_auto_t *result = NULL;
    const char *match = "bucket";
    int r = store_get_result(store, &question->key, question->as_of, diag, &result);
    if (r == 0 && !is_legal(question, result)) {
        json_decref(TAKE(result));
        r = -ENOENT;
    }
    if (r == -ENOENT && question->takes_nearest) {
        match = "nearest";
        r = store_get_nearest(store, &question->key, question->as_of, is_legal, question, diag,
                              &result);
    }
    if (r < 0)
        return r;
    present_result(service, result);
    result_refit(result, question->shape, match);
    *ret_result = TAKE(result);
    return 0;
}

/* A lookup that has been checked against its kernel. */
typedef struct Lookup {
    Digest kernel;
    Listing listing;
    const char *name, *device, *environment;
    bool is_remote; /* the daemon measures the kernel, but has no such device */
    json_t *problem, *shape;
} Lookup;

static void lookup_done(Lookup *lookup) {
    listing_done(&lookup->listing);
    json_decref(lookup->problem);
    json_decref(lookup->shape);
}

static int read_external(Lookup *lookup, const json_t *asked, bool from_query, Diag *diag) {
    static const char *const foreign[] = {"types", "pin", "cache"};
    for (size_t i = 0; i < COUNT_OF(foreign); i++) {
        const json_t *member = json_get_given(asked, foreign[i]);
        if (member && (!json_is_object(member) || json_object_size(member) > 0))
            return diag_fail(diag, -EINVAL,
                             "clients measure %.100s, so its results have no \"%s\"; what tells "
                             "them apart is in the shape",
                             lookup->name, foreign[i]);
    }
    json_auto_t *body = json_deep_copy(asked);
    json_t *shape = from_query ? json_object_get(body, "shape") : NULL, *text;
    const char *name;
    json_object_foreach (shape, name, text)
        json_object_set_new(
            shape, name,
            client_value_from_text(lookup->listing.external, name, json_string_value(text)));
    int r = client_key(body, diag, &lookup->problem);
    lookup->shape = json_incref(json_object_get(lookup->problem, "shape"));
    lookup->device = lookup->device && *lookup->device ? lookup->device : UNKNOWN_DEVICE;
    return r;
}

/* The store may hold results for a class that this node lacks. */
static int read_tile(const Service *service, Lookup *lookup, const json_t *asked, Diag *diag) {
    const DeviceInfo *device = local_device(service, lookup->device);
    if (!device && !lookup->device)
        return diag_fail(diag, -EINVAL,
                         "this node has no devices, so \"device\" must name a class");
    lookup->is_remote = !device;
    lookup->device = device ? device->class_slug : lookup->device;
    return lookup_key(asked, lookup->listing.kernel, device, diag, &lookup->problem,
                      &lookup->shape);
}

static int read_lookup(const Service *service, Store *store, Lookup *lookup, const json_t *asked,
                       bool from_query, int64_t as_of, Diag *diag) {
    const char *kernel;
    int r;
    if ((r = member_string(asked, "kernel", diag, &kernel)) < 0 ||
        (r = member_string(asked, "device", diag, &lookup->device)) < 0 ||
        (r = member_string(asked, "environment", diag, &lookup->environment)) < 0)
        return r;
    if (!kernel)
        return diag_fail(diag, -EINVAL, "a lookup needs \"kernel\", an id or a name");
    if ((r = store_name_kernel(store, kernel, as_of, diag, &lookup->kernel)) < 0 ||
        (r = catalog_find(service->catalog, store, lookup->kernel.hex,
                          json_get_given(asked, "types"), diag, &lookup->listing)) < 0)
        return r == -ENOENT ? -ESRCH : r;

    const Listing *listing = &lookup->listing;
    lookup->name =
        listing->kernel ? listing->kernel->name : json_get_string(listing->external, "name", "");
    return listing->kernel ? read_tile(service, lookup, asked, diag)
                           : read_external(lookup, asked, from_query, diag);
}

int lookup_answer(const Service *service, Store *store, const json_t *asked, bool from_query,
                  int64_t as_of, bool takes_nearest, Diag *diag, json_t **ret_result) {
    CLEANUP(lookup_done) Lookup lookup = {0};
    int r = read_lookup(service, store, &lookup, asked, from_query, as_of, diag);
    if (r < 0)
        return r;
    Question question = {
        {lookup.kernel.hex, lookup.device, lookup.problem}, lookup.shape, as_of, takes_nearest};
    json_t *result = NULL;
    r = question_answer(service, store, &question, diag, &result);
    if (r < 0 && r != -ENOENT)
        return r;
    if (result && lookup.environment)
        judge_freshness(result, lookup.environment);

    if (!result || streq(json_get_string(result, "match", ""), "nearest"))
        tally_add(service->tally, store_project(store), &question.key, lookup.shape, 0);
    else if (json_get_bool(result, "stale", false))
        tally_add(service->tally, store_project(store), &question.key, lookup.shape,
                  json_get_int(result, "revision", 0));
    if (!result)
        return diag_fail(diag, -ENOENT, "%.100s has no result %s that shape on %.100s%s",
                         lookup.name, takes_nearest ? "that is legal for" : "for", lookup.device,
                         lookup.is_remote ? ", which is not a device of this node" : "");
    *ret_result = result;
    return 0;
}
