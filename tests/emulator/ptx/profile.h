/* profile.h: PTX kernels and launches as machine/profile.h describes them. */
#pragma once
#include "tests/emulator/machine/profile.h"
#include "tests/emulator/ptx/launch.h"

/* An access to memory or a product of matrices weighs 32, and any other instruction 1. */
Listing profile_listing(const Kernel *kernel, Arena *arena);

json_t *profile_mix(const Kernel *kernel, const uint64_t *executions);
json_t *profile_report(const Launch *launch);
uint64_t profile_work(const Launch *launch);
