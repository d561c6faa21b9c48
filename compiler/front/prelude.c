/* prelude.c: the built-ins that are written in the language. They see no name of the kernel's, and
 * like the others they are not part of its id. `t * f32(1)` widens to f32, but leaves an f64. */
#include <assert.h>
#include <pthread.h>
#include <string.h>

#include "compiler/front/parser.h"

static const char source[] =
    "fn relu(t) = where(t < 0, 0, t)\n"
    "fn leaky_relu(t, slope) = where(t < 0, t * slope, t)\n"
    "fn sigmoid(t) = 1.0 / (1.0 + exp(-(t * f32(1))))\n"
    "fn softmax(t) = {\n"
    "  let wide = t * f32(1)\n"
    "  let weights = exp(wide - reduce_max(wide, -1, keep = true))\n"
    "  weights * (1.0 / reduce_sum(weights, -1, keep = true))\n"
    "}\n"
    "fn variance(t) = {\n"
    "  let centred = t - reduce_mean(t, -1, keep = true)\n"
    "  reduce_mean(centred * centred, -1)\n"
    "}\n"
    "fn rms_norm(t, gamma, eps) = {\n"
    "  let wide = t * f32(1)\n"
    "  wide * rsqrt(reduce_mean(wide * wide, -1, keep = true) + eps) * gamma\n"
    "}\n"
    "fn layer_norm(t, gamma, beta, eps) =\n"
    "  rms_norm(t - reduce_mean(t, -1, keep = true), gamma, eps) + beta\n";

static Arena arena;
static Program program;

static void parse_prelude(void) {
    CLEANUP(diag_done) Diag diag = {0};
    parse_definitions(&arena, source, strlen(source), &diag, &program);
    assert(diag.notes.count == 0);
}

const Program *prelude(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, parse_prelude);
    return &program;
}
