#include "base/hash.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

void hasher_init(Hasher *hasher) {
    crypto_hash_sha256_init(&hasher->state);
}

void hasher_add(Hasher *hasher, const void *bytes, size_t length) {
    crypto_hash_sha256_update(&hasher->state, bytes, length);
}

void hasher_add_string(Hasher *hasher, const char *string) {
    hasher_add(hasher, string, strlen(string) + 1);
}

Digest hasher_finish(Hasher *hasher) {
    unsigned char raw[crypto_hash_sha256_BYTES];
    Digest digest;
    crypto_hash_sha256_final(&hasher->state, raw);
    sodium_bin2hex(digest.hex, sizeof digest.hex, raw, sizeof raw);
    return digest;
}

Digest hash_bytes(const void *bytes, size_t length) {
    Hasher hasher;
    hasher_init(&hasher);
    hasher_add(&hasher, bytes, length);
    return hasher_finish(&hasher);
}

bool is_digest(const char *string) {
    return strspn(string, "0123456789abcdef") == 64 && string[64] == '\0';
}

static unsigned char process_key[crypto_shorthash_KEYBYTES];

static void choose_process_key(void) {
    crypto_shorthash_keygen(process_key);
}

uint64_t hash_bytes_quickly(const void *bytes, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_process_key);
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, bytes, length, process_key);
    return hash;
}

uint64_t hash_quickly(const char *string) {
    return hash_bytes_quickly(string, strlen(string));
}

Digest hash_briefly(const void *bytes, size_t length) {
    static const unsigned char key[crypto_shorthash_siphashx24_KEYBYTES];
    unsigned char raw[crypto_shorthash_siphashx24_BYTES];
    Digest digest;
    crypto_shorthash_siphashx24(raw, bytes, length, key);
    sodium_bin2hex(digest.hex, sizeof digest.hex, raw, sizeof raw);
    return digest;
}
