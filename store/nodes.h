/* nodes.h: the nodes that share a store, and their devices.
 *
 * A node joins, and then beats. One that stays silent for its lease is declared lost by another,
 * and its jobs are queued again; if it was only paused or cut off, its next beat tells it to join
 * anew. A device is known as its holder, "cuda:0@NODE".
 *
 * Every node keeps in memory which models the fleet has: a model is a class with one environment.
 * CHANGE_NODES is announced only when those change, so in a large fleet most nodes come and go
 * without the others hearing of it. */
#pragma once
#include "store/store.h"

typedef struct DeviceRecord {
    const char *holder, *class_slug;
    const char *setup; /* equal for the devices of a class whose results are equally fresh */
    const json_t *document;
    const json_t *status; /* {state, reason, assisting} */
} DeviceRecord;

typedef struct NodeRecord {
    const char *id; /* new for each start of a daemon */
    const char *name, *address;
    double lease_seconds;
    const DeviceRecord *devices;
    int device_count;
} NodeRecord;

/* With `is_new`, the node also takes the place of any other of its name, whose jobs are queued
 * again at once. */
int store_join(Store *store, const NodeRecord *node, bool is_new, Diag *diag);
int store_leave(Store *store, const NodeRecord *node, Diag *diag);
/* Renews the node's lease, and says whether store_dismiss_silent() has work. -ESTALE if the node is
 * lost itself. */
int store_beat(Store *store, const NodeRecord *node, Diag *diag, bool *ret_sees_silence);
int store_put_status(Store *store, const DeviceRecord *device, Diag *diag);
/* Declares lost the nodes whose leases have run out, and gives an array of their names. It forgets
 * those that have been lost for an hour. */
int store_dismiss_silent(Store *store, Diag *diag, json_t **ret_names);

/* What the fleet has of a model. */
typedef enum Supply { SUPPLY_ABSENT, SUPPLY_DRAINED, SUPPLY_AVAILABLE } Supply;

/* An array of {device, supply}, by class. A model that is absent is kept only while its class has
 * no other, so that a class outlasts its last node. */
int store_get_models(Store *store, Diag *diag, json_t **ret_models);

/* Documents are {id, name, address, version, lost, devices, started_at, seen_at}. */
int store_list_nodes(Store *store, Page page, Diag *diag, json_t **ret_list);
/* A document is a DeviceRecord's, with its status and {holder, node, lost, drained, job}. The list
 * leaves out the node with the id `except`. */
int store_list_devices(Store *store, const char *except, Page page, Diag *diag, json_t **ret_list);
/* -ENOENT. */
int store_get_device(Store *store, const char *holder, Diag *diag, json_t **ret_device);
/* An array with the names of up to `most` other live nodes on which a device of the class is
 * neither drained nor out of service. */
int store_find_relief(Store *store, const char *class_slug, const char *except_name, int most,
                      Diag *diag, json_t **ret_names);

/* Notes that a holder is to take no jobs, also after its node restarts. */
int store_set_drained(Store *store, const char *holder, bool is_drained, Diag *diag);
int store_get_drained(Store *store, const char *holder, Diag *diag, bool *ret_is_drained);

/* A job that becomes free to lease is announced as CHANGE_CALLED to one idle holder, which that
 * takes off the list; or, if none is listed, to the whole class. So a holder that finds no job, and
 * then lists itself, misses none. One that leaves some jobs to others is called last. */
int store_list_as_idle(Store *store, const Taker *taker, Diag *diag);
