#include "daemon/index/stamps.h"

void stamps_notify(Stamps *stamps, const Change *change) {
    bool is_results = change->kind == CHANGE_RESULTS;
    if (is_results || change->kind == CHANGE_NAME) {
        size_t at = hash_quickly(change->subject) % STAMP_COUNTERS;
        stamps->counters[STAMP_RESULTS][at] += is_results;
        /* A change without a revision is one to the kernel's document. */
        stamps->counters[STAMP_MEANING][at] += !is_results || change->revision == 0;
        if (is_results)
            stamps->heard[at] = change->revision;
    } else if (change->kind == CHANGE_CLASSES || change->kind == CHANGE_ANYTHING) {
        for (size_t at = 0; at < STAMP_COUNTERS; at++) {
            stamps->counters[STAMP_RESULTS][at] += change->kind == CHANGE_ANYTHING;
            stamps->counters[STAMP_MEANING][at]++;
            stamps->heard[at] = 0;
        }
    }
}

/* Revisions are taken in the order of the commits. A race can only leave `heard` too low. */
void stamps_witness(Stamps *stamps, const char *kernel, int64_t revision) {
    size_t at = hash_quickly(kernel) % STAMP_COUNTERS;
    if (stamps->heard[at] >= revision)
        return;
    stamps->counters[STAMP_RESULTS][at]++;
    stamps->heard[at] = revision;
}

Stamp stamp_take(const Stamps *stamps, StampKind kind, const char *subject) {
    const atomic_uint *counter = &stamps->counters[kind][hash_quickly(subject) % STAMP_COUNTERS];
    return (Stamp){counter, *counter};
}

bool stamp_holds(Stamp stamp) {
    return stamp.counter && *stamp.counter == stamp.count;
}
