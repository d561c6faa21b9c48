/* fuzz.h: what libFuzzer calls in each of these programs. `./dev soak fuzz` builds and runs them.
 */
#pragma once
#include <stdint.h>
#include <stdlib.h>

#include "base/diag.h"

// NOLINTNEXTLINE(readability-identifier-naming): the name is libFuzzer's
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

/* A broken promise is a finding, like a crash. */
static inline void fuzz_require(bool holds) {
    if (!holds)
        abort();
}

/* Whether a call succeeded. One that failed must say why. */
static inline bool fuzz_accepted(int r, const Diag *diag) {
    fuzz_require(r >= 0 || (diag->message && *diag->message));
    return r >= 0;
}
