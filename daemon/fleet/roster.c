#include "daemon/fleet/roster.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "daemon/kernel.h"
#include "store/nodes.h"

enum { MOST_CLASSES_NAMED = 16 };

typedef struct Model {
    const DeviceInfo *device;
    Supply supply;
} Model;

typedef struct Known {
    json_t *document;
    const DeviceInfo *device;
} Known;

struct Roster {
    Store *store;
    const Tuner *tuner;
    const Identity *identity;
    StoreObserver *on_change;
    void *context;

    pthread_mutex_t reloading; /* keeps reloads in order, and guards the next three */
    json_t *loaded;
    Arena arena;
    VEC(Known) known; /* every model that was ever loaded: one for each class and upgrade */

    pthread_rwlock_t lock; /* guards the rest */
    Model *models;         /* this node's devices come first */
    int own_count, count;
};

#define each_model(model, roster)                                                               \
    for (const Model *(model) = (roster)->models; (model) < (roster)->models + (roster)->count; \
         (model)++)

static void unlock(Roster *const *roster) {
    pthread_rwlock_unlock(&(*roster)->lock);
}

#define READING(roster) \
    CLEANUP(unlock) Roster *const held = (pthread_rwlock_rdlock(&(roster)->lock), (roster))

Roster *roster_new(Store *store, const Tuner *tuner, const Identity *identity,
                   StoreObserver *on_change, void *context) {
    Roster *roster = xmalloc(sizeof *roster);
    *roster = (Roster){store,
                       tuner,
                       identity,
                       on_change,
                       context,
                       PTHREAD_MUTEX_INITIALIZER,
                       .lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP};
    while (tuner_device_at(tuner, roster->count))
        roster->count++;
    roster->own_count = roster->count;
    roster->models = xcalloc(roster->count + 1, sizeof(Model));
    for (int i = 0; i < roster->count; i++)
        roster->models[i] = (Model){tuner_device_at(tuner, i), SUPPLY_AVAILABLE};
    return roster;
}

void roster_free(Roster *roster) {
    if (!roster)
        return;
    vec_each (known, &roster->known)
        json_decref(known->document);
    json_decref(roster->loaded);
    arena_done(&roster->arena);
    free(roster->models);
    free(roster);
}

static const DeviceInfo *intern(Roster *roster, json_t *document) {
    vec_each (known, &roster->known)
        if (json_equal(known->document, document))
            return known->device;
    DeviceInfo *device = arena_new(&roster->arena, DeviceInfo);
    *device = device_from_json(&roster->arena, document);
    device->id = device->class_slug;
    vec_push(&roster->arena, &roster->known, (Known){json_incref(document), device});
    return device;
}

static void adopt(Roster *roster, json_t *loaded) {
    int count = roster->own_count + (int)json_array_size(loaded);
    Model *models = xcalloc(count + 1, sizeof *models);
    for (int i = roster->own_count; i < count; i++) {
        const json_t *item = json_array_get(loaded, i - roster->own_count);
        models[i] = (Model){intern(roster, json_object_get(item, "device")),
                            (Supply)json_get_int(item, "supply", 0)};
    }
    json_decref(roster->loaded);
    roster->loaded = json_incref(loaded);
    pthread_rwlock_wrlock(&roster->lock);
    memcpy(models, roster->models, roster->own_count * sizeof *models);
    free(roster->models);
    roster->models = models;
    roster->count = count;
    pthread_rwlock_unlock(&roster->lock);
    roster->on_change(roster->context, &(Change){CHANGE_CLASSES, ""});
}

int roster_reload(Roster *roster, Diag *diag) {
    if (!store_is_shared(roster->store))
        return 0;
    json_auto_t *loaded = NULL;
    pthread_mutex_lock(&roster->reloading);
    int r = store_get_models(roster->store, diag, &loaded);
    if (r == 0 && !json_equal(loaded, roster->loaded))
        adopt(roster, loaded);
    pthread_mutex_unlock(&roster->reloading);
    return r;
}

void roster_set_drained(Roster *roster, const DeviceInfo *device, bool is_drained) {
    pthread_rwlock_wrlock(&roster->lock);
    for (int i = 0; i < roster->own_count; i++)
        if (roster->models[i].device == device)
            roster->models[i].supply = is_drained ? SUPPLY_DRAINED : SUPPLY_AVAILABLE;
    pthread_rwlock_unlock(&roster->lock);
    roster->on_change(roster->context, &(Change){CHANGE_CLASSES, ""});
}

/* The model that stands for a class: one that can take a job, and at best one of any language.
 * Call it with the lock. */
static const Model *foremost(const Roster *roster, const char *class_slug) {
    const Model *best = NULL;
    each_model (model, roster)
        if (streq(model->device->class_slug, class_slug) &&
            (!best || model->supply > best->supply ||
             (model->supply == best->supply && best->device->toolkit_absence &&
              model->device->toolkit)))
            best = model;
    return best;
}

static bool is_foremost(const Roster *roster, const Model *model) {
    return foremost(roster, model->device->class_slug) == model;
}

/* How well a model answers to a name; 0 is not at all. A GPU that is away still comes before a CPU,
 * whose answer would be of no use to one who expects a GPU's. */
static int rank(const Model *model, const char *name) {
    const DeviceInfo *device = model->device;
    if (name && !streq(name, device->class_slug) && !streq(name, device->backend))
        return 0;
    return 1 + 2 * device->is_gpu + (model->supply != SUPPLY_ABSENT);
}

static int find_class(Roster *roster, const char *name, Diag *diag, const DeviceInfo **ret_device) {
    READING(roster);
    const Model *best = NULL;
    each_model (model, roster)
        if (is_foremost(roster, model) && rank(model, name) > (best ? rank(best, name) : 0))
            best = model;
    CLEANUP(text_done) Text names = {0};
    int count = 0;
    each_model (model, roster)
        if (is_foremost(roster, model) && (!best || rank(model, name) == rank(best, name)) &&
            ++count <= MOST_CLASSES_NAMED)
            text_printf(&names, "%s%s", count > 1 ? ", " : "", model->device->class_slug);
    text_puts(&names, count > MOST_CLASSES_NAMED ? " and more" : count ? "" : "none");
    if (!best)
        return diag_fail(diag, -ENOENT,
                         "%s; no live node has such a class, and the fleet's classes are %s",
                         diag_message(diag), text_string(&names));
    if (count > 1)
        return diag_fail(diag, -EINVAL, "\"device\" must name one of the fleet's classes: %s",
                         text_string(&names));
    diag_done(diag);
    *ret_device = best->device;
    return 0;
}

const char *roster_own_id(const Roster *roster, Arena *arena, const char *name) {
    const char *at = name ? strrchr(name, '@') : NULL;
    return at && streq(at + 1, roster->identity->name) ? arena_strndup(arena, name, at - name)
                                                       : name;
}

int roster_find(Roster *roster, const char *name, Diag *diag, const DeviceInfo **ret_device) {
    CLEANUP(arena_done) Arena arena = {0};
    json_auto_t *named = NULL;
    name = roster_own_id(roster, &arena, name);
    bool is_shared = store_is_shared(roster->store);
    if (is_shared && name && strchr(name, '@')) {
        int r = store_get_device(roster->store, name, diag, &named);
        if (r < 0)
            return r;
        name = json_get_string(named, "class", "");
    }
    int r = tuner_find_device(roster->tuner, name, diag, ret_device);
    return r == -ENOENT && is_shared ? find_class(roster, name, diag, ret_device) : r;
}

int roster_find_afresh(Roster *roster, const char *name, Diag *diag,
                       const DeviceInfo **ret_device) {
    int r = roster_find(roster, name, diag, ret_device);
    if (r != -ENOENT && r != -EINVAL)
        return r;
    diag_done(diag);
    return roster_reload(roster, diag) ?: roster_find(roster, name, diag, ret_device);
}

const DeviceInfo *roster_device(Roster *roster, const char *name) {
    CLEANUP(diag_done) Diag diag = {0};
    const DeviceInfo *device = NULL;
    return roster_find(roster, name, &diag, &device) == 0 ? device : NULL;
}

const DeviceInfo *roster_with_compiler(Roster *roster, const DeviceInfo *device) {
    if (!device->toolkit_absence)
        return device;
    READING(roster);
    each_model (model, roster)
        if (model->supply != SUPPLY_ABSENT && model->device->toolkit &&
            streq(model->device->class_slug, device->class_slug))
            return model->device;
    return device;
}

bool roster_is_local(const Roster *roster, const DeviceInfo *device) {
    for (int i = 0; i < roster->own_count; i++)
        if (tuner_device_at(roster->tuner, i) == device)
            return true;
    return false;
}

DeviceList roster_live_classes(Roster *roster, const char *backend, Arena *arena) {
    READING(roster);
    DeviceList list = {0};
    each_model (model, roster)
        if (model->supply != SUPPLY_ABSENT && is_foremost(roster, model) &&
            (!backend || streq(backend, model->device->backend)))
            vec_push(arena, &list, model->device);
    return list;
}

static json_t *list_environments(const Roster *roster, const char *class_slug) {
    json_auto_t *seen = json_object();
    json_t *list = json_array();
    each_model (model, roster) {
        const char *environment = model->device->environment;
        if (!streq(model->device->class_slug, class_slug) || json_object_get(seen, environment))
            continue;
        json_object_set_new(seen, environment, json_true());
        json_array_append_new(list, json_text(environment));
    }
    return list;
}

json_t *roster_to_json(Roster *roster) {
    static const char *const states[] = {"absent", "drained", "available"};
    const DeviceInfo *fallback = roster_device(roster, NULL);
    READING(roster);
    json_t *list = json_array();
    each_model (model, roster) {
        const DeviceInfo *device = model->device;
        if (is_foremost(roster, model))
            json_array_append_new(
                list,
                json_pack("{s:s, s:s, s:o, s:s, s:b, s:b, s:s, s:o}", "class", device->class_slug,
                          "backend", device->backend, "name", json_text(device->name), "arch",
                          device->arch, "gpu", device->is_gpu, "default",
                          fallback && streq(fallback->class_slug, device->class_slug), "state",
                          states[model->supply % COUNT_OF(states)], "environments",
                          list_environments(roster, device->class_slug)));
    }
    return list;
}

json_t *roster_obstacle(Roster *roster, const char *class_slug) {
    READING(roster);
    const Model *model = foremost(roster, class_slug);
    if (!model || model->supply == SUPPLY_ABSENT)
        return json_sprintf("no live node has a device of class %s", class_slug);
    if (model->supply == SUPPLY_DRAINED)
        return json_sprintf("every device of class %s is drained", class_slug);
    return json_null();
}

const DeviceInfo *roster_judge(Roster *roster, const json_t *result) {
    const char *class_slug = json_get_string(result, "device", "");
    const char *environment = json_get_string(result, "environment", "");
    const DeviceInfo *any = NULL;
    READING(roster);
    each_model (model, roster) {
        if (!streq(model->device->class_slug, class_slug))
            continue;
        any = model->device;
        if (streq(device_environment(any, is_foreign(result)), environment))
            break;
    }
    return any;
}
