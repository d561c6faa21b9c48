/* python.h: asks peers.py for what only the node's Python has. A failure says why it has not. */
#pragma once
#include "tests/bundle/gpu.h"
#include "tests/bundle/part.h"

/* The cuBLAS that pip installs beside PyTorch. */
int python_find_cublas(const Part *part, Arena *arena, Diag *diag, const char **ret_path);

typedef struct PythonRun {
    const char *problem;
    const Tensor *inputs;
    int input_count;
    int64_t flush_bytes;
} PythonRun;

/* Has the problem's peer fill `output`, and gives its name and its time. */
int python_run(const Part *part, const PythonRun *run, Arena *arena, Diag *diag, Tensor *output,
               Contender *ret_peer);
