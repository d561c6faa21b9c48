/* keyring.h: the tokens that this daemon accepts, in memory.
 *
 * A token is "tunerd_ID_SECRET": 16 hexadecimal digits that name it, and 64 that are random. So
 * much randomness cannot be guessed from a hash, so one SHA-256 serves where a password would need
 * a slow one. The keyring is read again whenever the store signals a change, from any node. While
 * the store is away, it stays as it was last read, and is trusted for a limited time. */
#pragma once
#include "daemon/access/caller.h"

typedef struct Keyring Keyring;

/* `admin_token` may be NULL. What is read from a shared store holds for `trust_seconds`, or with 0
 * for ever. The keyring observes the store: free it after store_unobserve(). */
int keyring_new(Store *store, const char *admin_token, double trust_seconds, Diag *diag,
                Keyring **ret_keyring);
void keyring_free(Keyring *keyring);
/* Reads the tokens now, so that a change made on this node holds before it is answered. */
int keyring_reload(Keyring *keyring, Diag *diag);

/* Whether there is no token, and the store never had one. Everyone is then an admin. */
bool keyring_is_open(Keyring *keyring);
/* From an Authorization header, which may be NULL; -ENOKEY, or -EAGAIN for a stored token that
 * is trusted no longer. It costs one hash and no query. */
int keyring_identify(Keyring *keyring, const char *authorization, Diag *diag, Caller *ret_caller);

typedef struct Minted {
    char id[17], token[96];
    Digest hash;
} Minted;

Minted token_mint(void);
