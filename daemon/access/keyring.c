#include "daemon/access/keyring.h"

#include <errno.h>
#include <math.h>
#include <sodium/randombytes.h>
#include <sodium/utils.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/param.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "daemon/pool.h"
#include "store/tokens.h"

#define TOKEN_PREFIX "tunerd_"

enum { ID_DIGITS = 16, SECRET_DIGITS = 64, ADVISED_ADMIN_TOKEN_BYTES = 16 };

enum { READINGS_PER_TRUST = 10 };

static const double retry_seconds = 0.5;

typedef struct Key {
    Caller caller;
    Digest hash;
    int64_t expires_ms;
    int64_t trusted_until_ns; /* after which it may have been revoked unheard */
} Key;

struct Keyring {
    Store *store;
    double trust_seconds; /* may be infinite */
    Key admin;            /* zeroed if there is no such token */
    atomic_bool is_open;
    pthread_t thread;
    bool has_thread;
    pthread_mutex_t loading; /* so that an older reading never replaces a newer one */
    pthread_mutex_t lock;    /* guards what follows */
    pthread_cond_t changed;
    Key *keys; /* by id */
    size_t count;
    bool is_behind;
    atomic_bool is_stopped;
};

Minted token_mint(void) {
    unsigned char id[ID_DIGITS / 2], secret[SECRET_DIGITS / 2];
    char digits[SECRET_DIGITS + 1];
    Minted minted;
    randombytes_buf(id, sizeof id);
    randombytes_buf(secret, sizeof secret);
    sodium_bin2hex(minted.id, sizeof minted.id, id, sizeof id);
    sodium_bin2hex(digits, sizeof digits, secret, sizeof secret);
    snprintf(minted.token, sizeof minted.token, TOKEN_PREFIX "%s_%s", minted.id, digits);
    minted.hash = hash_bytes(minted.token, strlen(minted.token));
    return minted;
}

/* Keeping up with the store. */

static Key key_of(Store *store, const Token *token) {
    Store *view = store_view(store, token->project, token->allowance);
    Key key = {{role_named(token->role), .project = store_project(view), .store = view},
               .expires_ms = token->expires_ms};
    snprintf(key.caller.token, sizeof key.caller.token, "%s", token->id);
    snprintf(key.caller.name, sizeof key.caller.name, "%s", token->name);
    snprintf(key.hash.hex, sizeof key.hash.hex, "%s", token->hash);
    return key;
}

static int compare_id(const void *id, const void *key) {
    return strncmp(id, ((const Key *)key)->caller.token, ID_DIGITS);
}

static int compare_keys(const void *left, const void *right) {
    return compare_id(((const Key *)left)->caller.token, right);
}

static int load(Keyring *keyring, Diag *diag) {
    CLEANUP(arena_done) Arena arena = {0};
    Tokens tokens;
    bool has_any;
    int64_t trusted_until_ns = clock_deadline_ns(keyring->trust_seconds);
    int r = store_load_tokens(keyring->store, &arena, diag, &tokens);
    if (r < 0 || (r = store_has_tokens(keyring->store, diag, &has_any)) < 0)
        return r;
    Key *keys = xcalloc(tokens.count + 1, sizeof *keys);
    for (int i = 0; i < tokens.count; i++) {
        keys[i] = key_of(keyring->store, &tokens.items[i]);
        keys[i].trusted_until_ns = trusted_until_ns;
    }
    qsort(keys, tokens.count, sizeof *keys, compare_keys);

    pthread_mutex_lock(&keyring->lock);
    free(keyring->keys);
    keyring->keys = keys;
    keyring->count = tokens.count;
    pthread_mutex_unlock(&keyring->lock);
    if (has_any)
        keyring->is_open = false;
    return 0;
}

int keyring_reload(Keyring *keyring, Diag *diag) {
    pthread_mutex_lock(&keyring->loading);
    int r = load(keyring, diag);
    pthread_mutex_unlock(&keyring->loading);
    return r;
}

static void note_change(void *context, const Change *change) {
    Keyring *keyring = context;
    if (change->kind != CHANGE_ACCESS && change->kind != CHANGE_ANYTHING)
        return;
    pthread_mutex_lock(&keyring->lock);
    keyring->is_behind = true;
    pthread_cond_signal(&keyring->changed);
    pthread_mutex_unlock(&keyring->lock);
}

/* Only a reading proves that no change was missed: a link can be dead and look quiet. */
static void *keep_up(void *argument) {
    Keyring *keyring = argument;
    double period = keyring->trust_seconds / READINGS_PER_TRUST;
    int64_t due_ns = clock_deadline_ns(period);
    bool has_failed = false;
    pthread_mutex_lock(&keyring->lock);
    while (!keyring->is_stopped) {
        if (!keyring->is_behind && clock_now_ns() < due_ns) {
            thread_wait_until(&keyring->changed, &keyring->lock, due_ns);
            continue;
        }
        keyring->is_behind = false;
        pthread_mutex_unlock(&keyring->lock);
        CLEANUP(diag_done) Diag diag = {0};
        int r = keyring_reload(keyring, &diag);
        if (r < 0 && !has_failed)
            log_at(LOG_WARNING, "keeping the tokens as they were: %s", diag_message(&diag));
        has_failed = r < 0;
        due_ns = clock_deadline_ns(has_failed ? MIN(retry_seconds, period) : period);
        pthread_mutex_lock(&keyring->lock);
    }
    pthread_mutex_unlock(&keyring->lock);
    return NULL;
}

int keyring_new(Store *store, const char *admin_token, double trust_seconds, Diag *diag,
                Keyring **ret_keyring) {
    /* Nobody else can revoke a token in a file. */
    bool is_bounded = trust_seconds > 0 && store_is_shared(store);
    Keyring *keyring = xmalloc(sizeof *keyring);
    *keyring = (Keyring){store,
                         is_bounded ? trust_seconds : INFINITY,
                         .is_open = !admin_token,
                         .loading = PTHREAD_MUTEX_INITIALIZER,
                         .lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER};
    if (admin_token)
        keyring->admin = (Key){{ROLE_ADMIN, "admin", "admin-token", DEFAULT_PROJECT, store},
                               hash_bytes(admin_token, strlen(admin_token)),
                               NO_LIMIT,
                               INT64_MAX};
    if (admin_token && strlen(admin_token) < ADVISED_ADMIN_TOKEN_BYTES)
        log_at(LOG_WARNING, "the admin token is short enough to be guessed");
    /* Before the first reading, so that no change falls between the two. */
    store_observe(store, note_change, keyring);
    int r = keyring_reload(keyring, diag)
                ?: thread_start("keyring", keep_up, keyring, diag, &keyring->thread);
    keyring->has_thread = r == 0;
    if (r < 0) {
        store_unobserve(store);
        keyring_free(keyring);
        return r;
    }
    *ret_keyring = keyring;
    return 0;
}

void keyring_free(Keyring *keyring) {
    if (!keyring)
        return;
    threads_tell(&keyring->is_stopped, &keyring->changed, &keyring->lock);
    if (keyring->has_thread)
        pthread_join(keyring->thread, NULL);
    free(keyring->keys);
    free(keyring);
}

/* Requests. */

bool keyring_is_open(Keyring *keyring) {
    return keyring->is_open;
}

/* An id is no secret, so the search may take any time. */
static Key find_key(Keyring *keyring, const char *token) {
    if (!starts_with(token, TOKEN_PREFIX))
        return keyring->admin;
    pthread_mutex_lock(&keyring->lock);
    const Key *found = bsearch(token + strlen(TOKEN_PREFIX), keyring->keys, keyring->count,
                               sizeof(Key), compare_id);
    Key key = found ? *found : keyring->admin;
    pthread_mutex_unlock(&keyring->lock);
    return key;
}

static bool has_expired(const Key *key) {
    struct timespec now;
    return key->expires_ms != NO_LIMIT && clock_gettime(CLOCK_REALTIME, &now) == 0 &&
           now.tv_sec * 1000 + now.tv_nsec / 1000000 >= key->expires_ms;
}

int keyring_identify(Keyring *keyring, const char *authorization, Diag *diag, Caller *ret_caller) {
    static const char scheme[] = "Bearer ";
    if (keyring->is_open) {
        *ret_caller = (Caller){ROLE_ADMIN, .project = DEFAULT_PROJECT, .store = keyring->store};
        return 0;
    }
    if (!authorization || strncasecmp(authorization, scheme, strlen(scheme)) != 0)
        return diag_fail(
            diag, -ENOKEY,
            "this daemon needs a token, as the header \"Authorization: Bearer TOKEN\"; "
            "tunectl takes it from TUNERD_TOKEN");
    const char *token = authorization + strlen(scheme);
    token += strspn(token, " ");
    Key key = find_key(keyring, token);
    Digest hash = hash_bytes(token, strcspn(token, " \t"));
    if (sodium_memcmp(hash.hex, key.hash.hex, sizeof hash.hex) != 0)
        return diag_fail(diag, -ENOKEY, "the token is unknown here, or has been revoked");
    if (has_expired(&key))
        return diag_fail(diag, -ENOKEY, "the token \"%s\" has expired", key.caller.name);
    if (clock_now_ns() >= key.trusted_until_ns)
        return diag_fail(diag, -EAGAIN,
                         "this node has been cut off from its store for over %g s "
                         "(--trust-tokens), so it cannot tell whether the token has been revoked; "
                         "try again, or try another node",
                         keyring->trust_seconds);
    *ret_caller = key.caller;
    return 0;
}
