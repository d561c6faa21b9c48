/* gpu.h: what the files of this folder share. */
#pragma once
#include "compiler/target/target.h"
#include "tuner/device/gpu/driver.h"
#include "tuner/device/hip/kfd.h"
#include "tuner/device/hip/runtime.h"

/* list.c: a GPU's files. Those of an emulated one lie below EMULATED_SYSFS, if that is set. */
KfdGpu hip_find_files(const Hip *hip, int device, Arena *arena);

/* rating.c: what HIP's attributes leave out, from what is known of each processor. */
Peak hip_rating(const Hip *hip, int device, const Target *target, int compute_units);
/* The Infinity Cache, which lies behind L2, in the largest product with that processor; or 0. */
int64_t hip_infinity_cache_bytes(const Target *target, int64_t l2_bytes);
