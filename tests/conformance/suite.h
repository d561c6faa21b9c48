/* suite.h: conformance cases. A case describes workloads and hands each to conform(), which holds
 * every executor to it. */
#pragma once
#include <criterion/criterion.h>

#include "tests/conformance/workload.h"

typedef struct Case {
    void (*describe)(Workload *w);
    struct Case *next;
} Case;

/* Defines a test, and lists it for the check that the cases leave nothing out. */
#define CASE(suite, name)                                                  \
    static void suite##_##name##_describe(Workload *w);                    \
    __attribute__((constructor)) static void suite##_##name##_list(void) { \
        static Case entry = {suite##_##name##_describe};                   \
        case_list(&entry);                                                 \
    }                                                                      \
    Test(suite, name) {                                                    \
        CLEANUP(workload_done) Workload w = {0};                           \
        suite##_##name##_describe(&w);                                     \
    }                                                                      \
    static void suite##_##name##_describe(Workload *w)

void case_list(Case *entry);

/* Under the default schedule, and also under other values of the knobs. A thorough suite tries
 * other @launch sizes on GPUs too. */
void conform(Workload *w);
void conform_under_every_schedule(Workload *w);
/* Unless the suite is thorough, on only one of the CPU's targets. */
void conform_in_turns(Workload *w);
/* The same, expecting exactly what the interpreter gives. */
void conform_as_interpreted(Workload *w);
/* For a case that exists for each type. Those that share their code with a commoner one take turns.
 */
void conform_on_type(Workload *w, ElemType elem);
/* For a case that aims at the CPU back end, and would take the emulator too long. */
void conform_on_cpus(Workload *w);
/* For a case that aims at the GPU back end, and expects exactly what the interpreter gives. */
void conform_on_gpus(Workload *w);

/* For cases that build IR: a window at a constant or computed origin, and a tile's type. */
#define WINDOW(...)                                               \
    (IrWindow) {                                                  \
        sizeof((IrValue *[]){__VA_ARGS__}) / sizeof(IrValue *), { \
            __VA_ARGS__                                           \
        }                                                         \
    }
#define TILE(elem, ...)                                             \
    (IrType) {                                                      \
        elem, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), { \
            __VA_ARGS__                                             \
        }                                                           \
    }

/* Whether an element-wise op takes a type. */
bool op_takes(Opcode code, ElemType elem);
/* `pattern` once for each element type, with its name in place of every `$`. */
const char *for_each_type(Text *out, const char *pattern);
