#include "daemon/index/stamps.h"

void stamps_notify(Stamps *stamps, const Change *change) {
    bool is_results = change->kind == CHANGE_RESULTS;
    if (is_results || change->kind == CHANGE_NAME) {
        size_t at = hash_quickly(change->subject) % STAMP_COUNTERS;
        stamps->counters[STAMP_RESULTS][at] += is_results;
        /* A change without a revision is one to the kernel's document. */
        stamps->counters[STAMP_MEANING][at] += !is_results || change->revision == 0;
    } else if (change->kind == CHANGE_CLASSES || change->kind == CHANGE_ANYTHING) {
        for (size_t at = 0; at < STAMP_COUNTERS; at++) {
            stamps->counters[STAMP_RESULTS][at] += change->kind == CHANGE_ANYTHING;
            stamps->counters[STAMP_MEANING][at]++;
        }
    }
}

Stamp stamp_take(const Stamps *stamps, StampKind kind, const char *subject) {
    const atomic_uint *counter = &stamps->counters[kind][hash_quickly(subject) % STAMP_COUNTERS];
    return (Stamp){counter, *counter};
}

bool stamp_holds(Stamp stamp) {
    return stamp.counter && *stamp.counter == stamp.count;
}
