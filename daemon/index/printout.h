/* printout.h: an answer as it is sent, with the hash that makes its ETag. */
#pragma once
#include <xxhash.h>

#include "base/text.h"

typedef struct Printout {
    Text text;
    uint64_t hash;
} Printout;

/* Takes the text over. Every node gives it the same hash. */
static inline Printout printout_of(Text text) {
    return (Printout){text, XXH3_64bits(text.data, text.length)};
}
