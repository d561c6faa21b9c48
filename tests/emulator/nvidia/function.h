/* function.h: a loaded kernel, and the resources that it is taken to need. */
#pragma once
#include "tests/emulator/nvidia/context.h"
#include "tests/emulator/ptx/module.h"

typedef struct Function {
    Object object;
    const Kernel *kernel;
    int registers, spilled_bytes; /* for each thread; estimates, as nothing is assembled */
    int max_dynamic_shared_bytes, carve_out;
} Function;

/* call_begin(), which also fails unless the function is of the current context. */
Call function_call_begin(const Function *function);
/* The largest block that its directives allow, and that its registers leave room for. */
int function_declared_threads(const Function *function);
int function_max_threads(const Function *function);
/* How many blocks one multiprocessor holds. */
int function_occupancy(const Function *function, const Chip *chip, int threads,
                       size_t dynamic_shared_bytes);
