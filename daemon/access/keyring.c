#include "daemon/access/keyring.h"

#include <errno.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct Keyring {
    Store *store;
    Digest admin_hash;
};

int keyring_new(Store *store, const char *admin_token, Diag *diag, Keyring **ret_keyring) {
    (void)diag;
    Keyring *keyring = xcalloc(1, sizeof *keyring);
    keyring->store = store;
    if (admin_token)
        keyring->admin_hash = hash_bytes(admin_token, strlen(admin_token));
    *ret_keyring = keyring;
    return 0;
}

void keyring_free(Keyring *keyring) {
    free(keyring);
}

bool keyring_is_open(Keyring *keyring) {
    return !*keyring->admin_hash.hex;
}

int keyring_identify(Keyring *keyring, const char *authorization, Diag *diag, Caller *ret_caller) {
    if (keyring_is_open(keyring)) {
        *ret_caller = (Caller){ROLE_ADMIN, "", "", "default", keyring->store};
        return 0;
    }
    if (!authorization || strncasecmp(authorization, "Bearer ", 7) != 0)
        return diag_fail(diag, -ENOKEY, "this daemon needs a token");
    Digest hash = hash_bytes(authorization + 7, strlen(authorization + 7));
    if (sodium_memcmp(&hash, &keyring->admin_hash, sizeof hash) != 0)
        return diag_fail(diag, -ENOKEY, "the token is not one of this daemon's");
    *ret_caller = (Caller){ROLE_ADMIN, "admin", "admin-token", "default", keyring->store};
    return 0;
}
