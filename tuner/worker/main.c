/* tunerd-worker: compiles and runs kernels for tunerd. */
#include "tuner/worker/serve.h"

int main(void) {
    static const Backend *const backends[] = {&cuda_backend, &hip_backend, &cpu_backend, NULL};
    return worker_serve(backends);
}
