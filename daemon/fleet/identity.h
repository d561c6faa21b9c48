/* identity.h: what this node is called among the others. */
#pragma once
#include "daemon/settings.h"
#include "store/store.h"

typedef struct Identity {
    char id[17]; /* new at each start */
    char name[MOST_NODE_NAME_BYTES + 1];
    int claim; /* 0, or one more than the descriptor that keeps the name ours */
} Identity;

/* Without `node-name` the name is the host's. Further daemons on one host and one shared store get
 * HOST-2, HOST-3 and so on; a name is free again the moment that its daemon ends, so one that is
 * restarted finds its own drains, and frees its own jobs. */
void identity_init(Identity *identity, const Settings *settings, const Store *store);
void identity_done(Identity *identity);

/* "cuda:0@NODE". The caller frees it. */
char *identity_holder(const Identity *identity, const char *device_id);
