#include "daemon/lookup.h"

#include <errno.h>

#include "base/json.h"
#include "daemon/catalog.h"
#include "daemon/external/request.h"
#include "daemon/fit.h"
#include "daemon/index/shortcuts.h"
#include "daemon/kernel.h"
#include "daemon/metrics.h"

/* What the result should have been measured under to be fresh; NULL if nothing says. */
static const char *environment_for(const Service *service, const json_t *result) {
    const DeviceInfo *device = roster_judge(service->roster, result);
    return device ? device_environment(device, is_foreign(result)) : NULL;
}

static void judge_freshness(json_t *result, const char *environment) {
    bool stale = environment && !streq(environment, json_get_string(result, "environment", ""));
    json_object_set_new(result, "stale", json_boolean(stale));
}

void present_result(const Service *service, json_t *result) {
    json_object_set_new(result, "match", json_string("exact"));
    if (is_external(result))
        return;
    judge_freshness(result, environment_for(service, result));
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
    int r = index_get_result(service->index, store, &question->key, question->as_of, NULL, NULL,
                             diag, &result);
    if (r == 0 && !is_legal(question, result)) {
        json_decref(TAKE(result));
        r = -ENOENT;
    }
    if (r == -ENOENT && question->takes_nearest) {
        match = "nearest";
        r = index_get_result(service->index, store, &question->key, question->as_of, is_legal,
                             question, diag, &result);
    }
    if (r < 0)
        return r;
    json_object_set_new(result, "current", json_true());
    present_result(service, result);
    result_refit(result, question->shape, match);
    *ret_result = TAKE(result);
    return 0;
}

/* A lookup that has been checked against its kernel. */
typedef struct Lookup {
    Meaning meaning;
    Listing listing;
    const char *name, *device, *environment;
    bool is_unknown; /* the daemon measures the kernel, but knows no such device */
    json_t *problem, *shape;
} Lookup;

static void lookup_done(Lookup *lookup) {
    meaning_done(&lookup->meaning);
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
            client_value_from_text(lookup->meaning.external, name, json_string_value(text)));
    int r = client_key(body, diag, &lookup->problem);
    lookup->shape = json_incref(json_object_get(lookup->problem, "shape"));
    lookup->device = lookup->device && *lookup->device ? lookup->device : UNKNOWN_DEVICE;
    return r;
}

/* The store may hold results for a class that no node has. */
static int read_tile(const Service *service, Lookup *lookup, const json_t *asked, Diag *diag) {
    const DeviceInfo *device = NULL;
    int r = roster_find(service->roster, lookup->device ?: kernel_backend(lookup->listing.kernel),
                        diag, &device);
    if (r < 0 && r != -ENOENT)
        return r;
    if (!device && !lookup->device)
        return diag_fail(diag, -EINVAL,
                         "this node has no devices, so \"device\" must name a class");
    diag_done(diag);
    lookup->is_unknown = !device;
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
    r = index_get_meaning(service->index, store, kernel, as_of, diag, &lookup->meaning);
    const json_t *external = lookup->meaning.external;
    if (r == 0 && !external)
        r = catalog_find(service->catalog, store, lookup->meaning.id.hex,
                         json_get_given(asked, "types"), diag, &lookup->listing);
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;
    lookup->name = external ? json_get_string(external, "name", "") : lookup->listing.kernel->name;
    return external ? read_external(lookup, asked, from_query, diag)
                    : read_tile(service, lookup, asked, diag);
}

/* These come last and in this order, as in family_print(), so that both give the same ETag. */
static void add_verdict(json_t *result) {
    json_auto_t *verdict =
        json_pack("{s:s, s:b, s:b}", "match", json_get_string(result, "match", ""), "stale",
                  json_get_bool(result, "stale", false), "current", true);
    json_object_del(result, "match");
    json_object_del(result, "stale");
    json_object_del(result, "current");
    json_object_update(result, verdict);
}

static const char *outcome_of(const json_t *result) {
    const char *match = json_get_string(result, "match", "miss");
    return json_get_bool(result, "stale", false) && !streq(match, "nearest") ? "stale" : match;
}

static void leave_shortcut(const Service *service, const Store *store, const Query *query,
                           const Lookup *lookup, const Question *question, const json_t *result) {
    const char *environment = lookup->environment || lookup->meaning.external
                                  ? lookup->environment
                                  : environment_for(service, result);
    shortcut_add(service->shortcuts, store, query,
                 &(Reading){&lookup->meaning, &question->key, question->as_of, environment});
}

int lookup_answer(const Service *service, Store *store, const json_t *asked, const Query *query,
                  int64_t as_of, bool takes_nearest, Diag *diag, json_t **ret_result) {
    CLEANUP(lookup_done) Lookup lookup = {0};
    int r = read_lookup(service, store, &lookup, asked, query != NULL, as_of, diag);
    if (r < 0)
        return r;
    Question question = {
        {lookup.meaning.id.hex, lookup.device, lookup.problem}, lookup.shape, as_of, takes_nearest};
    json_t *result = NULL;
    r = question_answer(service, store, &question, diag, &result);
    if (r < 0 && r != -ENOENT)
        return r;
    if (result && lookup.environment)
        judge_freshness(result, lookup.environment);

    const char *outcome = outcome_of(result);
    metrics_count(COUNTER_LOOKUPS, outcome);
    if (query && streq(outcome, "exact"))
        leave_shortcut(service, store, query, &lookup, &question, result);
    if (!result || streq(outcome, "nearest") || streq(outcome, "stale"))
        tally_add(service->tally, store_project(store), &question.key, lookup.shape,
                  streq(outcome, "stale") ? json_get_int(result, "revision", 0) : 0);
    if (!result)
        return diag_fail(diag, -ENOENT, "%.100s has no result %s that shape on %.100s%s",
                         lookup.name, takes_nearest ? "that is legal for" : "for", lookup.device,
                         !lookup.is_unknown       ? ""
                         : store_is_shared(store) ? ", a class that no live node has"
                                                  : ", which is not a device of this node");
    add_verdict(result);
    *ret_result = result;
    return 0;
}

bool lookup_print(const Service *service, const Store *store, const Query *query,
                  Printout *ret_printout) {
    if (!shortcut_print(service->shortcuts, service->index, store, query, ret_printout))
        return false;
    metrics_count(COUNTER_LOOKUPS, "exact");
    return true;
}
