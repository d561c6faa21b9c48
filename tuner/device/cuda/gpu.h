/* gpu.h: what the files of this folder share. */
#pragma once
#include "tuner/device/cuda/driver.h"
#include "tuner/device/cuda/nvml.h"
#include "tuner/device/gpu/driver.h"

/* list.c */

/* For a device that cuda_list() gave. */
int cuda_find(const DeviceInfo *info, Diag *diag, Cuda *ret_cuda, CudaDevice *ret_device,
              NvmlGpu *ret_monitor);

/* rating.c */

Peak cuda_rating(const Cuda *cuda, CudaDevice device);
