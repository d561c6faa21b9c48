/* roster.h: the classes of device that a request may name, and the environments that each has.
 *
 * It is this node's devices and, on a shared store, the fleet's models (store/nodes.h), in memory.
 * A result is fresh if some node would measure it under the same environment today. So all nodes
 * judge alike, and nothing is tuned back and forth while drivers or releases are mixed.
 *
 * Any thread may call. A DeviceInfo lives as long as the Roster; one of another node has its class
 * for an id, and must not be given to the Tuner. */
#pragma once
#include "daemon/fleet/identity.h"
#include "tuner/tuner.h"

typedef struct Roster Roster;

/* `on_change` hears CHANGE_CLASSES whenever something has changed. */
Roster *roster_new(Store *store, const Tuner *tuner, const Identity *identity,
                   StoreObserver *on_change, void *context);
void roster_free(Roster *roster);
/* Reads the fleet's models again, if the store is shared. */
int roster_reload(Roster *roster, Diag *diag);
/* For one of this node's devices. */
void roster_set_drained(Roster *roster, const DeviceInfo *device, bool is_drained);

/* The device that `name` means: this node's, by id, class or back end; else the fleet's class of
 * that name, or its only one of that back end; or for ID@NODE, which alone may ask the store, that
 * device. NULL means this node's default, or else the fleet's only class of GPU, or else of CPU.
 * -ENOENT, listing what there is; -EINVAL if several classes would do. */
int roster_find(Roster *roster, const char *name, Diag *diag, const DeviceInfo **ret_device);
/* The same for a request that may wait: it knows of a node that has only just joined. */
int roster_find_afresh(Roster *roster, const char *name, Diag *diag, const DeviceInfo **ret_device);
/* NULL in place of any error. */
const DeviceInfo *roster_device(Roster *roster, const char *name);
/* The id in `name`, if that is ID@NODE with this node's name; otherwise `name`. */
const char *roster_own_id(const Roster *roster, Arena *arena, const char *name);
/* `device`, unless its node lacks the compiler of its foreign language and a live one of its class
 * has it: then a device of that node. */
const DeviceInfo *roster_with_compiler(Roster *roster, const DeviceInfo *device);
bool roster_is_local(const Roster *roster, const DeviceInfo *device);

typedef VEC(const DeviceInfo *) DeviceList;

/* A device of each class that a live node has, and that is of the back end unless that is NULL. */
DeviceList roster_live_classes(Roster *roster, const char *backend, Arena *arena);
/* An array of {class, backend, name, arch, gpu, default, state, environments}. */
json_t *roster_to_json(Roster *roster);
/* Why no job of the class can start, as a JSON string; or null. */
json_t *roster_obstacle(Roster *roster, const char *class_slug);

/* A device of the result's class, and if there is one, a device under which it is fresh. NULL for
 * a class that is not known. */
const DeviceInfo *roster_judge(Roster *roster, const json_t *result);
