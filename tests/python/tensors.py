"""Tensors for Triton's interpreter: PyTorch's if TUNERD_TEST_TORCH is set, and else NumPy arrays
with the few methods of PyTorch's that Triton and the adapter call."""

import os

import numpy as np

WITH_TORCH = bool(os.environ.get("TUNERD_TEST_TORCH"))


class HostTensor:
    """Contiguous, and its own storage."""

    def __init__(self, array):
        self.array, self.dtype, self.shape = array, array.dtype.name, array.shape

    def data_ptr(self):
        return self.array.ctypes.data

    def numpy(self):
        return self.array

    def cpu(self):
        return self

    untyped_storage = detach = cpu

    def storage_offset(self):
        return 0

    size = stride = storage_offset

    def new_empty(self, count, device):
        return HostTensor(np.empty(count, self.dtype))

    def set_(self, storage, *_):
        self.array = storage.array

    def clone(self):
        return HostTensor(self.array.copy())

    def float(self):
        return HostTensor(self.array.astype(np.float32))

    def copy_(self, other):
        self.array[...] = other.array

    def fill_(self, value):
        self.array.fill(value)

    def zero_(self):
        self.fill_(0)

    def is_floating_point(self):
        return self.array.dtype.kind == "f"

    def element_size(self):
        return self.array.itemsize


def tensor(values, dtype="float32"):
    array = np.array(values, dtype)
    if not WITH_TORCH:
        return HostTensor(array)
    import torch

    return torch.from_numpy(array)
