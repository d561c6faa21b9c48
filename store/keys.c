#include "store/keys.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "base/json.h"
#include "store/place.h"

/* A problem's traits are indexed too, and "null" is longer than a small number. */
static size_t length_of(const ResultKey *key) {
    CLEANUP(place_done) Place place = place_of(key->problem);
    CLEANUP(freep)
    char *problem = json_canonical(key->problem), *traits = json_canonical(place.traits);
    return strlen(key->device) + MAX(strlen(problem), strlen(traits));
}

bool key_fits(const ResultKey *key) {
    return length_of(key) <= LONGEST_KEY;
}

void key_require_fit(Tx *tx, const ResultKey *key) {
    if (!key_fits(key))
        tx_fail(tx, -EINVAL,
                "the device, shape, types, pins and workload take %zu bytes as JSON, and a key may "
                "have %d",
                length_of(key), LONGEST_KEY);
}
