/* hash.h: SHA-256 as lower-case hexadecimal, which names kernels, blobs and cache keys. */
#pragma once
#include <sodium/crypto_hash_sha256.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct Digest {
    char hex[65];
} Digest;

typedef struct Hasher {
    crypto_hash_sha256_state state;
} Hasher;

void hasher_init(Hasher *hasher);
void hasher_add(Hasher *hasher, const void *bytes, size_t length);
/* Adds the NUL too, so that ("ab", "c") and ("a", "bc") differ. */
void hasher_add_string(Hasher *hasher, const char *string);
Digest hasher_finish(Hasher *hasher);

Digest hash_bytes(const void *bytes, size_t length);
bool is_digest(const char *string);

/* For tables in memory. It differs from process to process, so no client can choose collisions. */
uint64_t hash_quickly(const char *string);
uint64_t hash_bytes_quickly(const void *bytes, size_t length);
/* 32 digits that are the same in every process, where nobody gains by a collision. */
Digest hash_briefly(const void *bytes, size_t length);
