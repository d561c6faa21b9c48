/* arguments.h: what cuLaunchKernel takes for a plan's parameters and tensor maps. */
#pragma once
#include "base/plan.h"
#include "tuner/device/cuda/driver.h"

/* `args` are as for a CpuEntry, with addresses on the device, and must outlast the result.
 * -ENOSPC if a tensor map cannot describe its tensor. */
int cuda_arguments(const Cuda *cuda, Arena *arena, const LaunchPlan *plan, void *const *args,
                   Diag *diag, void ***ret_params);
