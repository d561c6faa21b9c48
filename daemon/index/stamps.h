/* stamps.h: whether what was read from the store is still true, without a lock or a query.
 * Take a stamp before reading. It holds until the store announces a change to its subject, or to
 * one of the few others that share its counter. */
#pragma once
#include <stdatomic.h>

#include "store/store.h"

enum { STAMP_COUNTERS = 4096 };

typedef enum StampKind {
    STAMP_MEANING, /* of a name or an id: its kernel, that one's document, and the fleet's devices
                    */
    STAMP_RESULTS, /* of a kernel's id */
    STAMP_KINDS
} StampKind;

/* It starts zeroed. */
typedef struct Stamps {
    atomic_uint counters[STAMP_KINDS][STAMP_COUNTERS];
    _Atomic int64_t heard[STAMP_COUNTERS]; /* results up to this revision have been counted */
} Stamps;

/* Zeroed, it does not hold. */
typedef struct Stamp {
    const atomic_uint *counter;
    unsigned count;
} Stamp;

void stamps_notify(Stamps *stamps, const Change *change);
/* As the announcement of that result, unless it has come already. */
void stamps_witness(Stamps *stamps, const char *kernel, int64_t revision);
Stamp stamp_take(const Stamps *stamps, StampKind kind, const char *subject);
bool stamp_holds(Stamp stamp);
