/* compilers.h: runs other compilers, and finds things in the PTX that they make. */
#pragma once
#include <stdint.h>

#include "tests/support/folder.h"

void run_compiler(const char *const *argv, const char *const *env);
/* Writes NAME.ptx for each name that triton_ptx.py knows, or skips the test if there is no Triton.
 */
void run_triton(Folder *folder, const char *const *names);
/* The same, with another script of peers/. */
void run_triton_script(Folder *folder, const char *script, const char *const *names);

/* As Triton's script notes it; nvcc's kernels have none. */
uint32_t dynamic_shared_bytes(const char *ptx);
/* The nth (from 0) place in the kernel where an instruction starts so, or NULL. */
char *find_instruction(char *ptx, const char *kernel, const char *start, int nth);
