/* keyring.h: the tokens that this daemon accepts, in memory. */
#pragma once
#include "daemon/access/caller.h"

typedef struct Keyring Keyring;

/* `admin_token` may be NULL. */
int keyring_new(Store *store, const char *admin_token, Diag *diag, Keyring **ret_keyring);
void keyring_free(Keyring *keyring);

/* Whether there is no token at all. Everyone is then the default project's admin. */
bool keyring_is_open(Keyring *keyring);
/* From an Authorization header, which may be NULL; -ENOKEY. It costs one hash and no query. */
int keyring_identify(Keyring *keyring, const char *authorization, Diag *diag, Caller *ret_caller);
